"""The session matrices: one row for each session, of its POI types and of its land cover."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.preprocessing import normalize

from urbankg.analytics.interests.covers import Covers
from urbankg.analytics.interests.surroundings import Surroundings
from urbankg.embeddings.vectors import Vectors, positions


@dataclass(frozen=True)
class Matrices:
    """`sessions` has `session`, `visitor` and `domain`. The dicts are by category level."""

    sessions: pl.DataFrame
    targets: sparse.csr_array  # which visits are each session's
    around: dict[int, Surroundings]  # of the visits
    counts: dict[int, sparse.csr_array]
    vectors: dict[int, np.ndarray]  # of each level's words
    covers: np.ndarray  # each session's mean land-cover shares; the paper's matrix B

    @classmethod
    def of(
        cls,
        visits: pl.DataFrame,
        around: dict[int, Surroundings],
        covers: Covers,
        spaces: dict[int, Vectors],
    ) -> Matrices:
        sessions = visits["session", "visitor", "domain"].drop_nulls().unique(maintain_order=True)
        row = positions(visits["session"], sessions["session"])
        (visit,) = np.nonzero(row >= 0)
        cells = np.ones(len(visit), np.float32), (row[visit], visit)
        summing = sparse.csr_array(cells, (sessions.height, visits.height))
        counts = {level: summing @ near.counts for level, near in around.items()}
        seen = summing @ np.isfinite(covers.shares[:, :1]).astype(float)
        means = summing @ np.nan_to_num(covers.shares) / np.maximum(seen, 1)
        vectors = {level: space.of(around[level].words) for level, space in spaces.items()}
        return cls(sessions, summing, around, counts, vectors, means)

    def mean_vectors(self, level: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The paper's A: the mean vector of the attractions around a session's targets."""
        return normalize(self.counts[level][rows], norm="l1") @ self.vectors[level]
