"""What every method returns: vectors by id."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from urbankg.errors import InputError
from urbankg.kg.labels import row_numbers

DIVERGED = "Training diverged, and its vectors were discarded. Lower --learning-rate."


@dataclass(frozen=True)
class Vectors:
    """One float32 row of `matrix` for each of `ids`. A row of zeros means that nothing is known."""

    ids: list[str]
    matrix: np.ndarray

    def __post_init__(self) -> None:
        if not np.isfinite(self.matrix).all():
            raise InputError(DIVERGED)

    def of(self, ids: list[str] | pl.Series) -> np.ndarray:
        """The rows of some ids, with zeros for those that have none.

        >>> Vectors(["a", "b"], np.array([[1.0], [2.0]])).of(["b", "c"]).tolist()
        [[2.0], [0.0]]
        """
        rows = positions(ids, self.ids)
        found = np.zeros((len(rows), self.matrix.shape[1]), self.matrix.dtype)
        found[rows >= 0] = self.matrix[rows[rows >= 0]]
        return found


@dataclass(frozen=True)
class TagSpace(Vectors):
    """Vectors of words (Tag or Category ids), and how many objects have each word."""

    counts: np.ndarray


@dataclass(frozen=True)
class Embedding:
    """A method's result. `columns` names the dimensions, where they have a meaning."""

    regions: Vectors
    tags: TagSpace | None = None
    columns: list[str] | None = None
    model: bytes | None = None
    summary: dict[str, Any] = field(default_factory=dict)


def positions(names: list[str] | pl.Series, known: list[str] | pl.Series) -> np.ndarray:
    """`row_numbers` for lists too, in half the memory."""
    found = row_numbers(pl.Series(names, dtype=pl.String), pl.Series(known, dtype=pl.String))
    return found.astype(np.int32)


class TooSmallError(InputError):
    """The graph holds too little for a method to learn from."""

    def __init__(self, found: str, needed: str) -> None:
        super().__init__(found, needed)

    def __str__(self) -> str:
        return (
            "There is too little to learn from: {}, where {} are needed. "
            "Use a larger area, finer regions or more sources."
        ).format(*self.args)
