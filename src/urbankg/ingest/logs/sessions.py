"""Cutting requests into sessions, and telling bulk scrapers from people."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from urbankg.ingest.logs.distinct import ranks
from urbankg.ingest.tiles.keys import column_of, level_of, row_of

GAP_MINUTES = 30
MAX_GAP_MINUTES = 360
MAX_REQUESTS = 10_000
# With the longest gap this is under a day, so a day's sessions lie in it and its neighbours.
MAX_SECONDS = 12 * 3600
RESTLESS_REQUESTS, RESTLESS_PAUSE = 1000, 2
SWEPT_TILES, SWEPT_SHARE = 500, 0.95  # a 4K screen shows 160 tiles


@dataclass(frozen=True)
class Sessions:
    """Distinct requests in the order of session, time and tile, and two summaries of them.

    A row of `bursts` is one second at one zoom level, with its `session` number, its `requests`
    and the box of its tiles. `table` has a row for each session, which says if it is `bulk`.
    """

    tiles: pl.Series
    bursts: pl.DataFrame
    table: pl.DataFrame

    def requests(self, chosen: pl.Expr) -> pl.DataFrame:
        """The requests of some bursts."""
        first = pl.col("requests").cum_sum() - pl.col("requests")
        bursts = self.bursts.with_columns(first=first).filter(chosen)
        sizes = bursts["requests"].to_numpy().astype(np.int64)
        rows = np.repeat(bursts["first"].to_numpy() - (sizes.cumsum() - sizes), sizes)
        about = bursts.select("visitor", "domain", "time", "bulk")
        tiles = self.tiles.gather(rows + np.arange(len(rows)))
        return about[np.repeat(np.arange(bursts.height), sizes)].with_columns(tile=tiles)


def cut_sessions(
    requests: pl.DataFrame, *, gap: float = GAP_MINUTES, max_requests: int = MAX_REQUESTS
) -> Sessions:
    """A session is one visitor in one domain, until a pause of over `gap` minutes.

    Rows may come in any order. One visitor's requests for a tile in one second count once.
    """
    tiles, bursts = _bursts(requests)
    pause = pl.col("time").cast(pl.Int64).diff()
    same_person = (pl.col("visitor") == pl.col("visitor").shift()) & (
        pl.col("domain") == pl.col("domain").shift()
    )
    begins = ~(same_person & (pause <= 60 * gap)).fill_null(False)
    bursts = bursts.with_columns(
        session=begins.cum_sum() - 1, pause=pl.when(~begins).then(pause).otherwise(0)
    )
    table = bursts.group_by("session", maintain_order=True).agg(
        pl.first("visitor", "domain"),
        pl.sum("requests"),
        pl.max("pause"),
        started=pl.first("time"),
        ended=pl.last("time"),
    )
    bulk = (
        (pl.col("requests") > max_requests)
        | (pl.col("ended") - pl.col("started") > MAX_SECONDS)
        | ((pl.col("requests") >= RESTLESS_REQUESTS) & (pl.col("pause") <= RESTLESS_PAUSE))
        | pl.col("session").is_in(_sweeps(bursts).implode())
    )
    table = table.with_columns(bulk=bulk).drop("pause")
    bursts = bursts.with_columns(bulk=table["bulk"].gather(bursts["session"])).drop("pause")
    return Sessions(tiles, bursts, table)


def _bursts(requests: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """Ranks pack a whole request into 64 bits, and plain integers sort far faster than rows."""
    visitors, order = ranks(requests["visitor"])
    # By name, as the codes of categories depend on which thread met them first.
    domains = requests["domain"].unique().sort()
    codes = domains.to_physical().to_numpy()
    by_name = np.zeros(codes.max(initial=0) + 1, np.uint32)
    by_name[codes] = np.arange(len(codes))
    persons, order = ranks(_pair(order, by_name[requests["domain"].to_physical().to_numpy()]))
    moments, order = ranks(_pair(order, requests["time"].to_numpy()))
    keys, tile = ranks(requests["tile"])
    packed = _pair(order, tile)
    del order, tile
    packed.sort()
    tile, moment = _halves(packed[_changes(packed)])
    del packed
    key = pl.col("key")
    parts = pl.DataFrame({"key": keys}).select(
        level=level_of(key).cast(pl.UInt8),
        x=column_of(key).cast(pl.Int32),
        y=row_of(key).cast(pl.Int32),
    )
    level = parts["level"].to_numpy()[tile]
    starts = np.flatnonzero(_changes(moment) | _changes(level))
    ends = np.append(starts, len(tile))[1:]
    time, person = _halves(moments[moment[starts]])
    domain, visitor = _halves(persons[person])
    x, y = parts["x"].to_numpy(), parts["y"].to_numpy()[tile]
    bursts = {
        "visitor": visitors[visitor],
        "domain": domains[domain],
        "time": time,
        "tile": keys[tile[starts]],
        "requests": ends - starts,
        "left": x[tile[starts]],
        "right": x[tile[ends - 1]] + 1,
        "top": np.minimum.reduceat(y, starts),
        "bottom": np.maximum.reduceat(y, starts) + 1,
    }
    return pl.Series("tile", keys[tile]), pl.DataFrame(bursts)


def _sweeps(bursts: pl.DataFrame) -> pl.Series:
    """Sessions that fetch each tile of a large rectangle about once, as downloaders do."""
    box = (pl.max("right") - pl.min("left")).cast(pl.Int64) * (pl.max("bottom") - pl.min("top"))
    levels = bursts.group_by("session", level_of(pl.col("tile"))).agg(pl.sum("requests"), box=box)
    filled = (pl.col("requests") / pl.col("box")).is_between(SWEPT_SHARE, 1)
    return levels.filter(pl.col("box") >= SWEPT_TILES, filled)["session"]


def _pair(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    both = np.empty((len(high), 2), "<u4")
    both[:, 0], both[:, 1] = low, high
    return both.view("<u8").ravel()


def _halves(pairs: np.ndarray) -> np.ndarray:
    """The low and the high halves."""
    return pairs.view("<u4").reshape(-1, 2).T


def _changes(values: np.ndarray) -> np.ndarray:
    changed = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed
