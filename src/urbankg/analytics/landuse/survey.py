"""The places whose labels would improve the map most."""

from functools import partial

import numpy as np
import polars as pl
import shapely
from scipy.spatial.distance import cdist

from urbankg.analytics.features.sampling import points_in
from urbankg.analytics.landuse.points import PointModel
from urbankg.analytics.landuse.spots.corrections import influence
from urbankg.analytics.landuse.spots.sampling import sample
from urbankg.errors import InputError
from urbankg.geometry import wrap
from urbankg.kg.graph import Graph
from urbankg.kg.views.names import names_at

MAX_COUNT = 1000
_SPOTS = 4000
_FINEST_SPACING = 25  # metres
_SATURATION = 2  # corrections' worth of influence that settles half of a spot's doubt
_SPREAD = 0.3  # of the distance at which the places would stand in a regular grid


def choose_places(graph: Graph, count: int, region_set: str | None = None) -> pl.DataFrame:
    """Each next place is the one that speaks for the most ground that is still in doubt."""
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"The count is {count}. Give a number from 1 to {MAX_COUNT:,}.")
    model = PointModel.read(graph, region_set)
    xy, hectares = unlabelled_spots(model)
    chances = model.probabilities(xy).astype(np.float32)
    doubt = 1 - (chances**2).sum(axis=1)
    # A label teaches nothing where the model is sure of it already.
    teaching = influence(chances, xy, chances, xy) * doubt
    apart = _SPREAD * (1e4 * hectares * len(xy) / count) ** 0.5
    heard, is_free = np.full(len(xy), _SATURATION, np.float32), np.ones(len(xy), bool)
    chosen: list[int] = []
    while is_free.any() and len(chosen) < count:
        best = int(np.argmax(np.where(is_free, doubt / heard**2 @ teaching, -1)))
        chosen.append(best)
        heard += teaching[:, best]
        is_free &= cdist(xy, xy[[best]])[:, 0] > apart
    alike = hectares * (influence(chances, xy, chances[chosen], xy[chosen]) > 0.2).sum(axis=0)
    lon, lat = model.plane.lonlat(*xy[chosen].T)
    places = pl.DataFrame({"lon": wrap(lon).round(6), "lat": lat.round(6)})
    return places.select(
        rank=pl.int_range(1, pl.len() + 1),
        name=names_at(graph, places)["name"],
        lon="lon",
        lat="lat",
        predicted=pl.Series(model.classes)[chances[chosen].argmax(axis=1)],
        reason=pl.Series(map(partial(_reason, model.classes), chances[chosen], alike, strict=True)),
    ).with_columns(pl.lit("").alias("class"))


def unlabelled_spots(model: PointModel) -> tuple[np.ndarray, float]:
    """An even sample of the predicted land, and the hectares that each spot stands for."""
    area = model.area
    size = area.regions["area"].to_numpy()
    unlabelled = np.maximum(area.mapped - area.coverage, 0)
    spacing = max((size @ unlabelled / _SPOTS) ** 0.5, _FINEST_SPACING)
    outlines = area.plane.to_metres(area.shapes[unlabelled > 0.01])
    xy, region = points_in(outlines, spacing, most=4 * _SPOTS)
    # Every region gets a spot, however small it is, so those of small ones are thinned.
    odds = size[unlabelled > 0.01][region] / spacing**2
    usable = np.random.default_rng(area.seed).random(len(xy)) < odds
    usable &= shapely.contains_xy(area.land, *xy.T)
    if labels := area.known_labels:
        usable &= labels.parcel_at(xy, area.plane) < 0
    if not usable.any():
        raise InputError("All of the land has a label already, so there is nothing to survey.")
    xy = xy[sample(usable, _SPOTS, area.seed)]
    return xy, float(size @ unlabelled / 1e4 / len(xy))


def _reason(classes: list[str], chances: np.ndarray, hectares: float) -> str:
    choices = " or ".join(f"{classes[n]} ({chances[n]:.0%})" for n in np.argsort(-chances)[:2])
    return f"May be {choices}; about {float(f'{hectares:.2g}'):,g} ha of the map look like it."
