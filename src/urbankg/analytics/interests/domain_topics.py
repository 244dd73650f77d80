"""Each domain's W2V-SVD topics, with LDA's beside them."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from urbankg.analytics.interests.matrices import Matrices
from urbankg.analytics.topics import Topics, lda_topics, svd_topics, wesim
from urbankg.analytics.topics.rows import topic_rows
from urbankg.embeddings.tag_spaces.objects import STREET_FURNITURE
from urbankg.kg.graph import EdgeName, Graph
from urbankg.progress import track

LEAST_SESSIONS = 10
MAX_DOMAINS = 20
LDA_SESSIONS = 500
TOP_TS = range(2, 11)


@dataclass(frozen=True)
class DomainTopics:
    """Graph rows, with the `domain` of each Topic, and the mean WESim by `top_t`."""

    nodes: pl.DataFrame
    about: dict[EdgeName, pl.DataFrame]
    coherence: pl.DataFrame

    def table(self) -> pl.DataFrame:
        """A row for each leading type of each topic; `visited` is false if nobody was near one."""
        about = pl.concat(self.about.values()).select(
            id="source", type="target", score="weight", visited="visited"
        )
        topics = self.nodes.select("id", "domain", "method", "weight", "coherence", topic="rank")
        rows = topics.join(about, on="id").sort(
            "domain", "method", "topic", -pl.col("score"), "type"
        )
        return rows.select(
            "domain", "method", "topic", pl.exclude("id", "domain", "method", "topic")
        )


def domain_topics(
    graph: Graph, matrices: Matrices, layer: str, *, level: int, number: int, seed: int
) -> DomainTopics | None:
    """For the largest domains that have enough sessions; None if there is none."""
    words = matrices.around[level].words
    is_kept = ~np.isin(words, STREET_FURNITURE)
    vectors = matrices.vectors[level] * is_kept[:, None]
    counts = matrices.counts[level] @ sparse.diags_array(is_kept, dtype=np.float32)
    sessions = matrices.sessions.with_row_index("row")
    sessions = sessions.filter(counts @ vectors.any(axis=1) > 0)
    domains = sessions.group_by("domain").agg("row", size=pl.len())
    domains = domains.filter(pl.col("size") >= LEAST_SESSIONS).sort(
        -pl.col("size").cast(int), "domain"
    )
    nodes, edges, coherence = [], [], []
    for domain, rows, _ in track(domains.head(MAX_DOMAINS).rows(), "Finding topics"):
        for topics in _both_methods(counts[np.array(rows)], vectors, number, seed):
            prefix = f"{layer}/{domain}/{topics.method}/"
            own, about = topic_rows(graph, topics, words, prefix=prefix, vectors=vectors)
            nodes.append(own.with_columns(domain=pl.lit(domain)))
            edges.append(about)
            for top in TOP_TS:
                scores = pl.Series(wesim(topics, vectors, top)).fill_nan(None)
                coherence.append((domain, topics.method, top, scores.mean()))
    if not nodes:
        return None
    columns = {"domain": pl.String, "method": pl.String, "top_t": pl.Int64, "wesim": pl.Float64}
    return DomainTopics(
        pl.concat(nodes),
        {edge: pl.concat(about[edge] for about in edges) for edge in edges[0]},
        pl.DataFrame(coherence, columns, orient="row"),
    )


def _both_methods(
    counts: sparse.csr_array, vectors: np.ndarray, number: int, seed: int
) -> tuple[Topics, Topics]:
    """As many topics as asked for, or as the sessions can hold."""
    some = counts[np.sort(np.random.default_rng(seed).permutation(counts.shape[0])[:LDA_SESSIONS])]
    number = min(number, int(np.linalg.matrix_rank(some @ vectors, rtol=1e-4)))
    return svd_topics(counts, vectors, number), lda_topics(some, number, n_init=1, seed=seed)
