"""A Web Mercator or geographic tile as one integer, and the graph's rows for such tiles."""

from enum import StrEnum

import numpy as np
import polars as pl
import shapely

from urbankg.geometry import areas
from urbankg.ingest.tiles.grid import tile_lonlat
from urbankg.options import one_of
from urbankg.packed_shapes import pack

MAX_ZOOM = 25
_SIDE = 1 << MAX_ZOOM
_LEVELS = 32


class Grid(StrEnum):
    MERCATOR = "mercator"
    GEOGRAPHIC = "geographic"  # Tianditu's `_c` sets: from 180° W, 90° N, 360/2^z degrees a tile
    CRS84 = "crs84"  # EPSG:4326 and WorldCRS84Quad: the same tiles, numbered one level lower


class Scheme(StrEnum):
    XYZ = "xyz"
    TMS = "tms"  # rows count from the south
    WMTS = "wmts"  # the row comes before the column


def choice[Choice: StrEnum](kind: type[Choice], given: str | None) -> Choice | None:
    """The grid or scheme that an option names."""
    return None if given is None else one_of(kind.__name__.lower(), given, kind)


def tile_key(
    z: pl.Expr, first: pl.Expr, second: pl.Expr, scheme: Scheme | None, grid: Grid | None
) -> pl.Expr:
    """The key of the tile that three Int64s name; null if the grid has no such tile."""
    is_geographic = grid in (Grid.GEOGRAPHIC, Grid.CRS84)
    z = pl.when(z >= 0).then(z + 1) if grid == Grid.CRS84 else z
    columns = pl.lit(2, pl.Int64).pow(z.clip(0, MAX_ZOOM))
    rows = (columns + 1) // 2 if is_geographic else columns
    x, y = (second, first) if scheme == Scheme.WMTS else (first, second)
    y = rows - 1 - y if scheme == Scheme.TMS else y
    exists = z.is_between(0, MAX_ZOOM) & (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    return pl.when(exists).then(((z + is_geographic * _LEVELS) * _SIDE + x) * _SIDE + y)


def unpack(keys: pl.Series) -> pl.DataFrame:
    """`geographic`, `z`, `x` and `y` (from the north) of each key."""
    key = pl.col("key")
    return keys.to_frame("key").select(
        geographic=level_of(key) >= _LEVELS,
        z=level_of(key) % _LEVELS,
        x=column_of(key),
        y=row_of(key),
    )


def level_of(key: pl.Expr) -> pl.Expr:
    """A number for each zoom of each grid."""
    return key // _SIDE**2


def column_of(key: pl.Expr) -> pl.Expr:
    return key // _SIDE % _SIDE


def row_of(key: pl.Expr) -> pl.Expr:
    return key % _SIDE


def lonlat(tiles: pl.DataFrame, across: float = 0, down: float = 0) -> tuple[np.ndarray, ...]:
    """Degrees of a spot some tile widths from the `x` and `y` of unpacked tiles."""
    x, y, z = tiles["x"].to_numpy() + across, tiles["y"].to_numpy() + down, tiles["z"].to_numpy()
    lon, lat = tile_lonlat(x, y, z)
    plain = np.maximum(90 - 360 * y / 2.0**z, -90)
    return lon, np.where(tiles["geographic"].to_numpy(), plain, lat)


def tile_ids(keys: pl.Series, layer: str) -> pl.Series:
    """Like `logs/14/13566/7045`; on the geographic grid, `logs/c14/13566/2984`."""
    mark = pl.when("geographic").then(pl.lit("c")).otherwise(pl.lit(""))
    return unpack(keys).select(pl.format("{}/{}{}/{}/{}", pl.lit(layer), mark, *"zxy")).to_series()


def tile_nodes(keys: pl.Series, layer: str) -> pl.DataFrame:
    tiles = unpack(keys)
    (west, north), (east, south) = lonlat(tiles), lonlat(tiles, 1, 1)
    lon, lat = lonlat(tiles, 0.5, 0.5)
    boxes = shapely.box(west, south, east, north)
    return tiles.select(
        *"zxy",
        id=tile_ids(keys, layer),
        name=pl.format("{}/{}/{}", *"zxy"),
        grid=pl.col("geographic").replace_strict({True: "geographic", False: "mercator"}),
    ).with_columns(
        lon=lon,
        lat=lat,
        west=west,
        south=south,
        east=east,
        north=north,
        geometry=pack(boxes),
        area=areas(boxes),
    )
