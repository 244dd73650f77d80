"""Topics as nodes and edges of the graph."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from urbankg.analytics.topics.methods import Topics, wesim
from urbankg.kg.frames import matrix_edges
from urbankg.kg.graph import EdgeName, Graph

WORDS_IN_NAME = 3


def topic_rows(
    graph: Graph,
    topics: Topics,
    words: Sequence[str],
    *,
    prefix: str,
    vectors: np.ndarray | None = None,
) -> tuple[pl.DataFrame, dict[EdgeName, pl.DataFrame]]:
    """Topic nodes, in the topics' order with ids `<prefix><rank>`, and their ABOUT edges.

    `words` are the Tag or Category ids of the count matrix's columns. Ranks count from 1.
    """
    leading = topics.top_words()
    ranks = np.arange(1, len(leading) + 1)
    ids = [f"{prefix}{rank}" for rank in ranks]
    cells = np.arange(len(ids)).repeat(leading.shape[1]), leading.ravel()
    about = matrix_edges(ids, words, topics.words, "weight", cells=cells)
    about = about.with_columns(visited=topics.visited[leading.ravel()])
    names = word_names(graph)
    about = about.join(names, left_on="target", right_on="id", maintain_order="left")
    title = pl.col("name").unique(maintain_order=True).head(WORDS_IN_NAME).str.join(", ")
    titles = about.group_by(id="source").agg(title)
    nodes = pl.DataFrame({"id": ids, "rank": ranks, "weight": topics.weights}).with_columns(
        method=pl.lit(topics.method),
        coherence=pl.lit(None) if vectors is None else pl.Series(wesim(topics, vectors)),
    )
    edges = {
        ("Topic", "ABOUT", label): about.filter(pl.col("label") == label).drop("name", "label")
        for label in ("Tag", "Category")
    }
    return nodes.join(titles, on="id", how="left", maintain_order="left"), edges


def word_names(graph: Graph) -> pl.DataFrame:
    """`id`, readable `name` and node `label` of every Tag and Category."""
    name = pl.col("name")
    # A provider may have an "Other" in every branch; the key has the whole path.
    names = {"Tag": name, "Category": pl.when(name.is_unique()).then(name).otherwise("key")}
    return pl.concat(
        graph.nodes(label, ["key", "name"]).select(
            "id", name=pl.coalesce(readable, "id"), label=pl.lit(label)
        )
        for label, readable in names.items()
    )
