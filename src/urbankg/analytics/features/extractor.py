"""What surrounds any point: how much of each channel at several scales, and how near it is."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import ndtr

from urbankg.analytics.features.map_objects import FOOTPRINT
from urbankg.analytics.features.nearness import (
    BUILDING_RANKS,
    NEAREST_WITHIN,
    nearest_buildings,
    nearness_of,
)
from urbankg.analytics.features.source import Channel, Surface, WeightedPoints
from urbankg.analytics.features.sources import GROUPS, SOURCES
from urbankg.analytics.features.stored_points import StoredPoints
from urbankg.geometry import Plane
from urbankg.kg.evidence import Evidence
from urbankg.workers import partition, run_all

NEAR_SCALES = (40, 120)  # metres; a thing counts for nothing from twice as far
FAR_SCALES = (360, 1000)
RADIUS = 2 * max(FAR_SCALES)
PARTITION_POINTS = 20_000
_PARTITION_EVIDENCE = 600_000
_LEAST_PARTITIONS = 2  # so that a small city has work for a second core
_FEWEST = 500  # points that are worth a search through all the evidence
# Seen from afar, rarer things only tell a model where it is, and it learns its labels by heart.
_LANDSCAPE = {
    *("buildings", "built-on ground", "large buildings", "POIs", "roads and paths", "tracks"),
    *("residential streets", "service roads", "private roads", "trails", "winding ways"),
    *("streams", "winding streams and lines"),
}


class Feature(NamedTuple):
    channel: Channel
    measure: str

    def __str__(self) -> str:
        return f"{self.channel.name}: {self.measure}"


class FeatureExtractor:
    """Features look no further than `RADIUS`, so partitions give the same answer as one piece.

    `extent` is the outline of the data, in metres. Near it, amounts are scaled up for the part of
    the surroundings that is cut off, which would otherwise look like open land.
    """

    def __init__(
        self,
        evidence: Evidence,
        plane: Plane,
        *,
        groups: Collection[str] = GROUPS,
        channels: list[Channel] | None = None,
        extent: shapely.Geometry | None = None,
    ) -> None:
        self.plane = plane
        edge = shapely.segmentize(shapely.boundary(extent), min(NEAR_SCALES))
        self._edge = KDTree(shapely.get_coordinates(edge))
        self._surfaces: list[Surface] = []
        counted: list[Channel] = []
        sampled: list[Channel] = []
        sparse_values: list[tuple[Iterable[WeightedPoints], np.ndarray]] = []
        for source in SOURCES:
            own = {group.name for group in source.groups}
            wanted = channels and [channel for channel in channels if channel.group in own]
            if not own & {*groups} or wanted == []:
                continue
            values, found = source.read(evidence, plane, own & {*groups}, wanted)
            if not callable(values):
                sparse_values.append((values, len(counted) + np.arange(len(found))))
                counted += found
            elif found:
                self._surfaces.append(values)
                sampled += found
        width = len(counted)
        parts = (part.in_columns(at, width) for values, at in sparse_values for part in values)
        self.points = StoredPoints(parts, width, keep_empty=channels is not None)
        self.counted = [counted[n] for n in self.points.kept]  # the columns of `points`
        self.channels = self.counted + sampled
        self._located = [n for n, channel in enumerate(self.counted) if channel.group != "tags"]
        self._footprint = self.counted.index(FOOTPRINT) if FOOTPRINT in self.counted else None
        self._far = _seen_from_afar(self.counted)
        self.features = [
            Feature(self.channels[n], f"within {scale} m")
            for scales, chosen in (
                (NEAR_SCALES, range(len(self.counted))),
                (FAR_SCALES, self._far),
            )
            for scale in scales
            for n in chosen
        ]
        self.features += [Feature(self.channels[n], "nearness") for n in self._located]
        if self._footprint is not None:
            self.features += [
                Feature(FOOTPRINT, f"{measure} of the nearest {rank}")
                for measure in ("nearness", "size")
                for rank in BUILDING_RANKS
            ]
        self.features += [Feature(channel, "value") for channel in sampled]

    def at(self, points: np.ndarray) -> np.ndarray:
        """One row of `features` for each point, given in the plane's metres."""
        matrix = np.empty((len(points), len(self.features)), np.float32)
        for rows, part in self.in_parts(points):
            matrix[rows] = part
        return matrix

    def in_parts(self, points: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Row numbers and their features, a partition at a time."""
        return self.apply(lambda rows: np.asarray, points)

    def apply[Result](
        self,
        function_for: Callable[[np.ndarray], Callable[[np.ndarray], Result]],
        points: np.ndarray,
    ) -> Iterator[tuple[np.ndarray, Result]]:
        """Row numbers, and what their function makes of their features, on the same worker."""
        parts = self._partition(points)

        def task(rows: np.ndarray) -> tuple[Any, ...]:
            xy = points[rows]
            columns = self._far, self._located, self._footprint
            around = xy, self.points.near(xy, RADIUS), self._to_edge(xy), *columns
            return function_for(rows), around, [surface(xy) for surface in self._surfaces]

        return zip(parts, run_all(_applied, map(task, parts)), strict=True)

    def density(self, points: np.ndarray, scale: float) -> np.ndarray:
        """One column a channel, at a single scale."""
        matrix = np.empty((len(points), len(self.channels)), np.float32)
        parts = self._partition(points)
        tasks = ((points[rows], self.points.near(points[rows], 2 * scale), scale) for rows in parts)
        for rows, part in zip(parts, run_all(_density, tasks), strict=True):
            matrix[rows] = np.hstack([part, *(surface(points[rows]) for surface in self._surfaces)])
        return matrix

    def _to_edge(self, points: np.ndarray) -> np.ndarray:
        return self._edge.query(points, eps=0.2, distance_upper_bound=RADIUS)[0]

    def _partition(self, points: np.ndarray) -> list[np.ndarray]:
        """Few points over a wide area are split too, since nearby evidence takes memory."""
        share = _PARTITION_EVIDENCE / max(self.points.count_among(points), 1)
        size = int(min(share, 1 / _LEAST_PARTITIONS) * len(points)) + 1
        return partition(points, min(PARTITION_POINTS, max(size, _FEWEST)))


def _seen_from_afar(channels: list[Channel]) -> list[int]:
    """Where POIs are all there is, the nearest may be far away, and every kind counts."""
    only_pois = not {"buildings", "roads and paths"} & {channel.name for channel in channels}
    return [
        n
        for n, channel in enumerate(channels)
        if only_pois or channel.name in _LANDSCAPE or channel.group == "landuse"
    ]


def _applied[Result](
    function: Callable[[np.ndarray], Result], around: tuple[Any, ...], sampled: list[np.ndarray]
) -> Result:
    measured = measure(*around)
    return function(np.hstack([measured, *sampled], dtype=np.float32) if sampled else measured)


def measure(
    points: np.ndarray,
    weighted: WeightedPoints,
    to_edge: np.ndarray,
    far: list[int],
    located: list[int],
    footprint: int | None,
) -> np.ndarray:
    """Every feature is 0 where there is nothing, and grows with more, nearer or larger things."""
    blocks = [_density(points, weighted, scale, to_edge) for scale in NEAR_SCALES]
    landscape = WeightedPoints(weighted.xy, weighted.amounts[:, far]).carrying()
    blocks += [_density(points, landscape, scale, to_edge) for scale in FAR_SCALES]
    weighted = weighted.near(points, NEAREST_WITHIN)
    by_channel = weighted.amounts.tocsc()

    def carriers(channel: int) -> tuple[np.ndarray, np.ndarray]:
        entries = slice(*by_channel.indptr[channel : channel + 2])
        return weighted.xy[by_channel.indices[entries]], by_channel.data[entries]

    blocks.append(nearness_of(points, [carriers(channel)[0] for channel in located]).T)
    if footprint is not None:
        blocks.append(nearest_buildings(points, *carriers(footprint)))
    return np.hstack(blocks, dtype=np.float32)


def _density(
    points: np.ndarray, weighted: WeightedPoints, scale: float, to_edge: np.ndarray | float = np.inf
) -> np.ndarray:
    # The kernel is nearly a Gaussian with a variance of scale² / 3, and the edge nearly straight.
    seen = ndtr(to_edge * 3**0.5 / scale).astype(np.float32).reshape(-1, 1)
    return np.log1p(4 / seen * smoothed(points, weighted, scale))


def smoothed(points: np.ndarray, weighted: WeightedPoints, scale: float) -> np.ndarray:
    """Amounts spread to a lattice and read back from it: a bell-shaped kernel in linear time."""
    keys, weights = _lattice_corners(points, scale)
    nodes, column = np.unique(keys, return_inverse=True)
    reading = _by_corner(weights, column, len(nodes))
    weighted = weighted.near(points, 2 * scale)
    keys, weights = _lattice_corners(weighted.xy, scale)
    # The node above a corner comes next in order, which saves half the searches.
    column = np.searchsorted(nodes, keys[:, ::2]).repeat(2, axis=1).clip(max=len(nodes) - 1)
    column[:, 1::2] += nodes[column[:, ::2]] == keys[:, ::2]
    column = column.clip(max=len(nodes) - 1)
    spreading = _by_corner(weights * (nodes[column] == keys), column, len(nodes))
    spreading.eliminate_zeros()
    return reading @ (spreading.T.tocsr() @ weighted.amounts).toarray()


def _lattice_corners(xy: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    cell = np.floor(scaled := xy / scale)
    column, row = cell.astype(np.int64).T
    x, y = (scaled - cell).T.astype(np.float32, order="C")
    keys = ((column << 32) + row)[:, None] + np.array([0, 1, 1 << 32, (1 << 32) + 1])
    return keys, np.column_stack([(1 - x) * (1 - y), (1 - x) * y, x * (1 - y), x * y])


def _by_corner(weights: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    starts = np.arange(0, weights.size + 1, 4)
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), (len(weights), width))
