"""POIs, buildings, roads, lines and parcels as weighted points.

A POI or a building is one point. Lines and large areas are spread over many.
"""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl
import shapely
from scipy import sparse

from urbankg.analytics.features.channels import (
    GROUP_OF_LABEL,
    channels_of_tags,
    frequent_tags,
    theme_channels,
)
from urbankg.analytics.features.sampling import points_along, points_in
from urbankg.analytics.features.source import Channel, Group, Source, WeightedPoints
from urbankg.geometry import Plane, shapes_of
from urbankg.kg.evidence import Evidence
from urbankg.workers import on_threads

LINE_SPACING = 25  # metres; this much line, or a square of this side, weighs as much as one POI
_BATCH = 25_000
_POINTS_AN_AREA = 1000

_area, _count = pl.col("area"), pl.lit(1.0)
_SIZES = {
    "tiny buildings": (0, 40),
    "small buildings": (40, 120),
    "house-sized buildings": (120, 300),
    "mid-sized buildings": (300, 800),
    "large buildings": (800, 2500),
    "very large buildings": (2500, np.inf),
}
FOOTPRINT = Channel("buildings", "built-on ground")
# What a point carries apart from its object's tags, by the object's label.
_FORMS: dict[str, dict[Channel, pl.Expr]] = {
    "Building": {
        FOOTPRINT: _area / LINE_SPACING**2,
        Channel("buildings", "buildings"): _count,
        **{
            Channel("buildings", name): _area.is_between(*limits, closed="left")
            for name, limits in _SIZES.items()
        },
        Channel("buildings", "tall buildings"): pl.col("levels") >= 4,
        Channel("buildings", "buildings with an address"): pl.col("address").is_not_null(),
        Channel("buildings", "named buildings"): pl.col("name").is_not_null(),
    },
    "POI": {
        Channel("pois", "POIs"): _count,
        Channel("pois", "named POIs"): pl.col("name").is_not_null(),
    },
    "Road": {
        Channel("roads", "roads and paths"): _count,
        Channel("roads", "named roads"): pl.col("name").is_not_null(),
        Channel("roads", "winding ways"): pl.col("bends"),
        Channel("roads", "short ways"): pl.col("length") < 80,
    },
    "Line": {Channel("lines", "winding streams and lines"): pl.col("bends")},
}
_COLUMNS = {
    "POI": ("name", "area", "geometry"),
    "Feature": ("area", "geometry"),
    "Building": ("name", "area", "levels", "address"),
    "Road": ("name", "length", "geometry"),
    "Line": ("geometry",),
    "Parcel": ("area", "geometry"),
}


def read(
    evidence: Evidence,
    plane: Plane,
    groups: Collection[str],
    channels: list[Channel] | None,
) -> tuple[Iterator[WeightedPoints], list[Channel]]:
    labels = [label for label, group in GROUP_OF_LABEL.items() if group in groups]
    chosen = channels or _choose_channels(evidence, labels, groups)
    parts = (
        part
        for label in labels
        for objects in evidence.partitions(label, _COLUMNS[label])
        for part in _points_of(objects, evidence, plane, label, chosen)
    )
    return parts, chosen


SOURCE = Source(
    (
        Group("pois", "POIs (`urbankg ingest pois` or `ingest osm`)", portable=True),
        Group("buildings", "buildings (`urbankg ingest buildings` or `ingest osm`)", portable=True),
        Group("roads", "roads (`urbankg ingest osm`)", portable=True),
        Group("lines", "railways, rivers or fences (`urbankg ingest osm`)", portable=True),
        Group("tags", "POIs or buildings"),
        Group("landuse", "OSM's land use beside labels of your own"),
    ),
    read,
)


def common_channels() -> list[Channel]:
    """Those that mean the same in every city."""
    return [channel for forms in _FORMS.values() for channel in forms] + theme_channels()


