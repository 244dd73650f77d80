"""A matrix of land-cover shares as graph rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl


def cover_rows(
    layer: str, owners: pl.Series, covers: Sequence[str], shares: np.ndarray
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Cover nodes, and a HAS_COVER edge for each share above zero; `owners` are the rows' ids."""
    nodes = pl.DataFrame({"id": [f"{layer}/{name}" for name in covers], "name": list(covers)})
    row, column = np.nonzero(shares > 0)
    edges = {"source": owners[row], "target": nodes["id"][column], "share": shares[row, column]}
    return nodes, pl.DataFrame(edges)
