"""The columns in which a table may state positions: shapes, two numbers, or a pair in one cell."""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
import shapely

from urbankg.errors import InputError
from urbankg.files import scratch_folder
from urbankg.ingest.tables.plausibility import mostly_on_land
from urbankg.ingest.tables.table import MAX_DEPTH, Table, as_numbers, as_text, plain_name

_OWNERS = ("location", "geocodes.main", "geometry.location", "position", "center", "poi")
LON = ("lon", "lng", "longitude", "long", "经度")
LAT = ("lat", "latitude", "纬度")
X = ("x", "point_x", "x_coord", "x_coordinate", "coord_x", "easting", "x坐标")
Y = ("y", "point_y", "y_coord", "y_coordinate", "coord_y", "northing", "y坐标")
SHAPES = (
    *("geometry", "geom", "the_geom", "wkt", "wkb", "wkb_geometry", "wkt_geom", "shape"),
    *("geo_shape", "multipolygon"),
)

_PAIR_TITLE = re.compile(
    r"location|[ck]oord|geo|gps|position|lat(lon|lng)|(lon|lng)lat|经纬度|坐标"
)
_LON_FIRST = re.compile(r"(lon|lng|long|longitude)(and)?lat|经纬度")
_LAT_FIRST = re.compile(r"lat(itude)?(and)?(lon|lng)|^geopoint")
_NAMED_SYSTEM = re.compile(r"wgs(?:84)?|gcj(?:02)?|bd09")
# Brackets of WKT or GeoJSON that open without closing, or WKB collections that hold only the next.
_NESTED = rf"([(\[{{][^()\[\]{{}}]*){{{MAX_DEPTH}}}|^(010[4-7]000000.{{8}}){{{MAX_DEPTH}}}"
_HEX_WKB = r"^(?:\\x)?0[01][0-9A-Fa-f]{40,}$"
_SHAPE = (
    r"(?i)^(?:SRID=\d+;)?(?:multi)?(?:point|linestring|polygon|surface|curvepolygon)[ ZM]*\("
    rf"""|^\{{.*['"]coordinates['"]|{_HEX_WKB}"""
)
_ANGLE = r"""[-+−]?\d[\d.]*(?:[°º] ?(?:[\d.]+['′] ?(?:[\d.]+["″])?)?)? ?[NSEW]?"""
_PAIRS = (
    rf"^(?:geo:)?[(\[]?\s*({_ANGLE})\s*[,，|;/ ]\s*({_ANGLE})\s*[)\]]?$",
    r"^[(\[]?(-?\d+,\d+)[,;]?[; ]\s*(-?\d+,\d+)[)\]]?$",  # with decimal commas
)
# Socrata's portals end an address with (latitude, longitude).
_AFTER_ADDRESS = r"\S\s*\((-?\d+\.\d+)°?,\s*(-?\d+\.\d+)°?\)$"
_FIELD = r"""(?i)\b(?:{})['"]?\s*[:=]\s*['"]?(-?[\d.]+)"""


@dataclass(frozen=True)
class Positions:
    """`x` and `y` of each row, or of the middle of its shape, in the table's own system.

    `system` is the one that the columns are named after, as in `wgs84_lng`, or the shapes' SRID.
    `read` reads other rows of the table in the same way.
    """

    columns: tuple[str, ...]
    x: np.ndarray
    y: np.ndarray
    read: Callable[[Table], Positions]
    shapes: np.ndarray | None = None
    system: str | None = None
    order_unknown: bool = False


def named_positions(table: Table, lon: str | None, lat: str | None) -> Positions | None:
    """Those in the user's columns. A column of pairs is named for the number that comes first."""
    east, north = (name and table.column(name) for name in (lon, lat))
    column = east or north
    if column and not (east and north and east != north) and _holds_pairs(table, column):
        return _pairs(table, column, lon_first=bool(east))
    east = east or _column(table, LON) or _column(table, X)
    north = north or _column(table, LAT) or _column(table, Y)
    return _two_columns(table, east, north) if east and north and east != north else None


