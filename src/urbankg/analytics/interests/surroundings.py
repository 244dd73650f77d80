"""The POIs and natural features around each visit."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse
from scipy.spatial import KDTree

from urbankg.analytics.interests.visits import places_in_tiles
from urbankg.embeddings.vectors import positions
from urbankg.geometry import on_globe
from urbankg.kg.evidence import CATEGORY_LEVELS

BLUR_TILES, LEAST_BLUR = 0.45, 25  # how exactly a log places a target: in tiles, and in metres
FAINT = 0.05  # an attraction 2.5 blurs away, with nothing nearer, gets half of the attention
WITHIN_SIGHT = 100  # POIs that share a visit; in a town centre the nearest 30 lie within the blur
BATCH_NEIGHBOURS = 1_000_000


@dataclass(frozen=True)
class Surroundings:
    """At one category level: a row for each visit, and a column for each of `words`.

    `counts` are of the k nearest attractions. `attention` splits a visit among the attractions
    near it, by a Gaussian kernel. `on_map` is each word's share of all attractions.
    """

    words: list[str]
    counts: sparse.csr_array
    attention: sparse.csr_array
    on_map: np.ndarray

    def of(self, rows: np.ndarray) -> Surroundings:
        return Surroundings(self.words, self.counts[rows], self.attention[rows], self.on_map)


def surroundings_of(
    visits: pl.DataFrame, attractions: pl.DataFrame, *, neighbours: int, radius: float
) -> dict[int, Surroundings]:
    """By category level. A tile wider than `radius` has the mix of all that it holds."""
    words = {level: attractions[f"word_{level}"].unique().sort() for level in CATEGORY_LEVELS}
    word_of = sparse.hstack(
        [_one_hot(positions(attractions[f"word_{at}"], words[at]), len(words[at])) for at in words],
        format="csr",
    )
    is_large = visits["width"].to_numpy() > radius
    search = _Search(attractions, neighbours, radius)
    batches = visits.filter(~is_large).iter_slices(
        max(BATCH_NEIGHBOURS // max(neighbours, WITHIN_SIGHT), 1)
    )
    parts = [[matrix @ word_of for matrix in search.around(batch)] for batch in batches]
    parts.append(_in_footprints(visits.filter(is_large), attractions, word_of, neighbours))
    order = np.argsort(np.argsort(is_large, kind="stable"))
    counts, attention = (
        sparse.vstack(each, format="csr")[order] for each in zip(*parts, strict=True)
    )
    on_map = attractions["mass"].to_numpy() @ word_of / attractions["mass"].sum()
    found, start = {}, 0
    for level, names in words.items():
        own = slice(start, start := start + len(names))
        found[level] = Surroundings(names.to_list(), counts[:, own], attention[:, own], on_map[own])
    return found


class _Search:
    """POIs and features have a tree each, or a forest's many points would crowd out the POIs."""

    def __init__(self, attractions: pl.DataFrame, neighbours: int, radius: float) -> None:
        self.neighbours, self.radius = neighbours, radius
        self.mass = attractions["mass"].to_numpy()
        self.feature = attractions["feature"].fill_null(-1).to_numpy()
        members = [np.flatnonzero(self.feature < 0), np.flatnonzero(self.feature >= 0)]
        self.trees = [(rows, KDTree(on_globe(attractions[rows]))) for rows in members]

    def around(self, visits: pl.DataFrame) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Counts and attention, with a column for each attraction."""
        points, numbers = on_globe(visits), (max(self.neighbours, WITHIN_SIGHT), self.neighbours)
        distances, found = [], []
        for (rows, tree), number in zip(self.trees, numbers, strict=True):
            ranks = range(1, number + 1)
            apart, place = tree.query(points, ranks, distance_upper_bound=self.radius, workers=-1)
            distances.append(apart)
            found.append(np.append(rows, 0)[place])
        attraction = np.hstack(found)
        blur = np.maximum(BLUR_TILES * visits["width"].to_numpy(), LEAST_BLUR)[:, None]
        closeness = self.mass[attraction] * np.exp(-0.5 * (np.hstack(distances) / blur) ** 2)
        attention = closeness / (closeness.sum(axis=1, keepdims=True) + FAINT)
        distances[1][_repeats(self.feature[found[1]])] = np.inf
        apart = np.hstack(distances)
        nearest = np.argsort(apart, axis=1, kind="stable")[:, : self.neighbours]
        counted = np.isfinite(np.take_along_axis(apart, nearest, axis=1))
        return (
            self._matrix(counted, np.take_along_axis(attraction, nearest, axis=1)),
            self._matrix(attention * (attention > 1e-4), attraction),
        )

    def _matrix(self, values: np.ndarray, attractions: np.ndarray) -> sparse.csr_array:
        kept = values > 0
        starts = np.append(0, kept.sum(axis=1).cumsum())
        cells = values[kept].astype(np.float32), attractions[kept], starts
        return sparse.csr_array(cells, (len(values), len(self.mass)))


def _in_footprints(
    visits: pl.DataFrame, attractions: pl.DataFrame, word_of: sparse.csr_array, neighbours: int
) -> list[sparse.csr_array]:
    """The mix of words in each tile: scaled to at most `neighbours` attractions, and as shares."""
    tiles = visits.unique("tile", maintain_order=True)
    tile, attraction = places_in_tiles(tiles, attractions)
    mass = attractions["mass"].to_numpy()[attraction]
    held = sparse.csr_array(
        (mass, (tile, attraction)), (tiles.height, attractions.height), np.float32
    )
    total = held.sum(axis=1)[:, None] + 1e-9
    shares = sparse.csr_array(held @ word_of / total)
    counts = sparse.csr_array(shares * np.minimum(total, neighbours))
    rows = positions(visits["tile"], tiles["tile"])
    return [counts[rows], shares[rows]]


def _repeats(values: np.ndarray) -> np.ndarray:
    """Marks what has occurred before in its row.

    >>> _repeats(np.array([[7, 3, 7, 3, 1]])).tolist()
    [[False, False, True, True, False]]
    """
    order = np.argsort(values, axis=1, kind="stable")
    again = np.zeros(values.shape, bool)
    is_same = np.diff(np.take_along_axis(values, order, axis=1), axis=1) == 0
    np.put_along_axis(again, order[:, 1:], is_same, axis=1)
    return again


def _one_hot(columns: np.ndarray, width: int) -> sparse.csr_array:
    cells = np.ones(len(columns), np.float32), columns, np.arange(len(columns) + 1)
    return sparse.csr_array(cells, (len(columns), width))
