"""Simulated sessions, written as an nginx access log."""

import gzip
import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from urbankg.errors import InputError
from urbankg.ingest.tiles.grid import tile_lonlat
from urbankg.progress import track
from urbankg.simulation.browsing import SCREENS, Browser
from urbankg.simulation.places import RIVERS, Destinations

START = datetime(2024, 5, 1, tzinfo=UTC).timestamp()
SESSIONS_PER_USER = 3
TARGETS = (3, 7)  # in a session, at least and at most
OVERVIEW_ZOOM = 12
MAX_SESSIONS, MAX_DAYS = 300_000, 3650
BATCH_SESSIONS = 1000

_AGENTS = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) Chrome/124.0.0.0 Safari/537.36",
    "Mozilla/5.0 (X11; Linux x86_64; rv:125.0) Gecko/20100101 Firefox/125.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_4 like Mac OS X) Mobile/15E148",
)
_VIEW = ["session", "time", "z", "left", "right", "top", "bottom"]
_TARGET = ["session", "time", "z", "x", "y", "interest"]


@dataclass(frozen=True)
class Simulation:
    """`noise` is the share of targets that have nothing to do with the domain's interests."""

    places: Destinations
    sessions: int = 1200
    days: int = 7
    noise: float = 1 / 3
    seed: int = 0

    def __post_init__(self) -> None:
        sized = 0 < self.sessions <= MAX_SESSIONS and 0 < self.days <= MAX_DAYS
        if not (sized and 0 <= self.noise <= 1):
            raise InputError(
                f"Give 1 to {MAX_SESSIONS} --sessions, 1 to {MAX_DAYS} --days, and a --noise "
                "from 0 to 1."
            )

    def write(self, path: Path) -> pl.DataFrame:
        """Write the log. Returns each true target's `session`, `ip`, `domain`, `time`, `z`,
        `lon`, `lat` and the `interest` behind it, which is null for noise."""
        chance, sessions, targets = random.Random(self.seed), self._timetable(), []
        packed = path.suffix.lower() == ".gz"
        with gzip.open(path, "wb", compresslevel=1) if packed else path.open("wb") as file:
            for batch in track(list(sessions.iter_slices(BATCH_SESSIONS)), "Simulating"):
                views = []
                for number, domain, start in batch["session", "domain", "start"].iter_rows():
                    centre = complex(np.mean(self.places.anywhere[0][:1000]))
                    browser = Browser(chance, centre, OVERVIEW_ZOOM, start, chance.choice(SCREENS))
                    targets += [(number, *found) for found in self._browse(browser, domain)]
                    views += [(number, *view) for view in browser.views]
                lines = _lines(pl.DataFrame(views, _VIEW, orient="row"), batch, chance)
                file.write(lines.write_csv(include_header=False, quote_style="never").encode())
        truth = pl.DataFrame(targets, _TARGET, orient="row", infer_schema_length=None)
        lon, lat = tile_lonlat(truth["x"].to_numpy(), truth["y"].to_numpy(), 0)
        truth = truth.join(sessions, on="session", maintain_order="left")
        time = (pl.col("time") * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))
        return truth.select("session", "ip", "domain", time, "z", "interest", lon=lon, lat=lat)

    def _timetable(self) -> pl.DataFrame:
        """A user's sessions lie hours apart. Addresses are of the range kept for benchmarks."""
        number = np.arange(self.sessions)
        user, turn = np.divmod(number, SESSIONS_PER_USER)
        slot = self.days * 86_400 / SESSIONS_PER_USER
        start = (
            START
            + turn * slot
            + np.random.default_rng(self.seed).uniform(0, slot - 7200, len(user))
        )
        domains = pl.Series(list(self.places.interests))
        rows = pl.DataFrame({"user": user, "start": start, "domain": domains[user % len(domains)]})
        who = pl.col("user")
        return (
            rows.sort("start")
            .with_row_index("session")
            .with_columns(
                pl.col("session").cast(pl.Int64),
                ip=pl.format("198.{}.{}.{}", 18 + who // 65_536, who // 256 % 256, who % 256),
                agent=pl.lit(pl.Series(_AGENTS)).gather(who % len(_AGENTS)),
            )
        )

    def _browse(
        self, browser: Browser, domain: str
    ) -> Iterator[tuple[float, int, float, float, str | None]]:
        chance, last = browser.chance, None
        browser.show()
        for _ in range(chance.randint(*TARGETS)):
            is_noise = chance.random() < self.noise
            word = None if is_noise else chance.choice(self.places.interests[domain])
            spots = self.places.spots[word] if word else chance.choice(self.places.anywhere)
            further = spots[:0]
            if word in RIVERS and word == last:
                tiles_away = np.abs(spots - browser.centre) * 2**browser.zoom
                further = spots[(tiles_away > 3) & (tiles_away < 7)]
            target = complex(chance.choice(further if len(further) else spots))
            if len(further):
                browser.follow(spots, target)
            else:
                browser.go_to(target, chance.choice((16, 17, 17, 18)))
            yield browser.time, browser.zoom, target.real, target.imag, word
            browser.study(target)
            last = word


def _lines(views: pl.DataFrame, sessions: pl.DataFrame, chance: random.Random) -> pl.DataFrame:
    """A browser fetches a tile once in a session, and the page itself first."""
    tiles = (
        views.with_columns(x=pl.int_ranges("left", pl.col("right") + 1))
        .explode("x")
        .with_columns(y=pl.int_ranges("top", pl.col("bottom") + 1))
        .explode("y")
        .unique(["session", "z", "x", "y"], keep="first", maintain_order=True)
    )
    noise = np.random.default_rng(chance.getrandbits(32))
    tiles = tiles.select(
        "session",
        time=pl.col("time") + noise.uniform(0, 0.4, tiles.height),
        path=pl.format("/tiles/{}/{}/{}.png?key=SIMULATED", *"zxy"),
    )
    pages = sessions.select("session", time="start", path=pl.lit("/static/map.js"))
    requests = pl.concat([pages, tiles]).join(sessions, on="session", maintain_order="left")
    requests = requests.sort("time", maintain_order=True)
    seconds = pl.col("time").cast(pl.Int64)
    clock = requests.select(second=seconds.unique()).with_columns(
        clock=pl.from_epoch("second").dt.strftime("%d/%b/%Y:%H:%M:%S +0000")
    )
    requests = requests.with_columns(
        second=seconds, size=noise.integers(900, 40_000, requests.height)
    )
    line = '{} - - [{}] "GET {} HTTP/1.1" 200 {} "https://{}/map" "{}"'
    return requests.join(clock, on="second", maintain_order="left").select(
        pl.format(line, "ip", "clock", "path", "size", "domain", "agent")
    )
