"""Boxes in degrees, by which work on a large area finds its own rows."""

import math
from collections.abc import Collection

import numpy as np
import polars as pl

BOX = ("west", "south", "east", "north")
_LEAST_DEGREE = 110_000  # metres of latitude, or of longitude on the equator
_ROUNDING = 1e-9

type Box = tuple[float, float, float, float]


def box_of(rows: pl.DataFrame) -> Box | None:
    """The box around the points and boxes of graph rows; None if they have neither."""
    x, y = (
        [rows[name] for name in names if name in rows.columns and rows[name].count()]
        for names in (("lon", "west", "east"), ("lat", "south", "north"))
    )
    if not x:
        return None
    lon, lat = (np.array([(side.min(), side.max()) for side in sides], float) for sides in (x, y))
    return lon.min(), lat.min(), lon.max(), lat.max()


def meeting(box: Box, columns: Collection[str]) -> pl.Expr:
    """Whether a graph row's own box, or else its point, meets `box` on any turn of the globe."""
    west, south, east, north = (
        pl.coalesce(name for name in names if name in columns)
        for names in zip(BOX, 2 * ("lon", "lat"), strict=True)
    )
    apart = (west + east - box[0] - box[2]) / 2
    reach = (east - west + box[2] - box[0]) / 2 + _ROUNDING
    is_level = (south <= box[3]) & (north >= box[1])
    return is_level & ((apart - 360 * (apart / 360).round()).abs() <= reach)


def grown(box: Box, metres: float) -> Box:
    """With at least this margin on every side."""
    west, south, east, north = box
    y = metres / _LEAST_DEGREE
    x = y / math.cos(math.radians(min(max(abs(south), abs(north)) + y, 89.9)))
    return west - x, south - y, east + x, north + y