def usual_positions(table: Table, *, lon_first: bool | None = None) -> Iterator[Positions]:
    """Every way in which the table states positions, the likeliest first."""
    named = [*dict.fromkeys(filter(None, map(table.find, SHAPES)))]
    # Plain coordinates say as much as points in text, and are quicker to read.
    first = [
        column
        for column in named
        if table.rows[column].dtype == pl.Binary
        or not table.find(*LON)
        or table.text(column).str.contains("(?i)polygon|surface").any()
    ]
    yield from (_shapes(table, column) for column in first)
    yield from _number_columns(table, LON, LAT)
    others = [column for column in table.rows.columns if column not in named]
    shaped = named + [column for column in others if _mostly(table, column, _SHAPE)]
    yield from (_shapes(table, column) for column in shaped if column not in first)
    yield from _number_columns(table, X, Y)
    titled = [column for column in others if _PAIR_TITLE.search(plain_name(column))]
    # Under any other title, only numbers with three decimals are taken for coordinates.
    precise = [column for column in others if _mostly(table, column, r"\d[.,]\d{3}|°")]
    for column in dict.fromkeys(titled + precise):
        if _holds_pairs(table, column):
            yield _pairs(table, column, lon_first=lon_first)


def _number_columns(
    table: Table, x_names: tuple[str, ...], y_names: tuple[str, ...]
) -> Iterator[Positions]:
    if (east := _column(table, x_names)) and (north := _column(table, y_names)) and east != north:
        yield _two_columns(table, east, north)


def _two_columns(table: Table, east: str, north: str) -> Positions:
    x, y = table.numbers(east).to_numpy(), table.numbers(north).to_numpy()
    named = _NAMED_SYSTEM.search(plain_name(east))
    read = partial(_two_columns, east=east, north=north)
    return Positions((east, north), x, y, read, system=named[0] if named else None)


def _column(table: Table, names: tuple[str, ...]) -> str | None:
    """Also finds `Longitude (deg)`, `venue.lng` or `GCJ02经度`; of several, WGS84's."""
    if plain := table.choose(None, (*names, *(f"{at}.{name}" for at in _OWNERS for name in names))):
        return plain
    found = [
        column
        for column in table.rows.columns
        if set(re.findall(r"[a-z]+|[经纬]度", _NAMED_SYSTEM.sub(" ", column.lower()))) & set(names)
        and table.numbers(column).count()
    ]
    found = [column for column in found if "wgs" in column.lower()] or found
    return found[0] if len(found) == 1 else None


def _mostly(table: Table, column: str, pattern: str) -> bool:
    cells = table.first_cells(column)
    return 2 * cells.str.contains(pattern).sum() > len(cells)


def _holds_pairs(table: Table, column: str) -> bool:
    # Socrata leaves an address that it cannot place without a pair, so a few pairs will do.
    pattern = "|".join([*_PAIRS, _AFTER_ADDRESS, _FIELD.format("|".join(LAT))])
    cells = table.first_cells(column)
    return 5 * cells.str.contains(pattern).sum() > len(cells)


def _pairs(table: Table, column: str, *, lon_first: bool | None) -> Positions:
    """The order is `lon_first`, or what the cells or their title say, or the one on land."""
    cells = table.text(column)
    if _mostly(table, column, _FIELD.format("|".join(LAT))):
        fields = (cells.str.extract(_FIELD.format("|".join(names))) for names in (LON, LAT))
        x, y = (as_numbers(field).to_numpy() for field in fields)
        return Positions((column,), x, y, partial(_pairs, column=column, lon_first=None))
    found = [cells.str.extract_groups(pattern).struct for pattern in (_AFTER_ADDRESS, *_PAIRS)]
    first, second = (
        pl.select(pl.coalesce(each[at] for each in found)).to_series() for at in (0, 1)
    )
    x, y = as_numbers(first).to_numpy(), as_numbers(second).to_numpy()
    title, known = plain_name(column), np.isfinite(x + y) & ((x != 0) | (y != 0))
    if lon_first is None:
        if first.str.contains("[EW]$").any() or _LON_FIRST.search(title):
            lon_first = True
        elif first.str.contains("[NS]$").any() or _LAT_FIRST.search(title) or found[0][0].count():
            lon_first = False
        elif not known.any() or np.median(np.abs(x[known])) > 90:  # also projected numbers
            lon_first = True
        elif np.median(np.abs(y[known])) > 90:
            lon_first = False
        elif (fits := mostly_on_land(x[known], y[known])) != mostly_on_land(y[known], x[known]):
            lon_first = fits
        elif title.endswith("coordinates") and _mostly(table, column, r"^\[|\|"):
            lon_first = True  # a list, as in GeoJSON
    x, y = (y, x) if lon_first is False else (x, y)
    named = _NAMED_SYSTEM.search(title)
    read = partial(_pairs, column=column, lon_first=lon_first is not False)
    return Positions((column,), x, y, read, None, named[0] if named else None, lon_first is None)


