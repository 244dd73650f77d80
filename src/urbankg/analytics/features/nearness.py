"""How near the nearest thing of each kind is: 0 from `NEAREST_WITHIN` on, and more when closer."""

import numpy as np
from scipy.spatial import KDTree

from urbankg.analytics.features.map_objects import LINE_SPACING

NEAREST_WITHIN = 1000  # metres
BUILDING_RANKS = (1, 2, 4, 12)
_SQUARE = 350  # metres
_CANDIDATES = 7
_NOWHERE = (1e9, 1e9)


def nearness_of(points: np.ndarray, kinds: list[np.ndarray]) -> np.ndarray:
    """A row for each kind.

    Most kinds are rare, so the few things nearest to the middle of a square hold the answer for all
    its points. The tree is asked about a point only if one further thing could be nearer still.
    """
    cells = (points // _SQUARE).astype(np.int64)
    order = np.argsort(keys := cells @ [1 << 32, 1], kind="stable")
    _, first, count = np.unique(keys[order], return_index=True, return_counts=True)
    points, middles = points[order], (cells[order[first]] + 0.5) * _SQUARE
    x, y = (points - middles.repeat(count, axis=0)).T.astype(np.float32, order="C")
    from_middle, nearness = np.hypot(x, y), np.zeros((len(kinds), len(points)), np.float32)
    reach = NEAREST_WITHIN + 0.71 * _SQUARE
    for row, xy in zip(nearness, kinds, strict=True):
        if not len(xy):
            continue
        tree = _tree(xy)
        gap, found = tree.query(middles, _CANDIDATES + 1, distance_upper_bound=reach)
        offsets = (np.vstack([xy, _NOWHERE])[found[:, :-1].T] - middles).astype(np.float32)
        squares = np.full(len(points), NEAREST_WITHIN**2, np.float32)
        for east, north in offsets.mT:
            own = (east.repeat(count) - x) ** 2 + (north.repeat(count) - y) ** 2
            np.minimum(squares, own, out=squares)
        metres = np.sqrt(squares)
        unsure = np.flatnonzero(metres + from_middle > gap[:, -1].repeat(count))
        metres[unsure] = tree.query(points[unsure], distance_upper_bound=NEAREST_WITHIN)[0]
        row[order] = _nearness(metres)
    return nearness


def nearest_buildings(points: np.ndarray, xy: np.ndarray, footprints: np.ndarray) -> np.ndarray:
    """Distances are to the edge of a disc of the building's area, and sizes are running means."""
    distance, building = _tree(xy).query(
        points, max(BUILDING_RANKS), distance_upper_bound=NEAREST_WITHIN
    )
    area = np.concatenate([footprints * LINE_SPACING**2, [0]], dtype=float)[building]
    gap = distance - np.sqrt(area / np.pi)
    order = np.lexsort([area, gap])
    gap, area = (np.take_along_axis(values, order, axis=1) for values in (gap, area))
    ranks = np.array(BUILDING_RANKS)
    sizes = np.log1p(area / 20).cumsum(axis=1)[:, ranks - 1] / ranks
    return np.hstack([_nearness(gap[:, ranks - 1]), sizes])


def _tree(xy: np.ndarray) -> KDTree:
    return KDTree(xy, leafsize=32, balanced_tree=False, compact_nodes=False)


def _nearness(metres: np.ndarray) -> np.ndarray:
    return np.log((NEAREST_WITHIN + 10) / (np.clip(metres, 0, NEAREST_WITHIN) + 10))