def _choose_channels(
    evidence: Evidence, labels: list[str], groups: Collection[str]
) -> list[Channel]:
    channels = [channel for channel in common_channels() if channel.group in groups]
    for group, tagged in (("tags", ("POI", "Feature", "Building")), ("landuse", ("Parcel",))):
        if group in groups and (counted := [label for label in tagged if label in labels]):
            tags = (
                evidence.tags(label, ordered=False, of=objects)
                for label in counted
                for objects in evidence.partitions(label, ())
            )
            channels += frequent_tags(tags, group)
    return channels


def _points_of(
    objects: pl.DataFrame, evidence: Evidence, plane: Plane, label: str, channels: list[Channel]
) -> list[WeightedPoints]:
    tags = evidence.tags(label, ordered=False, of=objects)
    fed = tags.join(channels_of_tags(tags["tag"], label, channels), on="tag")
    fed = fed.join(objects.select("id").with_row_index("row"), on="id").select("row", "channel")
    by_tags = _matrix(fed.unique().with_columns(amount=1.0), objects.height, len(channels))
    del tags, fed
    forms = {
        str(channels.index(channel)): amount.cast(pl.Float32)
        for channel, amount in _FORMS.get(label, {}).items()
        if channel in channels
    }

    def points_from(start: int) -> WeightedPoints:
        batch = objects.slice(start, _BATCH)
        if label in ("Road", "Line"):
            lines = plane.to_metres(shapes_of(batch))
            batch = batch.with_columns(bends=_bends(lines))
            xy, owner, length = points_along(lines, LINE_SPACING)
            weight = length / LINE_SPACING
        else:
            xy, owner, weight = _spread(batch, plane)
        amounts = by_tags[start : start + batch.height]
        if forms:
            wide = batch.with_row_index("row").select("row", **forms)
            long = wide.unpivot(index="row", variable_name="channel", value_name="amount")
            amounts = amounts + _matrix(long, batch.height, len(channels))
        amounts = amounts[owner]
        amounts.data *= np.repeat(weight, np.diff(amounts.indptr)).astype(np.float32)
        return WeightedPoints(xy, amounts).carrying()

    return on_threads(points_from, range(0, objects.height, _BATCH))


def _spread(objects: pl.DataFrame, plane: Plane) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions, owners and weights. An area weighs by its size, and at least as one POI."""
    size = objects["area"].fill_null(0).to_numpy() / LINE_SPACING**2
    is_large = (size > 2) & ("geometry" in objects.columns)
    small, large = np.flatnonzero(~is_large), np.flatnonzero(is_large)
    if not len(large):
        return plane.xy(objects), small, np.ones(len(small))
    shapes = plane.to_metres(shapes_of(objects[large]))
    xy, owner = points_in(shapes, LINE_SPACING, most=_POINTS_AN_AREA)
    weight = (size[large] / np.bincount(owner))[owner]
    return (
        np.vstack([plane.xy(objects[small]), xy]),
        np.concatenate([small, large[owner]]),
        np.concatenate([np.ones(len(small)), weight]),
    )


def _bends(lines: np.ndarray) -> np.ndarray:
    """Radians turned in 100 m. Without heights, winding ways and streams are the sign of slopes."""
    points, line = shapely.get_coordinates(lines, return_index=True)
    heading = np.arctan2(*np.diff(points, axis=0).T)
    turn = np.abs((np.diff(heading) + np.pi) % (2 * np.pi) - np.pi) * (line[2:] == line[:-2])
    turned = np.bincount(line[2:], turn, minlength=len(lines))
    return 100 * turned / np.maximum(shapely.length(lines), 100)


def _matrix(entries: pl.DataFrame, rows: int, columns: int) -> sparse.csr_array:
    entries = entries.filter(pl.col("amount") > 0).cast({"row": pl.Int32, "channel": pl.Int32})
    where = entries["row"].to_numpy(), entries["channel"].to_numpy()
    amounts = entries["amount"].to_numpy().astype(np.float32)
    return sparse.csr_array((amounts, where), shape=(rows, columns))
