"""The one reader of users' tables, with or without shapes."""

import json
import os
import re
import warnings
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from urbankg.errors import InputError
from urbankg.files import existing, scratch_folder
from urbankg.ingest.tables import archives
from urbankg.ingest.tables.batches import Batches
from urbankg.ingest.tables.records import frame_of, read_records
from urbankg.ingest.tables.sheets import read_delimited, read_workbook
from urbankg.ingest.tables.table import Table
from urbankg.ingest.tables.text import (
    TextFile,
    decode,
    describe_guess,
    guess_encoding,
    non_ascii_words,
)
from urbankg.kg.staging import Staging
from urbankg.progress import notice

TEXT = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".geojson", ".geojsonl", ".geojsons"}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".geoparquet", ".pq"}
GDAL = {".gpkg", ".shp", ".gdb", ".fgb", ".gml", ".kml", ".kmz", ".mif", ".sqlite", ".topojson"}
MAX_TEXT_BYTES = 2 << 30
MAX_ROWS = 100_000_000
PARQUET_ROWS = 100_000
# Byte 29 of a .dbf names its code page. Many programs write these two whatever they use.
_NO_CODE_PAGE = (0, 0x57)
_JSON_START = re.compile(rb'[\s\x1e]*(\{\s*["}]|\[\s*[\[\]{])')
_OTHER_JSON = re.compile(rb'"esriGeometry\w+"|"type"\s*:\s*"Topology"')


@dataclass(frozen=True)
class _Options:
    origin: str
    layer: str | None
    encoding: str | None
    whole: bool  # all rows will be in memory at once


def read_table(source: Any, *, layer: str | None = None, encoding: str | None = None) -> Table:
    """Read a file, folder, archive or (Geo)DataFrame. `layer` picks a layer, sheet or member."""
    parts = list(_read(source, layer, encoding, whole=True))
    rows, numbers = pl.concat(it.rows for it in parts), pl.concat(it.row_numbers for it in parts)
    return _checked(Batches.of(replace(parts[0], rows=rows, row_numbers=numbers))).sample


@contextmanager
def read_batches(
    source: Any, *, layer: str | None = None, encoding: str | None = None
) -> Iterator[Batches]:
    """As `read_table`, but delimited text and Parquet of any size need little memory."""
    with closing(Staging()) as staging:
        with closing(_read(source, layer, encoding, whole=False)) as parts:
            batches = Batches.staged(parts, staging)
        yield _checked(batches)


def _checked(batches: Batches) -> Batches:
    origin, guess = batches.sample.origin, batches.sample.guessed_encoding
    if not batches.height:
        raise InputError(f"{origin} has no rows. Check the file, or export it again.")
    if guess:
        notice(f"{origin}: its encoding is guessed to be {guess}.")
    return batches.map(Table.without_blank_columns)


def _read(source: Any, layer: str | None, encoding: str | None, *, whole: bool) -> Generator[Table]:
    """The table in at least one part."""
    if isinstance(source, str | os.PathLike):
        yield from _read_path(existing(source), _Options(str(source), layer, encoding, whole))
    else:
        yield _from_frame(source)


def _read_path(path: Path, options: _Options) -> Iterator[Table]:
    suffix, origin = path.suffix.lower(), options.origin
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".ods", ".kmz") and not path.is_dir():
        archives.check_zip(path, origin)
    if suffix in (".zip", *archives.DECOMPRESSORS):
        with scratch_folder() as folder:
            inner = archives.unpack(path, folder, origin)
            if inner.suffix.lower() in (".zip", *archives.DECOMPRESSORS):
                raise InputError(f"{origin} is an archive in an archive. Unpack it first.")
            yield from _read_path(inner, options)
    elif path.is_dir() and suffix != ".gdb":
        yield from _read_folder(path, options)
    elif suffix in WORKBOOKS:
        yield read_workbook(path, origin, options.layer)
    elif suffix in PARQUET:
        yield from _read_parquet([path], origin)
    elif suffix in (".dwg", ".dgn"):
        raise InputError(f"{origin} is a CAD drawing that cannot be read. Save it as DXF.")
    elif suffix in (*GDAL, ".dxf") or (suffix == ".tab" and path.with_suffix(".map").exists()):
        yield _read_with_gdal(path, origin, options.layer, options.encoding)
    elif suffix in (".pbf", ".osm"):
        raise InputError(f"{origin} is an OpenStreetMap extract. Load it with `ingest osm`.")
    else:
        yield from _read_text(path, options)


