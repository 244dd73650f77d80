"""What a source of features is: named channels, and their values at any points."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from urbankg.geometry import Plane
from urbankg.kg.evidence import Evidence


class Channel(NamedTuple):
    """One kind of thing that features measure. Explanations show its `name` to the user."""

    group: str
    name: str


@dataclass(frozen=True)
class WeightedPoints:
    """Sparse evidence: points in metres, each with an amount of some channels. A POI weighs 1."""

    xy: np.ndarray
    amounts: sparse.csr_array  # points by channels

    @classmethod
    def concat(cls, parts: list[WeightedPoints]) -> WeightedPoints:
        filled = [part for part in parts if len(part.xy)] or parts[:1]
        if len(filled) == 1:
            return filled[0]
        amounts = sparse.vstack([part.amounts for part in filled], format="csr")
        return cls(np.vstack([part.xy for part in filled]), amounts)

    def in_columns(self, columns: np.ndarray, count: int) -> WeightedPoints:
        """With each of its channels moved to one of `count` columns."""
        own = self.amounts
        indices = columns.astype(own.indices.dtype)[own.indices]
        entries = own.data.astype(np.float32, copy=False), indices, own.indptr
        return WeightedPoints(self.xy, sparse.csr_array(entries, (len(self.xy), count)))

    def from_west_to_east(self) -> WeightedPoints:
        order = np.argsort(self.xy[:, 0], kind="stable")
        return WeightedPoints(self.xy[order], self.amounts[order])

    def carrying(self) -> WeightedPoints:
        """Those with any amount."""
        rows = np.diff(self.amounts.indptr) > 0
        return WeightedPoints(self.xy[rows], self.amounts[rows])

    def near(self, points: np.ndarray, margin: float) -> WeightedPoints:
        """Those within `margin` of the box around the points."""
        return self._among(slice(0, None), points.min(axis=0) - margin, points.max(axis=0) + margin)

    def between(self, low: np.ndarray, high: np.ndarray) -> WeightedPoints:
        """Those in a box, if they lie from west to east. It reads only that strip of them."""
        x = self.xy[:, 0]
        return self._among(slice(bisect_left(x, low[0]), bisect_right(x, high[0])), low, high)

    def _among(self, strip: slice, low: np.ndarray, high: np.ndarray) -> WeightedPoints:
        x, y = self.xy[strip].T
        inside = (x >= low[0]) & (x <= high[0]) & (y >= low[1]) & (y <= high[1])
        rows = strip.start + np.flatnonzero(inside)
        return WeightedPoints(self.xy[rows], self.amounts[rows])


# Dense evidence: from n points in metres to an array of n by channels. Values are finite, vary by
# about 1, and are 0 where nothing is known.
type Surface = Callable[[np.ndarray], np.ndarray]
# Sparse evidence comes in parts, each of which should cover little ground.
type Values = tuple[Iterable[WeightedPoints] | Surface, list[Channel]]


@dataclass(frozen=True)
class Group:
    """A name for `--features`. A `portable` group goes into model files by default."""

    name: str
    how_to_add: str
    portable: bool = False


@dataclass(frozen=True)
class Source:
    """`read(evidence, plane, groups, channels)` gives the values of some of its groups.

    With `channels` None it chooses them, and those that no point carries are dropped later. A
    stored model passes its own, and gets exactly those, with zeros for any that the graph lacks.
    """

    groups: tuple[Group, ...]
    read: Callable[[Evidence, Plane, Collection[str], list[Channel] | None], Values]
