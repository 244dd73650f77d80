"""Loading POIs, land use and districts from any provider."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from urbankg.api.handle import GraphHandle
from urbankg.errors import InputError
from urbankg.files import PathLike, check_output, remove_output, replacing, source_name
from urbankg.kg.connect import is_server
from urbankg.kg.layers import Kind
from urbankg.progress import stage

if TYPE_CHECKING:
    import pandas as pd

    from urbankg.ingest.tables.batches import Batches
    from urbankg.ingest.tables.load_report import LoadReport
    from urbankg.ingest.tables.table import Table
    from urbankg.kg.graph import Graph

    type Source = PathLike | pd.DataFrame


def ingest_pois(
    kg: GraphHandle,
    *sources: Source,
    name: str | None = None,
    category: str | Sequence[str] | None = None,
    categories: Source | None = None,
    min_confidence: float | None = None,
    name_column: str | None = None,
    id: str | None = None,
    lon: str | None = None,
    lat: str | None = None,
    keep_far: bool = False,
    layer: str | None = None,
    crs: Any = None,
    encoding: str | None = None,
    rejects: PathLike | None = None,
) -> dict[str, Any]:
    """Load POIs, translate their categories to tags, and fuse them with the other sources.

    `name` is the column of names if there is such a column, and otherwise names the source.
    `category` is a column, or several from broad to narrow. `categories` is a corrected table,
    as for `load_categories`. Rows whose `confidence` is under `min_confidence` are left out, and
    so are a few rows far from all others, unless `keep_far`.

    A source is one or more files or (Geo)DataFrames, and is named after its first file. `layer`
    picks a layer, sheet or member of an archive. `crs` is a code such as "EPSG:3857", or "gcj02"
    or "bd09". Rows that cannot be used go to the file `rejects`, by default beside the graph.
    """
    from urbankg.ingest.pois.layer import put_pois

    with closing(_read_in_batches(_given(sources), layer, encoding)) as files:
        tables: Iterator[Batches] = files
        if name and not name_column:
            first = next(tables)
            tables = chain([first], tables)
            if first.sample.find(name):
                name, name_column = None, name
        put = partial(put_pois, category=category, categories=categories, name_column=name_column)
        put = partial(put, id_column=id, lon=lon, lat=lat, crs=crs, keep_far=keep_far)
        put = partial(put, min_confidence=min_confidence, tables=tables)
        return ingest_tables(kg, Kind.POIS, put, sources, name, rejects)


def categories(kg: GraphHandle, source: str | None = None) -> pd.DataFrame:
    """The providers' categories with their `tags`, for all POI sources or for one."""
    from urbankg.ingest.pois.categories import category_table

    with kg.reading() as graph:
        return category_table(graph, source).to_pandas().set_index(["source", "category"])


def load_categories(kg: GraphHandle, table: Source) -> dict[str, Any]:
    """Give categories the `tags` of a corrected table. Rows may be left out."""
    from urbankg.ingest.pois.categories import correct_categories

    with kg.transaction() as graph:
        return correct_categories(graph, table)


def ingest_landuse(
    kg: GraphHandle,
    *sources: Source,
    name: str | None = None,
    class_column: str | None = None,
    shares: str | Sequence[str] | None = None,
    classes: Any = None,
    id: str | None = None,
    lon: str | None = None,
    lat: str | None = None,
    keep_far: bool = False,
    layer: str | None = None,
    crs: Any = None,
    encoding: str | None = None,
    rejects: PathLike | None = None,
) -> dict[str, Any]:
    """Load polygons or points with a class, or with columns of `shares`, as the active labels.

    A class raster will do too. `classes` maps codes to classes: a dict, a TOML file or a table. The
    other options are those of `ingest_pois`.
    """
    from urbankg.ingest.landuse.layer import put_landuse
    from urbankg.ingest.rasters.formats import is_raster

    labels = {"class_column": class_column, "shares": shares, "classes": classes}
    put = partial(put_landuse, **labels, id_column=id, lon=lon, lat=lat, crs=crs, keep_far=keep_far)

    def put_raster(graph: Graph, report: LoadReport) -> dict[str, Any]:
        from urbankg.ingest.rasters.labels import class_polygons

        report.files += map(str, sources[1:])
        polygons = class_polygons(graph, sources, crs=crs, by_code=classes is not None)
        return put(graph=graph, report=report, tables=[polygons], crs=None, keep_far=True)

    if sources and all(map(is_raster, sources)):
        return ingest_tables(kg, Kind.LANDUSE, put_raster, sources, name, rejects)
    tables = read_tables(sources, layer, encoding)
    return ingest_tables(kg, Kind.LANDUSE, partial(put, tables=tables), sources, name, rejects)


