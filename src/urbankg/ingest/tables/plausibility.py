"""Noticing positions that cannot be meant: at sea, swapped, or far from all the others."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

import numpy as np

from urbankg.geometry import central_longitude, wrap

KM_PER_DEGREE = 111.2
FAR_RATIO = 10
MIN_ROWS = 5  # fewer do not show where a table is
TOWN_POSITIONS = 20  # as many distinct positions in one square degree are a place, however far
SAMPLE = 10_000


def on_land(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """True on land and up to 25 to 50 km off a coast. False in Antarctica, and for NaN."""
    valid = are_degrees(lon, lat)
    height, width = (land := _land()).shape
    rows = ((90 - np.where(valid, lat, 0)) * (height / 180)).astype(np.int32)
    columns = ((np.where(valid, lon, 0) + 540) * (width / 360)).astype(np.int32)
    return land[np.minimum(rows, height - 1), columns % width] & valid


def mostly_on_land(lon: np.ndarray, lat: np.ndarray) -> bool:
    return bool(on_land(sample(lon), sample(lat)).mean() >= 0.5)


def sample(values: np.ndarray) -> np.ndarray:
    return values[:: max(1, len(values) // SAMPLE)]


@dataclass(frozen=True)
class Spread:
    """How far from its median point a table's points lie, which tells the strays among them.

    A far point is `least_km` from there, and ten times as far as 90% of the points. A swapped point
    is ten times as far as half of them, or at sea, and fits if it is turned round.
    """

    centre: tuple[float, float] | None = None
    near_km: float = np.inf
    far_km: float = np.inf

    @classmethod
    def of(cls, lon: np.ndarray, lat: np.ndarray, least_km: float) -> Spread:
        valid = are_degrees(lon, lat)
        if valid.sum() < 3:
            return cls()
        x, y = sample(lon[valid]), sample(lat[valid])
        centre = np.median(wrap(x, central_longitude(x))), np.median(y)
        distance = _km(centre, x, y)
        spread = cls(centre, max(least_km, FAR_RATIO * np.quantile(distance, 0.5, method="lower")))
        if len(x) < MIN_ROWS:
            return spread
        most = np.quantile(distance[~spread.strays(x, y)[0]], 0.9, method="lower")
        return replace(spread, far_km=max(least_km, FAR_RATIO * most))

    def strays(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which points have longitude and latitude swapped, and which others lie far out."""
        swapped = np.zeros(len(lon), bool)
        if self.centre is None:
            return swapped, swapped.copy()
        distance = _km(self.centre, lon, lat)
        odd = np.flatnonzero((distance > self.near_km) | ~on_land(lon, lat))
        turned = _km(self.centre, lat[odd], lon[odd])
        fits = on_land(lat[odd], lon[odd]) & (turned < np.minimum(self.near_km, distance[odd] / 2))
        swapped[odd[fits]] = True
        return swapped, are_degrees(lon, lat) & ~swapped & (distance > self.far_km)


def are_degrees(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    return (np.abs(lon) <= 360) & (np.abs(lat) <= 90)


def towns(batches: Iterable[np.ndarray]) -> np.ndarray:
    """The square degrees with many positions, which like them are `lon + 1j * lat`, but rounded.

    Positions count once each, since a geocoder puts all its failures on one spot.
    """
    found = others = np.empty(0, complex)
    for positions in batches:
        others = np.union1d(others, positions)
        squares, counts = np.unique(others.round(), return_counts=True)
        found = np.union1d(found, squares[counts >= TOWN_POSITIONS])
        others = others[~np.isin(others.round(), found)]
    return found


def _km(centre: tuple[float, float], lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """Rough distances, on a plane that is true at the centre."""
    east = wrap(lon - centre[0]) * np.cos(np.radians(centre[1]))
    return np.hypot(east, lat - centre[1]) * KM_PER_DEGREE


@cache
def _land() -> np.ndarray:
    from PIL import Image

    with (files(__package__) / "data/land.png").open("rb") as file:
        return np.asarray(Image.open(file))
