"""How polygons lie among each other, whatever their classes: nested, adjoining or repeated."""

import numpy as np
import shapely
from scipy import sparse
from scipy.spatial import KDTree

from urbankg.analytics.features.polygons import shape_measures
from urbankg.analytics.features.sampling import points_in
from urbankg.analytics.parcels.outlines import Columns
from urbankg.geometry import points_inside

_NEIGHBOURS = 8
_FAR = 1000
_LIKENESS = ("area", "compactness", "rectangularity", "elongation", "side length")


def layout(shapes: np.ndarray, traits: Columns) -> tuple[Columns, Columns]:
    """Two sets of features: how each polygon nests in and adjoins others, and what those are like.

    The second has their shape measures and `traits`. A pitch, say, lies in a park beside its twin.
    """
    form = shape_measures(shapes)
    own = np.column_stack([*(form[name] for name in _LIKENESS), *traits.values()])
    own = np.vstack([own, np.zeros(own.shape[1])])  # the last row stands for "none"
    names, none = [*_LIKENESS, *traits], len(shapes)
    area = shapely.area(shapes) + 1
    middle = points_in(shapes, 1, most=1)[0]

    outer, inner = points_inside(shapes, middle)
    nested = area[outer] > 1.05 * area[inner]
    outer, inner = outer[nested], inner[nested]
    parent = _best(inner, outer, -area[outer], none)
    child = _best(outer, inner, area[inner], none)
    first, second, shared = _shared_corners(shapes)
    nearest = KDTree(middle).query(middle, _NEIGHBOURS + 1, distance_upper_bound=_FAR)
    metres, near = np.minimum(nearest[0][:, 1:], _FAR), nearest[1][:, 1:]
    unlike = np.abs(own[near, : len(_LIKENESS)] - own[:-1, None, : len(_LIKENESS)]).sum(axis=2)

    columns = {
        "polygons around": np.log1p(np.bincount(inner, minlength=none)),
        "polygons inside": np.log1p(np.bincount(outer, minlength=none)),
        "cover of polygons inside": np.minimum(np.bincount(outer, area[inner], none) / area, 1)
        ** 0.5,
        "part of the polygon around": (area / np.append(area, np.inf)[parent]) ** 0.25,
        "adjoining polygons": np.log1p(np.bincount(first, minlength=none)),
        "shared corners": np.minimum(np.bincount(first, shared, none), 1),
        "likeness of the twin": -np.log(unlike.min(axis=1) + 0.01),
        "likeness of the neighbours": -np.log(unlike.mean(axis=1) + 0.01),
        **{f"distance to polygon {n}": np.log(metres[:, n - 1] + 5) for n in (1, 3, _NEIGHBOURS)},
    }
    weights = (near < none) / (metres + 30)
    others = {
        "polygon around": own[parent],
        "largest polygon inside": own[child],
        "closest adjoining polygon": own[_best(first, second, shared, none)],
        "neighbours": np.einsum("pn,pnc->pc", weights, own[near])
        / (weights.sum(axis=1, keepdims=True) + 1e-9),
    }
    return columns, {
        f"{who}: {name}": column
        for who, values in others.items()
        for name, column in zip(names, values.T, strict=True)
    }


def _best(rows: np.ndarray, others: np.ndarray, merit: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` rows the other with the most merit, or `count` if it has none."""
    order = np.lexsort([-merit, rows])
    found, firsts = np.unique(rows[order], return_index=True)
    best = np.full(count, count)
    best[found] = others[order[firsts]]
    return best


def _shared_corners(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of polygons, both ways round, and the part of the first's corners that both have."""
    points, owner = shapely.get_coordinates(shapes, return_index=True)
    x, y = np.round(points * 2).astype(np.int64).T
    corner = np.unique((x << 32) + y, return_inverse=True)[1]
    has = (sparse.csr_array((np.ones(len(owner)), (owner, corner))) > 0).astype(np.float32)
    both = (has @ has.T).tocoo()
    other = both.row != both.col
    first = both.row[other]
    return first, both.col[other], both.data[other] / has.sum(axis=1)[first]
