"""A matrix of land-cover shares as graph rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from urbankg.kg.frames import matrix_edges


def cover_rows(
    layer: str, owners: pl.Series, covers: Sequence[str], shares: np.ndarray
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Cover nodes, and a HAS_COVER edge for each share above zero; `owners` are the rows' ids."""
    nodes = pl.DataFrame({"id": [f"{layer}/{name}" for name in covers], "name": list(covers)})
    return nodes, matrix_edges(owners, nodes["id"], shares, "share", cells=np.nonzero(shares > 0))
