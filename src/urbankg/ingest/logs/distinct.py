"""Logs repeat themselves, so each costly step runs once for each distinct value."""

from collections.abc import Callable

import numpy as np
import polars as pl


def once_each[Rows: (pl.Series, pl.DataFrame)](
    values: pl.Series, parse: Callable[[pl.Series], Rows]
) -> Rows:
    """The same as `parse(values)`, but each distinct value is parsed only once."""
    found, codes = _encoded(values.hash())
    example = np.empty(len(found), np.uint32)
    example[codes] = np.arange(len(codes), dtype=np.uint32)
    return parse(values.gather(example)).gather(pl.Series(codes))


def ranks(values: np.ndarray | pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct values, and each value's place among them; hashing beats np.unique.

    >>> ranks(np.array([30, 10, 30]))
    (array([10, 30]), array([1, 0, 1], dtype=uint32))
    """
    found, codes = _encoded(pl.Series(values))
    order = np.argsort(found)
    place = np.empty(len(found), np.uint32)
    place[order] = np.arange(len(found))
    return found[order], place[codes]


def _encoded(numbers: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The distinct numbers, and which of them each one is. Arrow's `to_numpy` would load pandas."""
    encoded = numbers.to_arrow().dictionary_encode()
    return np.from_dlpack(encoded.dictionary), np.from_dlpack(encoded.indices).view(np.uint32)