def _read_text(path: Path, options: _Options) -> Iterator[Table]:
    origin, is_json = options.origin, "json" in path.suffix.lower()
    if is_json or options.whole:
        _check_size(path, origin)
    text = TextFile.at(path, origin, options.encoding)
    start = text.start()
    if not is_json and not _JSON_START.match(start):
        parts = read_delimited(text, origin)
    elif _OTHER_JSON.search(start, 0, 2000):
        yield _read_with_gdal(path, origin, options.layer, options.encoding)
        return
    else:
        _check_size(path, origin)
        parts = iter([read_records(decode(path.read_bytes(), origin, text.encoding), origin)])
    yield from (replace(part, guessed_encoding=text.guess) for part in parts)


def _check_size(path: Path, origin: str) -> None:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(
            f"{origin} is over {MAX_TEXT_BYTES >> 30} GB of text. Split it and give all the parts, "
            "or save it as Parquet."
        )


def _read_folder(folder: Path, options: _Options) -> Iterator[Table]:
    """Maps come first, since the tables beside them are mostly their legends."""
    parts = archives.members(folder, PARQUET)
    files = archives.members(folder, GDAL) or archives.members(folder, {*TEXT, *WORKBOOKS, ".dxf"})
    if parts and not files:
        return _read_parquet(parts, options.origin)
    if len(files) == 1:
        return _read_path(files[0], options)
    names = {path.stem: path for path in files}
    if len(names) < len(files):
        names = {path.relative_to(folder).as_posix(): path for path in files}
    chosen = archives.choose_layer([*names], options.layer, options.origin)
    return _read_path(names[chosen], replace(options, layer=None))


def _read_parquet(paths: list[Path], origin: str) -> Iterator[Table]:
    import pyarrow.parquet

    try:
        schema = pyarrow.parquet.read_schema(paths[0])
        if sum(pyarrow.parquet.read_metadata(path).num_rows for path in paths) > MAX_ROWS:
            raise InputError(f"{origin} has over {MAX_ROWS:,} rows. Cut it to your area first.")
        geo = json.loads((schema.metadata or {}).get(b"geo", "null"))
        shapes = geo["primary_column"] if geo else None
        if geo and geo["columns"][shapes]["encoding"] != "WKB":
            import geopandas as gpd

            yield _from_frame(gpd.read_parquet(paths, partitioning=None), origin)
            return
        crs, before = geo["columns"][shapes].get("crs", "wgs84") if geo else None, 0
        yield Table.of_records(origin, _from_arrow(schema.empty_table(), shapes), crs)
        for stored in (batch for path in paths for batch in _parquet_batches(path, schema)):
            part = Table.of_records(origin, _from_arrow(stored, shapes), crs)
            yield replace(part, row_numbers=part.row_numbers + before)
            before += stored.num_rows
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{origin} is not a whole Parquet file ({error}). Copy it again."
        ) from None


def _parquet_batches(path: Path, schema: pa.Schema) -> Iterator[pa.Table]:
    """With the columns of `schema`. Arrow's datasets would read a whole row group ahead."""
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        for batch in file.iter_batches(PARQUET_ROWS):
            columns = [
                batch[name].cast(kind) if name in batch.schema.names else pa.nulls(len(batch), kind)
                for name, kind in zip(schema.names, schema.types, strict=True)
            ]
            yield pa.table(columns, schema.names)


