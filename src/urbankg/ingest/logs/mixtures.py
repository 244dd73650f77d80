"""Hierarchical Gaussian mixtures, fitted to all sessions at once."""

import numpy as np

EM_STEPS = 5


def leaves(points: np.ndarray, groups: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Split each group of points by a mixture of two Gaussians, and so on with the parts.

    A part is a leaf once no point is further from its mean than the least `reach` in it.
    Returns each point's leaf number.

    >>> points = np.array([[0, 0], [0.2, 0], [5, 5], [9, 0], [0, 0]])
    >>> leaves(points, np.array([0, 0, 0, 0, 1]), np.ones(5)).tolist()
    [1, 1, 3, 2, 0]
    """
    leaf = np.empty(len(points), np.int64)
    rows, found = np.argsort(groups, kind="stable"), 0
    node = np.unique(groups[rows], return_inverse=True)[1]
    while len(rows):
        starts = np.flatnonzero(np.diff(node, prepend=-1))
        sizes = np.diff(starts, append=len(node))
        least = np.minimum.reduceat(reach[rows], starts)
        # In units of the reach, and around the mean.
        offset = points[rows] - (np.add.reduceat(points[rows], starts) / sizes[:, None])[node]
        offset /= least[node, None]
        wide = np.maximum.reduceat(_squares(offset), starts) > 1
        done = ~wide[node]
        leaf[rows[done]] = found + np.cumsum(~wide)[node[done]] - 1
        found += int((~wide).sum())
        rows, node = rows[~done], np.cumsum(wide)[node[~done]] - 1
        if len(rows):
            node = 2 * node + _halve(offset[~done], node)
            order = np.argsort(node, kind="stable")
            rows, node = rows[order], node[order]
    return leaf


def _halve(offset: np.ndarray, node: np.ndarray) -> np.ndarray:
    """For each point, which of its node's two spherical Gaussians more likely holds it."""
    starts = np.flatnonzero(np.diff(node, prepend=-1))

    def furthest(squares: np.ndarray) -> np.ndarray:
        is_most = squares == np.maximum.reduceat(squares, starts)[node]
        return offset[np.maximum.reduceat(np.arange(len(node)) * is_most, starts)][node]

    one = _squares(offset - furthest(_squares(offset)))
    first_guess = _squares(offset - furthest(one)) < one
    belief = first_guess.astype(float)
    for _ in range(EM_STEPS):
        fits = []
        for share in (belief, 1 - belief):
            mass = np.add.reduceat(share, starts) + 1e-9
            mean = np.add.reduceat(offset * share[:, None], starts) / mass[:, None]
            squares = _squares(offset - mean[node])
            variance = np.add.reduceat(squares * share, starts) / (2 * mass) + 0.1
            fits.append(np.log(mass / variance)[node] - squares / (2 * variance[node]))
        belief = (1 + np.tanh((fits[0] - fits[1]) / 2)) / 2
    side = belief > 0.5
    # One Gaussian may swallow the other; the node is too wide all the same.
    is_split = np.logical_or.reduceat(side, starts) & ~np.logical_and.reduceat(side, starts)
    return np.where(is_split[node], side, first_guess)


def _squares(offset: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", offset, offset)
