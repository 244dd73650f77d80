"""The nodes of the graph that OSM objects become."""

from collections import Counter
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
import shapely

from urbankg.geometry import lengths, shape_columns
from urbankg.ingest.osm.assembly import Assembler
from urbankg.ingest.osm.boundary import Boundary
from urbankg.ingest.osm.reader import Extract
from urbankg.ingest.osm.tagging import ranked_tags, read_tags
from urbankg.kg.schema import NODES
from urbankg.kg.staging import Rows, Staging
from urbankg.workers import run_all

BATCH_OBJECTS = 30_000

_col = pl.col
_IS_DISTRICT = (_col("boundary") == "administrative").fill_null(False)
_IS_PARCEL = _col("class").is_not_null() & ~_col("building")
_IS_NAMED_KIND = _col("poi") | _col("building") | _IS_PARCEL
_PLURALS = {"POI": "POIs", "Building": "buildings", "Parcel": "parcels", "District": "districts"}


@dataclass
class Places[Table]:
    """Rows by label, their tags, the class of each parcel, and what could not be assembled."""

    nodes: dict[str, list[Table]] = field(default_factory=dict)
    tags: dict[str, list[Table]] = field(default_factory=dict)
    uses: list[pl.DataFrame] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


def read_places(
    extract: Extract, rules: pl.DataFrame, boundary: Boundary | None, staging: Staging
) -> Places[Rows]:
    def tasks() -> Iterator[tuple[Any, ...]]:
        for kind, table in extract.tagged:
            for batch in table.batches():
                for rows in batch.iter_slices(BATCH_OBJECTS):
                    parts = None if "lon" in rows.columns else Assembler.of(rows, extract.locations)
                    # A prepared shape must not be shared between threads.
                    yield kind, rows, parts, rules, boundary and copy(boundary.shape)

    places = Places[Rows]()
    for found in run_all(assemble, tasks()):
        for own, more in ((places.nodes, found.nodes), (places.tags, found.tags)):
            for label, tables in more.items():
                own.setdefault(label, []).append(staging.keep(pl.concat(tables, how="diagonal")))
        places.uses += found.uses
        places.skipped += found.skipped
    return places


def assemble(
    kind: str,
    rows: pl.DataFrame,
    assembler: Assembler | None,
    rules: pl.DataFrame,
    boundary: shapely.Geometry | None,
) -> Places[pl.DataFrame]:
    found = Places[pl.DataFrame]()
    objects = _Batch(kind, rows, rules, None if boundary is None else Boundary.of(boundary), found)
    if assembler is None:
        objects.add_nodes()
    else:
        (objects.add_ways if kind == "way" else objects.add_relations)(assembler)
    return found


