"""Comparing the browsing targets in a graph with those that a simulation planted."""

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching

from urbankg.ingest.logs import people
from urbankg.ingest.tiles.grid import tile_position
from urbankg.kg.graph import Graph


def score_targets(graph: Graph, truth: pd.DataFrame, *, tiles: float = 1) -> dict[str, float]:
    """Precision, recall and F1. Found and true targets of one session pair off one to one, if
    they lie within so many `tiles` of each other at the true target's zoom."""
    true = pl.from_pandas(truth).with_row_index("true")
    hashes = people.visitors(true["ip"], people.visitor_key())
    true = true.with_columns(visitor=people.spelt(hashes))
    sessions = graph.nodes("Session", ["visitor", "started", "ended"])
    found = graph.edges(("Session", "TARGETS", "Tile"), ["lon", "lat"]).with_row_index("found")
    slack = pl.duration(minutes=20)  # cached tiles let a session go on after its last request
    pairs = (
        found.join(sessions, left_on="source", right_on="id")
        .join(true, on="visitor", suffix="_true")
        .filter(pl.col("time").is_between("started", pl.col("ended") + slack))
    )
    here, there = (
        np.array(tile_position(*pairs[f"lon{end}", f"lat{end}", "z"].to_numpy().T))
        for end in ("", "_true")
    )
    near = pairs.filter(np.hypot(*(here - there)) <= tiles)["found", "true"].to_numpy()
    links = sparse.csr_array((np.ones(len(near)), near.T), (found.height, true.height))
    hits = int((maximum_bipartite_matching(links) >= 0).sum())
    return {
        "precision": hits / max(found.height, 1),
        "recall": hits / true.height,
        "f1": 2 * hits / (found.height + true.height),
    }