def ingest_corrections(
    kg: GraphHandle,
    *sources: Source,
    name: str | None = None,
    class_column: str | None = None,
    id: str | None = None,
    lon: str | None = None,
    lat: str | None = None,
    layer: str | None = None,
    crs: Any = None,
    encoding: str | None = None,
    rejects: PathLike | None = None,
) -> dict[str, Any]:
    """Load polygons or points with a class, which join the active labels and win over them.

    A filled-in `survey` will do; rows without a class are skipped. Corrections stay through new
    extracts and runs, until they are dropped. The options are those of `ingest_landuse`.
    """
    from urbankg.ingest.landuse.corrections import put_corrections

    put = partial(put_corrections, tables=read_tables(sources, layer, encoding))
    put = partial(put, class_column=class_column, id_column=id, lon=lon, lat=lat, crs=crs)
    return ingest_tables(kg, Kind.CORRECTIONS, put, sources, name, rejects)


def ingest_districts(
    kg: GraphHandle,
    *sources: Source,
    name: str | None = None,
    name_column: str | None = None,
    id: str | None = None,
    layer: str | None = None,
    crs: Any = None,
    encoding: str | None = None,
    rejects: PathLike | None = None,
) -> dict[str, Any]:
    """Load the polygons of districts, which may nest. The options are those of `ingest_pois`."""
    from urbankg.ingest.regions.districts import put_districts

    put = partial(put_districts, id_column=id, name_column=name_column, crs=crs)
    tables = read_tables(sources, layer, encoding)
    return ingest_tables(kg, Kind.DISTRICTS, partial(put, tables=tables), sources, name, rejects)


def ingest_tables(
    kg: GraphHandle,
    kind: Kind,
    put: Callable[..., dict[str, Any]],
    sources: Sequence[Source],
    name: str | None,
    rejects: PathLike | None,
) -> dict[str, Any]:
    from urbankg.ingest.tables.load_report import LoadReport

    default = source_name(sources[0]) if isinstance(sources[0], str | os.PathLike) else kind
    with kg.transaction() as graph:
        report = LoadReport(name or graph.free_name(str(default), kind))
        with stage(f"Reading {report.layer}"):
            summary = put(graph, report)
        return summary | _write_rejects(kg, report, rejects)


def _write_rejects(kg: GraphHandle, report: LoadReport, target: PathLike | None) -> dict[str, str]:
    if target is not None:
        check_output(target)
    if (rows := report.rejects()).is_empty():
        if target is not None:  # an earlier list would pass for this one
            remove_output(Path(target).expanduser())
        return {}
    from urbankg.report.files.tables import to_csv

    data = to_csv(rows.to_pandas()).encode("utf-8-sig")
    if target is None:
        folder = Path() if is_server(kg.db) else Path(kg.db).expanduser().parent
        stem = "".join(each if each.isalnum() or each in "-_" else "_" for each in report.layer)
        # An earlier file may hold the user's corrections by now.
        paths = (folder / f"{stem}.rejects{f'-{n}' * (n > 1)}.csv" for n in count(1))
        target = next(path for path in paths if not path.exists() or path.read_bytes() == data)
        if target.exists():
            return {"rejects": str(target)}
    with replacing(target) as scratch:
        scratch.write_bytes(data)
    return {"rejects": str(target)}


def read_tables(
    sources: Sequence[Source], layer: str | None, encoding: str | None
) -> Iterator[Table]:
    """Each is read when it is needed, so that only one is in memory."""
    from urbankg.ingest.tables.reader import read_table

    return (read_table(source, layer=layer, encoding=encoding) for source in _given(sources))


def _read_in_batches(
    sources: Sequence[Source], layer: str | None, encoding: str | None
) -> Generator[Batches]:
    from urbankg.ingest.tables.reader import read_batches

    for source in sources:
        with read_batches(source, layer=layer, encoding=encoding) as batches:
            yield batches


def _given(sources: Sequence[Source]) -> Sequence[Source]:
    if not sources:
        raise InputError("Give at least one file.")
    return sources
