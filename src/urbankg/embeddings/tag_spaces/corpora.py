"""Places as text. A corpus keeps one word for each object and makes its text batch by batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely
from scipy import sparse
from scipy.spatial import KDTree

from urbankg.embeddings.tag_spaces.objects import centre_of, points_of
from urbankg.embeddings.vectors import TooSmallError, positions
from urbankg.geometry import on_globe, unwrap
from urbankg.options import check_positive

WORDS_PER_BATCH = 1_000_000
MIN_OBJECTS = 10
MIN_WORDS = 2
# So many neighbourhoods fix a word's profile; more of a common word would only cost time.
CENTRES_PER_WORD = 1000
CONTEXT_SMOOTHING = 0.75  # word2vec's exponent, which keeps rare contexts from dominating
LONGEST_SENTENCE = 10_000


@dataclass(frozen=True)
class Sentences:
    """The tokens of several sentences, end to end, and the length of each."""

    tokens: np.ndarray
    lengths: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def __getitem__(self, rows: np.ndarray) -> Sentences:
        lengths = self.lengths[rows]
        shifts = self.starts[rows] - (np.cumsum(lengths) - lengths)
        return Sentences(self.tokens[np.arange(lengths.sum()) + shifts.repeat(lengths)], lengths)


class Corpus:
    """`tokens` holds each object's position in `words`; `counts` the objects of each word."""

    def __init__(self, places: pl.DataFrame, *, window: int) -> None:
        check_positive(window=window)
        words = places["word"].unique().sort()
        if places.height < MIN_OBJECTS or len(words) < MIN_WORDS:
            raise TooSmallError(
                f"{places.height} tagged objects of {len(words)} kinds",
                f"{MIN_OBJECTS} objects of {MIN_WORDS} kinds",
            )
        self.window = window
        self.words: list[str] = words.to_list()
        self.tokens = positions(places["word"], words)
        self.counts = np.bincount(self.tokens)

    def sentences(self) -> Iterator[Sentences]:
        """The whole text, in batches."""
        raise NotImplementedError

    def uses_per_object(self) -> float:
        """About how often the text names an object."""
        return 1

    def pairs(self) -> sparse.csr_array:
        """How often each word (columns) stands near each other (rows)."""
        raise NotImplementedError

    def _count(self, words: np.ndarray, contexts: np.ndarray) -> sparse.csr_array:
        size = len(self.words)
        cells, counts = np.unique(words.astype(np.int64) * size + contexts, return_counts=True)
        return sparse.csr_array((counts, np.divmod(cells, size)), (size, size))


class NearestCorpus(Corpus):
    """A sentence is an object and then its nearest neighbours within `radius` metres."""

    def __init__(
        self,
        places: pl.DataFrame,
        *,
        neighbours: int = 30,
        radius: float = 1000,
        window: int = 5,
        workers: int | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(places, window=window)
        check_positive(neighbours=neighbours, radius=radius)
        self.length = min(neighbours + 1, places.height)
        self.radius = radius
        self._workers = workers or -1  # all cores
        # On a sphere distances hold at any extent, as a national corpus needs.
        self._tree = KDTree(on_globe(places), balanced_tree=False, compact_nodes=False)
        self._random = np.random.default_rng(seed)

    def sentences(self) -> Iterator[Sentences]:
        # In the tree's own order, successive searches read the same part of memory.
        for rows in self._sentences(self._tree.indices):
            present = rows >= 0
            yield Sentences(rows[present], present.sum(axis=1))

    def uses_per_object(self) -> float:
        """The mean length of a thousand or so sentences from all over the map."""
        centres = self._tree.indices[:: max(len(self.tokens) // 1000, 1)]
        return sum(int((rows >= 0).sum()) for rows in self._sentences(centres)) / len(centres)

    def pairs(self) -> sparse.csr_array:
        """Each object with all its neighbours; a common word's are estimated from a sample."""
        chance = CENTRES_PER_WORD / self.counts
        sampled = self._random.random(len(self.tokens)) < chance[self.tokens]
        total = sparse.csr_array((len(self.words), len(self.words)))
        for sentences in self._sentences(self._tree.indices[sampled[self._tree.indices]]):
            near = sentences[:, 1:] >= 0
            total += self._count(sentences[:, 0].repeat(near.sum(axis=1)), sentences[:, 1:][near])
        return sparse.csr_array(total / np.minimum(chance, 1)[:, None])

    def _sentences(self, centres: np.ndarray) -> Iterator[np.ndarray]:
        """Rows of tokens, filled up with -1."""
        tokens = np.append(self.tokens, np.int32(-1))
        step = max(WORDS_PER_BATCH // self.length, 1)
        for start in range(0, len(centres), step):
            batch = centres[start : start + step]
            _, found = self._tree.query(
                self._tree.data[batch],
                self.length,
                distance_upper_bound=self.radius,
                workers=self._workers,
            )
            # Among objects on one spot the centre need not come first.
            found = np.where(found == batch[:, None], found[:, :1], found)
            found[:, 0] = batch
            yield tokens[found]


class BlockCorpus(Corpus):
    """Objects in the order of nested road blocks, given as WGS84 polygons, coarsest level first.

    A block's words stand together in random order, next to those of its sibling blocks. A
    sentence ends with the coarsest block, so no window reaches across a main road.
    """

    def __init__(
        self, places: pl.DataFrame, blocks: Sequence[np.ndarray], *, window: int = 5, seed: int = 0
    ) -> None:
        super().__init__(places, window=window)
        centre = centre_of(blocks[0])
        points = shapely.STRtree(points_of(places, centre))
        address = np.full((len(blocks), places.height), -1)
        for level, polygons in enumerate(blocks):
            block, place = points.query(unwrap(polygons, centre), predicate="intersects")
            np.maximum.at(address[level], place, block)
        order = np.lexsort([np.random.default_rng(seed).random(places.height), *address[::-1]])
        order = order[address[0, order] >= 0]
        self._text = self.tokens[order]
        ends = np.diff(address[0, order], prepend=-1) != 0
        ends[::LONGEST_SENTENCE] = True
        self._line = np.cumsum(ends)

    def sentences(self) -> Iterator[Sentences]:
        for start in range(0, len(self._text), WORDS_PER_BATCH):
            batch = slice(start, start + WORDS_PER_BATCH)
            yield Sentences(self._text[batch], np.unique_counts(self._line[batch]).counts)

    def pairs(self) -> sparse.csr_array:
        """Each word with those in its window."""
        total = sparse.csr_array((len(self.words), len(self.words)))
        for gap in range(1, self.window + 1):
            together = self._line[gap:] == self._line[:-gap]
            total += self._count(self._text[gap:][together], self._text[:-gap][together])
        return sparse.csr_array(total + total.T)
