"""Browsing targets: the leaves of a session's mixture tree at which its zoom peaks."""

import polars as pl

from urbankg.ingest.logs.mixtures import leaves
from urbankg.ingest.logs.views import views_of
from urbankg.ingest.tiles.keys import Grid, lonlat, tile_key

LEAF_TILES = 0.7  # how far a leaf's views may lie from their mean, at its finest zoom
STOP_SECONDS, STOP_FACTOR = 5, 2.5  # a stop is this long, and this many of the user's quick looks

_col = pl.col


def find_targets(bursts: pl.DataFrame) -> pl.DataFrame:
    """`session`, `tile`, `lon`, `lat` and `weight`: the target's share of the session's looks."""
    views = _at_peaks(views_of(bursts))
    reach = LEAF_TILES * 0.5 ** views["z"].to_numpy()
    groups = 2 * views["session"].to_numpy().astype(int) + views["geographic"].to_numpy()
    leaf = leaves(views["x", "y"].to_numpy(), groups, reach)
    # A view counts by its time, and by how closely it looks.
    weight = _col("look") * 4.0 ** _col("z")
    found = (
        views.with_columns(leaf=leaf, weight=weight)
        .with_columns(_col("x", "y") * _col("weight"))
        .group_by("leaf", maintain_order=True)
        .agg(pl.first("session", "geographic"), pl.max("z"), pl.sum("x", "y", "weight", "look"))
        .with_columns(_col("x", "y") / _col("weight") * 2.0 ** _col("z"))
    )
    lon, lat = lonlat(found)
    numbers = _col("z"), _col("x").floor().cast(pl.Int64), _col("y").floor().cast(pl.Int64)
    geographic, mercator = (tile_key(*numbers, None, on) for on in (Grid.GEOGRAPHIC, None))
    return found.select(
        "session",
        tile=pl.when("geographic").then(geographic).otherwise(mercator),
        lon=lon,
        lat=lat,
        weight=_col("look") / _col("look").sum().over("session"),
    ).drop_nulls("tile")


def _at_peaks(views: pl.DataFrame) -> pl.DataFrame:
    """The views at which the user stopped, and from which they did not look closer."""

    def is_near(step: int) -> pl.Expr:
        """Whether that neighbour in time shows some of the same ground."""
        other = {name: _col(name).shift(step) for name in views.columns}
        across, down = ((_col(axis) - other[axis]).abs() for axis in "xy")
        return (
            (_col("session") == other["session"])
            & (across <= pl.max_horizontal("width", other["width"]))
            & (down <= pl.max_horizontal("height", other["height"]))
        ).fill_null(False)

    quick = _col("look").quantile(0.35).over("session").fill_null(0)
    stop = pl.max_horizontal(STOP_SECONDS, STOP_FACTOR * quick)
    z = _col("z")
    views = views.with_columns(
        run=(~(is_near(1) & (z == z.shift()))).cum_sum(),
        zooms_in=is_near(-1) & (z.shift(-1) > z),
        zoomed_out=is_near(1) & (z.shift() > z),
        stop=stop,
    )
    is_last = _col("look").is_null()
    # Zooming out through cached tiles leaves no trace, so a long look after it may be a new peak.
    on_the_way = _col("zooms_in").last().over("run")
    leaving = _col("zoomed_out").first().over("run")
    stopped = (_col("look") >= _col("stop")).fill_null(False)
    look = _col("look").fill_null(_col("stop"))
    longest = look == look.max().over("run")
    usual = z.filter(~_col("on_the_way") & ~_col("leaving")).median().over("session")
    is_close = z >= usual - 1
    peaks = views.with_columns(on_the_way=on_the_way, leaving=leaving).filter(
        pl.when(_col("on_the_way") | _col("leaving"))
        .then(stopped & is_close & ~_col("zooms_in"))
        .otherwise(stopped | longest | is_last)
    )
    return peaks.with_columns(look.clip(1))
