"""Logs repeat themselves, so each costly step runs once for each distinct value."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import polars as pl

Rows = TypeVar("Rows", pl.Series, pl.DataFrame)


def once_each(values: pl.Series, parse: Callable[[pl.Series], Rows]) -> Rows:
    """`parse(values)`, for a `parse` that treats each value alone."""
    encoded = values.hash().to_arrow().dictionary_encode()
    codes = encoded.indices.to_numpy()
    example = np.empty(len(encoded.dictionary), np.uint32)
    example[codes] = np.arange(len(codes), dtype=np.uint32)
    return parse(values.gather(example)).gather(pl.Series(codes.view(np.uint32)))


def ranks(values: np.ndarray | pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct values, and each value's place among them; hashing beats np.unique.

    >>> ranks(np.array([30, 10, 30]))
    (array([10, 30]), array([1, 0, 1], dtype=uint32))
    """
    encoded = pl.Series(values).to_arrow().dictionary_encode()
    found = encoded.dictionary.to_numpy()
    order = np.argsort(found)
    place = np.empty(len(found), np.uint32)
    place[order] = np.arange(len(found))
    return found[order], place[encoded.indices.to_numpy()]