def _read_with_gdal(path: Path, origin: str, layer: str | None, encoding: str | None) -> Table:
    import pyogrio

    guess = None
    if path.suffix.lower() != ".shp":
        encoding = None  # the other formats fix theirs
    elif not encoding and (words := _words_of_unstated_encoding(path)):
        encoding = guess_encoding(words, origin).replace("_", "-")
        guess = describe_guess(encoding, decode(words, origin, encoding))
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            layers = dict(pyogrio.list_layers(path).tolist())
            mapped = [name for name, shape in layers.items() if shape and not layer]
            chosen = archives.choose_layer(mapped or list(layers), layer, origin)
            meta, stored = pyogrio.read_arrow(path, chosen, encoding=encoding, return_fids=True)
            rows = _from_arrow(stored, meta["geometry_name"] or "wkb_geometry")
    except (RuntimeError, OSError, pa.ArrowException) as error:
        cause = str(error).replace(str(path), path.name).split("; It might")[0]
        raise InputError(
            f"{origin} cannot be read as a map: {cause} Check that it is whole; "
            "a Shapefile needs its .shx and .dbf beside it."
        ) from None
    # A GeoPackage may keep the user's own ids as its feature ids.
    if meta["fid_column"].lower() in ("fid", "ogc_fid", ""):
        rows = rows.drop(rows.columns[0])
    undefined = "undefined" in (meta["crs"] or "")[:40].lower()
    table = Table.of_records(origin, rows, None if undefined else meta["crs"])
    return replace(table, guessed_encoding=guess)


def _words_of_unstated_encoding(path: Path) -> bytes:
    """Of a Shapefile; none if a .cpg or the .dbf's header states it, which GDAL then follows."""
    parts = {part.suffix.lower(): part for part in path.parent.iterdir() if part.stem == path.stem}
    if ".cpg" in parts or ".dbf" not in parts:
        return b""
    with parts[".dbf"].open("rb") as file:
        data = file.read(1 << 24)
    if len(data) < 32 or data[29] not in _NO_CODE_PAGE:
        return b""
    return non_ascii_words(data[int.from_bytes(data[8:10], "little") :] + b" .")


def _from_frame(frame: Any, origin: str = "The table") -> Table:
    import geopandas as gpd
    import pandas as pd

    if isinstance(frame, pl.DataFrame):
        return Table.of_records(origin, _from_arrow(frame.to_arrow()))
    if isinstance(frame, gpd.GeoSeries):
        frame = gpd.GeoDataFrame(geometry=frame)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Give a path or a (Geo)DataFrame, not a {type(frame).__name__}.")
    named = any(frame.index.names) and not set(frame.index.names) & set(frame.columns)
    frame = frame.reset_index(drop=not named)
    shapes = getattr(frame, "active_geometry_name", None)
    parts = []
    for name, cells in frame.items():
        if cells.dtype == "geometry":
            wkb = gpd.GeoSeries(cells).to_wkb().tolist()
            parts.append(pl.Series("geometry" if name == shapes else str(name), wkb, pl.Binary))
        elif cells.dtype == object:
            values = cells.where(cells.notna(), None).tolist()
            plain = [value.tolist() if hasattr(value, "tolist") else value for value in values]
            parts.extend(frame_of([{str(name): value} for value in plain], origin))
        else:
            parts.append(pl.Series(str(name), cells))
    rows = pl.DataFrame(list({part.name: part for part in parts}.values()))
    return Table.of_records(origin, rows, frame.crs if shapes else None)


def _from_arrow(stored: pa.Table, shapes: str | None = None) -> pl.DataFrame:
    """Rows with nested fields flattened, and the column `shapes` named `geometry`."""
    while any(pa.types.is_struct(field.type) for field in stored.schema):
        stored = stored.flatten()
    columns = {}
    for name, cells in zip(stored.column_names, stored.columns, strict=True):
        if isinstance(cells.type, pa.BaseExtensionType):
            cells = cells.cast(cells.type.storage_type)
        columns["geometry" if name == shapes else name] = cells
    return pl.DataFrame(pa.table(columns))
