"""What a user's screen showed, rebuilt from the tiles that it fetched."""

import numpy as np
import polars as pl

from urbankg.ingest.tile_keys import unpack

LONGEST_LOOK = 120  # seconds; beyond this the user has probably left the screen


def views_of(bursts: pl.DataFrame) -> pl.DataFrame:
    """One row for each zoom or pan, in order: `session`, `geographic`, `z`, the screen's centre
    `x`, `y` and its `width`, `height` as parts of the world, and the seconds of the `look`.

    The last look of a session has no known end, and is null.
    """
    views = _whole_views(bursts)
    zoomed = (pl.col("z") != pl.col("z").shift()).fill_null(True) | pl.col(
        "session"
    ).is_first_distinct()
    views = views.with_columns(tile=0.5 ** pl.col("z").cast(pl.Float64), zoomed=zoomed)
    for centre, size, low, high in (
        ("x", "width", "left", "right"),
        ("y", "height", "top", "bottom"),
    ):
        span = pl.col(high) - pl.col(low)
        # A zoom fetches a whole screen, unless it is in the cache.
        screen = (span * pl.col("zoomed")).max().over("session")
        slack = pl.when(screen - span > 1).then((screen - span - 0.5) / 2).otherwise(0)
        middle = (pl.col(high) + pl.col(low)) / 2
        limits = views.select(
            low=(middle - slack) * pl.col("tile"),
            high=(middle + slack) * pl.col("tile"),
            size=screen * pl.col("tile"),
        )
        path = _least_moves(views["session"], limits["low"].to_numpy(), limits["high"].to_numpy())
        views = views.with_columns(pl.Series(centre, path), limits["size"].alias(size))
    goes_on = pl.col("session") == pl.col("session").shift(-1)
    look = pl.when(goes_on).then(pl.col("time").shift(-1) - pl.col("time")).clip(0, LONGEST_LOOK)
    return views.select("session", "geographic", "z", "x", "y", "width", "height", look=look)


def _whole_views(bursts: pl.DataFrame) -> pl.DataFrame:
    """The tiles of one view may arrive on both sides of a tick of the clock."""
    bursts = bursts.hstack(unpack(bursts["tile"])["geographic", "z"])
    bursts = bursts.with_columns(pl.col("time").cast(pl.Int64))
    row = pl.int_range(pl.len())
    follows = pl.all_horizontal(
        pl.col("session", "z") == pl.col("session", "z").shift(), pl.col("time").diff() <= 1
    ).fill_null(False)
    place = row - pl.when(~follows).then(row).forward_fill()
    return (
        bursts.group_by(view=(place % 2 == 0).cum_sum(), maintain_order=True)
        .agg(
            pl.first("session", "geographic", "z", "time"),
            pl.min("left", "top"),
            pl.max("right", "bottom"),
        )
        .drop("view")
    )


def _least_moves(sessions: pl.Series, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A browser fetches only what it lacks, so a pan shows as a strip at the screen's edge.

    Each centre is the one within its limits that is nearest to the centre before it.
    """
    centre = (low + high) / 2
    goes_on = np.append(np.diff(sessions.to_numpy()) == 0, False)
    rows = sessions.is_first_distinct().arg_true().to_numpy()
    while len(rows := rows[goes_on[rows]] + 1):
        centre[rows] = np.clip(centre[rows - 1], low[rows], high[rows])
    return centre
