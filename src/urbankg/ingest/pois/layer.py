"""Users' tables of POIs as one layer."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import polars as pl
import shapely

from urbankg.errors import InputError
from urbankg.geometry import repair, shape_columns, unwrap
from urbankg.ingest.pois import providers
from urbankg.ingest.pois.categories import category_edges, put_categorised, read_corrections
from urbankg.ingest.tables.batches import Batches, grouped
from urbankg.ingest.tables.coordinates import Locations, Locator
from urbankg.ingest.tables.load_report import NAME_COLUMNS, LoadReport
from urbankg.ingest.tables.table import all_distinct
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind, Layer
from urbankg.kg.staging import Rows, Staging
from urbankg.progress import notice

ID_COLUMNS = (
    *("id", "fsq_place_id", "fsq_id", "uid", "poi_id", "place_id", "venue_id", "osm_id", "编号"),
    *("objectid", "fid"),
)


def put_pois(
    graph: Graph,
    report: LoadReport,
    tables: Iterable[Batches],
    *,
    categories: Any,
    **options: Any,
) -> dict[str, Any]:
    """Put the layer and return its summary. `options` are those of `_read_pois`."""
    corrections = None if categories is None else read_corrections(categories)
    with closing(Staging()) as staging:
        parts, found = zip(
            *(_read_pois(it, report, staging, **options) for it in tables), strict=True
        )
        if not (rows := Rows.concat(parts)).height:
            raise InputError(
                f"{', '.join(report.files)} holds only closed places or ones of low confidence. "
                "Check the file and --min-confidence."
            )
        kept, cells = [], []
        for batch in grouped(rows, "key", staging):
            pois, own_cells = _distinct(batch, report)
            kept.append(graph.staging.keep(pois))
            cells.append(staging.keep(own_cells))
        staged, edges = Rows.concat(kept), category_edges(cells, graph.staging)
    summary = report.summary({"POI": staged.height})
    if known := sorted({each for each in found if each}, key=lambda each: each.name):
        summary["provider"] = ", ".join(each.name for each in known)
        summary["attribution"] = ", ".join(each.attribution for each in known)
    # Loading a newer file must not undo the user's corrections.
    earlier = (graph.removed | graph.layers).get(report.layer)
    corrected = earlier.settings.get("corrections", {}) if earlier else {}
    settings = {"files": report.files, "corrections": corrected}
    layer = Layer(report.layer, Kind.POIS, settings=settings, summary=summary)
    return put_categorised(graph, layer, staged, edges, corrections)


def _read_pois(
    batches: Batches,
    report: LoadReport,
    staging: Staging,
    *,
    category: str | Sequence[str] | None,
    name_column: str | None,
    id_column: str | None,
    min_confidence: float | None = None,
    **placing: Any,
) -> tuple[Rows, providers.Provider | None]:
    """POI rows with a `key` that may repeat, and a `cell` of categories."""
    batches = batches.map(providers.unnested)
    sample = batches.sample
    provider = providers.recognise(sample)
    if isinstance(category, str):
        category = [category] if sample.find(category) else category.split(",")
    if not (providers.category_cells(sample, provider, category) != "").any():
        notice(
            f"{sample.origin}: no categories were found, so its POIs only count towards density. "
            "If it has a column of them, name it with --category."
        )
    system = provider.crs if provider else None
    lon_first = True if provider == providers.AMAP else None
    locator = Locator(batches, **placing, implied_crs=system, lon_first=lon_first)
    report.add_file(sample, locator.crs)
    ids = sample.choose(id_column, ID_COLUMNS)
    has_ids = ids is not None and len(sample.first_cells(ids)) > 0
    names = sample.choose(name_column, ("names.primary", *NAME_COLUMNS, "tags.name"))
    parts, start = [], 0
    for table, found in locator:
        report.reject(table, found.fault)
        report.at_sea += found.at_sea
        usable = found.fault.is_null()
        closed = providers.closed(table) & usable
        doubtful = providers.doubtful(table, provider, min_confidence) & usable & ~closed
        report.skipped.update({"closed": int(closed.sum()), "low confidence": int(doubtful.sum())})
        if not has_ids:
            own = pl.int_range(start, start + table.rows.height, eager=True).cast(pl.String)
        elif (own := table.ids(ids)).has_nulls():
            own = own.fill_null("row " + table.row_numbers.cast(pl.String))
        rows = _positions(found, locator.central_lon, report).with_columns(
            key=own,
            name=table.text(names),
            cell=providers.category_cells(table, provider, category),
        )
        parts.append(staging.keep(rows.filter(usable & ~closed & ~doubtful)))
        start += table.rows.height
    return Rows.concat(parts), provider


def _positions(found: Locations, central_lon: float, report: LoadReport) -> pl.DataFrame:
    """A point for each row. A polygon keeps its outline."""
    rows = pl.DataFrame({"lon": found.lon, "lat": found.lat})
    if found.shapes is None:
        return rows
    at = np.flatnonzero(shapely.get_dimensions(found.shapes) == 2)
    outlines = unwrap(found.shapes[at], central_lon)
    report.repaired += int((~shapely.is_valid(outlines)).sum())
    outlines = repair(outlines)
    solid = ~shapely.is_empty(outlines)
    if not solid.any():
        return rows
    measured = shape_columns(outlines[solid]).with_columns(row=at[solid])
    rows = rows.with_columns(row=np.arange(rows.height)).update(measured, on="row")
    rows = rows.join(measured.drop("lon", "lat"), on="row", how="left", maintain_order="left")
    return rows.drop("row")


def _distinct(rows: pl.DataFrame, report: LoadReport) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The POIs, and `id`, `cell` and point of all rows. Crawls often repeat a record."""
    if all_distinct(rows["key"]):
        rows = report.with_ids(rows)
        return rows.drop("cell"), rows.select("id", "cell", "lon", "lat")
    record = ["key", "lon", "lat", "name"]
    rows = rows.sort(*record, "cell")
    first = pl.struct(record).is_first_distinct()
    pois = report.with_ids(rows.filter(first))
    report.skipped["repeated record"] += rows.height - pois.height
    ids = pois["id"].gather(rows.select(first.cum_sum() - 1).to_series())
    return pois.drop("cell"), rows.select(ids, "cell", "lon", "lat").unique(maintain_order=True)
