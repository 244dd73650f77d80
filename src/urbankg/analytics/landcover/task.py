"""What both land-cover models are given: examples to learn from, and rows to ask about."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Task:
    """`fit` takes some examples, their classes and their folds, and returns a classifier.

    Each example belongs to a region (`homes`), and is held out with that region's fold.
    `questions` yields, once, rows of features and the region that each row speaks for.
    """

    fit: Callable[[np.ndarray, np.ndarray, np.ndarray], Any]
    examples: np.ndarray
    classes: np.ndarray
    homes: np.ndarray
    questions: Iterable[tuple[np.ndarray, np.ndarray]]
    summary: dict[str, Any] = field(default_factory=dict)


def some_of_each(classes: np.ndarray, most: int, seed: int) -> np.ndarray:
    """The numbers of up to `most` rows, which thin out the commonest classes first.

    >>> classes = np.array([0] * 50 + [1] * 2)
    >>> np.bincount(classes[some_of_each(classes, 10, seed=0)]).tolist()
    [8, 2]
    """
    order = np.lexsort([np.random.default_rng(seed).random(len(classes)), classes])
    turn = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return np.sort(order[np.argsort(turn, kind="stable")[:most]])
