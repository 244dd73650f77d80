"""Two measures of mixed use: of the ground, and of the floors above it."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from urbankg.analytics.evaluation.scores import entropy
from urbankg.analytics.features.channels import channels_of_tags, theme_channels
from urbankg.kg.evidence import Evidence
from urbankg.kg.labels import row_numbers

# Van den Hoek's mixed-use index (2008) divides floor area into these three.
ACTIVITIES = ("living", "working", "visiting")
_LIVING, _WORKING, _VISITING = np.eye(3)
_NO_USE = np.zeros(3)
_OF_BUILDING = {
    **dict.fromkeys(("houses", "blocks of flats"), _LIVING),
    **dict.fromkeys(("farm buildings", "industrial buildings", "office buildings"), _WORKING),
    **dict.fromkeys(("retail buildings", "public buildings", "schools and colleges"), _VISITING),
    **dict.fromkeys(("hotels", "places of worship", "sports", "stops and stations"), _VISITING),
    **dict.fromkeys(("garages and sheds", "car parks"), _NO_USE),
}
# The square metres of floor that a POI of each theme typically takes.
_OF_POI = {
    **dict.fromkeys(("shops", "restaurants, cafés and bars"), 120 * _VISITING),
    **dict.fromkeys(("health care", "places of worship"), 250 * _VISITING),
    **dict.fromkeys(("hotels", "schools and colleges", "large stores"), 800 * _VISITING),
    **dict.fromkeys(("offices and banks", "works and workshops", "car trades"), 200 * _WORKING),
    "public services": 250 * (_WORKING + _VISITING),
}
_WORKPLACES = ("commercial", "industrial", "military", "transportation", "utility")
_DESTINATIONS = ("cemetery", "civic", "recreation", "religious", "retail")
_SMALLEST_BUILDING = 25  # m²; below it, a building of no stated kind is a shed


def ground_mix(hectares: np.ndarray) -> np.ndarray:
    """The entropy of the classes that are drawn in each region, from 0 to 1.

    >>> ground_mix(np.array([[2.0, 0, 0, 0], [1, 1, 0, 0]])).tolist()
    [0.0, 0.5]
    """
    shares = hectares / np.maximum(hectares.sum(axis=1, keepdims=True), 1e-12)
    return np.minimum(entropy(shares) / np.log(max(hectares.shape[1], 2)), 1)


def floor_mix(
    evidence: Evidence, region_set: str, regions: pl.Series, classes: list[str], best: np.ndarray
) -> dict[str, np.ndarray]:
    """Each activity's share of the floor area, and their entropy; NaN where there is no floor.

    A building of no stated kind follows its region's land use. POIs add to their activity what the
    buildings do not show already, and take that from the homes: a shop under flats.
    """
    of_class = [
        _WORKING if name in _WORKPLACES else _VISITING if name in _DESTINATIONS else _LIVING
        for name in classes
    ]
    # Most buildings on open land are homes, but it holds far fewer than a town does.
    built_on = [
        0.05 if name in ("agricultural", "natural", "recreation") else 1 for name in classes
    ]
    usual = (best * built_on + 1e-9) @ of_class
    usual /= usual.sum(axis=1, keepdims=True)
    floors, listed = np.zeros((2, len(regions), len(ACTIVITIES)))
    has_buildings = np.zeros(len(regions), bool)
    for buildings in _with_use(evidence, "Building", ["area", "levels"], region_set, _OF_BUILDING):
        row, use = row_numbers(buildings["region"], regions), buildings[ACTIVITIES].to_numpy()
        footprint = buildings["area"].fill_null(0).to_numpy()
        use = np.where(np.isnan(use), usual[row] * (footprint >= _SMALLEST_BUILDING)[:, None], use)
        levels = buildings["levels"].clip(1, 100).to_numpy()
        levels = np.where(np.isnan(levels), np.where(use[:, 0] > 0.5, 2, 1), levels)
        np.add.at(floors, row, use * (footprint * levels)[:, None])
        has_buildings[row] = True
    for pois in _with_use(evidence, "POI", [], region_set, _OF_POI):
        pois = pois.drop_nulls()
        np.add.at(listed, row_numbers(pois["region"], regions), pois[ACTIVITIES].to_numpy())
    unseen = np.maximum(listed - floors, 0)
    floors[:, 0] -= np.minimum(unseen.sum(axis=1), floors[:, 0] / 2)
    floors += unseen
    total = floors.sum(axis=1)
    # Without buildings nothing shows the homes, and every shop would make its region all visiting.
    known = (total > 0) & has_buildings
    shares = floors / np.where(known, total, np.nan)[:, None]
    mix = np.where(known, ground_mix(floors), np.nan)
    return {**dict(zip(ACTIVITIES, shares.T, strict=True)), "activity_mix": mix}


def _with_use(
    evidence: Evidence, label: str, columns: list[str], region_set: str, uses: dict[str, np.ndarray]
) -> Iterator[pl.DataFrame]:
    """Partitions of places with their `region`, and activities that are null without a theme."""
    channels = [channel for channel in theme_channels() if channel.name in uses]
    amounts = pl.DataFrame(np.array([uses[c.name] for c in channels]), ACTIVITIES, orient="row")
    for places in evidence.partitions(label, columns):
        tags = evidence.tags(label, ordered=False, of=places)
        if label == "Building":  # its other tags are those of its POI
            tags = tags.filter(pl.col("tag").str.starts_with("building="))
        fed = tags.join(channels_of_tags(tags["tag"], label, channels), on="tag")
        fed = fed.join(amounts.with_row_index("channel"), on="channel")
        found = fed.group_by("id").agg(pl.max(*ACTIVITIES))
        members = evidence.members(label, region_set, of=places)
        placed = members.join(places, on="id", maintain_order="left")
        yield placed.join(found, on="id", how="left", maintain_order="left")