class _Batch:
    """Some tagged objects of one OSM type. One object may become, say, a POI and a Building."""

    def __init__(
        self,
        kind: str,
        rows: pl.DataFrame,
        rules: pl.DataFrame,
        boundary: Boundary | None,
        places: Places[pl.DataFrame],
    ) -> None:
        self._boundary, self._places = boundary, places
        described, self._tags = read_tags(rows, rules)
        self._skip("proposed, razed or abandoned objects", described.filter("is_gone"))
        own = rows.drop("tags")[described["object"]].rename({"id": "number"})
        self._objects = described.hstack(own).with_columns(
            id=pl.lit(f"{kind}/") + _col("number").cast(pl.String),
            levels=_col("building:levels").cast(pl.Float64, strict=False),
            level=_col("admin_level").cast(pl.Int64, strict=False),
            address=pl.when(_col("addr:housenumber").is_not_null()).then(
                pl.concat_str("addr:street", "addr:housenumber", separator=" ", ignore_nulls=True)
            ),
        )

    def add_nodes(self) -> None:
        nodes = self._objects
        if self._boundary:
            nodes = nodes.filter(self._boundary.holds(nodes))
        self._add("POI", nodes.filter("poi"))
        self._add("Feature", nodes.filter(~_col("poi") & (_col("feature") | _col("building"))))

    def add_ways(self, assembler: Assembler) -> None:
        outlines = _IS_NAMED_KIND | _IS_DISTRICT | _col("says_area") | ~_col("loop")
        is_area = _col("closed") & ~_col("denies_area") & outlines
        areas = self._objects.filter(is_area & (_IS_NAMED_KIND | _IS_DISTRICT | _col("feature")))
        missing = self._add_areas(areas, assembler.rings(areas["number"].to_numpy()))
        # A POI needs no outline, so what is left of its way will do.
        pois = pl.concat([missing, self._objects.filter(~is_area)]).filter("poi")
        self._add_shapes("POI", pois, assembler.lines(pois["number"].to_numpy())[0])
        self._skip("buildings that do not close", self._objects.filter(~is_area & _col("building")))
        is_line = ~is_area & _col("feature") & ~_col("highway") & ~_col("building")
        for label, wanted in (("Road", _col("highway")), ("Line", is_line)):
            rows = self._objects.filter(wanted)
            lines, whole = assembler.lines(rows["number"].to_numpy())
            self._skip(
                "ends of cut roads and lines", rows.filter(~whole & ~shapely.is_missing(lines))
            )
            self._add_shapes(label, rows, lines)

    def add_relations(self, assembler: Assembler) -> None:
        is_area = _col("type").is_in(["multipolygon", "boundary"]).fill_null(False)
        areas = self._objects.filter(is_area & (_IS_NAMED_KIND | _IS_DISTRICT | _col("feature")))
        shapes = assembler.multipolygons(areas["number"].to_numpy())
        missing = self._add_areas(areas, shapes)
        # A square is a road along its outline, as it is when one closed way draws it.
        is_square = areas["highway"].to_numpy()
        self._add_shapes("Road", areas.filter(is_square), shapely.boundary(shapes[is_square]))
        sites = self._objects.filter(_col("type").is_in(["site", "building"]))
        pois = pl.concat([missing, sites]).filter("poi")
        self._add_shapes("POI", pois, assembler.centres(pois["number"].to_numpy()))

    def _add_areas(self, rows: pl.DataFrame, shapes: np.ndarray) -> pl.DataFrame:
        """Returns the rows whose polygon could not be assembled."""
        absent = shapely.is_missing(shapes)
        is_feature = _col("feature") & ~_IS_NAMED_KIND & ~_col("highway")
        for label, wanted in {
            "POI": _col("poi") & pl.Series(~absent),
            "Building": _col("building"),
            "Parcel": _IS_PARCEL,
            "District": _IS_DISTRICT,
            "Feature": is_feature,
        }.items():
            chosen = rows.select(wanted).to_series().to_numpy()
            self._add_shapes(label, rows.filter(chosen), shapes[chosen])
        return rows.filter(absent)

    def _add_shapes(self, label: str, rows: pl.DataFrame, shapes: np.ndarray) -> None:
        absent = shapely.is_missing(shapes)
        plural = _PLURALS.get(label, f"{label.lower()}s")
        self._skip(f"{plural} that could not be assembled", rows.filter(absent))
        rows, shapes = rows.filter(~absent), shapes[~absent]
        if self._boundary and label in ("Road", "Line", "Parcel", "Feature", "District"):
            cut = self._boundary.cut(shapes)
            inside = ~shapely.is_empty(cut)
            rows, shapes = rows.filter(inside), (shapes if label == "District" else cut)[inside]
        rows = rows.hstack(shape_columns(shapes))
        if label in ("Road", "Line"):
            rows = rows.with_columns(length=lengths(shapes))
        if self._boundary and label in ("POI", "Building"):
            rows = rows.filter(self._boundary.holds(rows))
        self._add(label, rows)

    def _add(self, label: str, rows: pl.DataFrame) -> None:
        places = self._places
        stored = rows.select(name for name in NODES[label] if name in rows.columns)
        places.nodes.setdefault(label, []).append(stored)
        if label == "Parcel":
            places.uses.append(rows.select("id", "class", share=1.0))
        if label != "District":
            tags = self._tags.join(rows, on="object", how="semi", maintain_order="left")
            ranked = ranked_tags(tags, label).join(
                rows.select("object", "id", "lon", "lat"), on="object", maintain_order="left"
            )
            places.tags.setdefault(label, []).append(
                ranked.select("rank", "lon", "lat", source="id", target="tag")
            )

    def _skip(self, reason: str, rows: pl.DataFrame) -> None:
        self._places.skipped[reason] += rows.height