def _shapes(table: Table, column: str) -> Positions:
    cells = table.rows[column] if table.rows[column].dtype == pl.Binary else table.text(column)
    # GEOS reads shapes by recursion, and thousands of levels end the process.
    start = as_text(cells.bin.head(9 * MAX_DEPTH)) if cells.dtype == pl.Binary else cells
    if start.str.contains(_NESTED).any():
        raise InputError(
            f"{table.origin} has a shape nested over {MAX_DEPTH} levels deep. Remove it."
        )
    srid = 0
    if cells.dtype == pl.String:
        srid = int(next(iter(cells.str.extract(r"^SRID=(\d{1,9});").drop_nulls()), 0))
        cells = cells.str.replace(r"^SRID=\d+;|^\\x", "")
    try:
        shapes = _parsed(cells)
        parts = shapes[shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION]
        shapely.get_coordinates(parts)  # a curve inside a collection raises only here
    except NotImplementedError, shapely.errors.GEOSException:
        shapes = _without_curves(cells)
    srid = srid or shapely.get_srid(shapes).max(initial=0)
    if (shapely.get_coordinate_dimension(shapes) > 2).any():
        shapes = shapely.force_2d(shapes)
    west, south, east, north = shapely.bounds(shapes).T
    # Databases label any degrees 4326, also GCJ-02, so that code settles nothing.
    system = f"EPSG:{srid}" if srid not in (0, 4326) and not table.crs else None
    read = partial(_shapes, column=column)
    return Positions((column,), (west + east) / 2, (south + north) / 2, read, shapes, system)


def _parsed(cells: pl.Series) -> np.ndarray:
    """From WKB, WKT, GeoJSON or hexadecimal WKB; None for a cell that holds no shape."""
    if cells.dtype == pl.Binary or cells.str.contains(_HEX_WKB).any():
        return shapely.from_wkb(cells.to_numpy(), on_invalid="fix")
    if cells.str.starts_with("{").any():
        quoted = cells.str.replace_all("'", '"', literal=True)  # as pandas prints a dict
        return shapely.from_geojson(quoted.to_numpy(), on_invalid="ignore")
    return shapely.from_wkt(cells.to_numpy(), on_invalid="fix")


def _without_curves(cells: pl.Series) -> np.ndarray:
    """Shapely has no arcs. GDAL reads WKT and hexadecimal WKB, and turns them into short lines."""
    import pyogrio

    # It straightens no collection, but a collection of areas is a MultiSurface.
    text = as_text(cells).str.replace("(?i)^geometrycollection", "MULTISURFACE")
    text = text.str.replace("^0107", "010c")
    with scratch_folder() as folder, warnings.catch_warnings(action="ignore"):
        text.to_frame("shape").with_row_index().write_csv(folder / "shapes.csv")
        options = {"GEOM_POSSIBLE_NAMES": "shape", "MAX_LINE_SIZE": "-1"}
        read = pyogrio.raw.read(folder / "shapes.csv", **options)
    shapes = shapely.from_wkb(read[2], on_invalid="fix")
    shapes[shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION] = None
    return shapes
