"""Topics of a region set, where a region is a document and its POIs' categories are the words."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from urbankg.analytics.topics.methods import TOP_WORDS, Topics, lda_topics, svd_topics, wesim
from urbankg.embeddings.stored import read_tag_space
from urbankg.embeddings.tag_spaces.objects import STREET_FURNITURE, count_in_regions, region_ids
from urbankg.embeddings.tag_spaces.space import TAG_SPACES, tag_space
from urbankg.embeddings.vectors import TagSpace, TooSmallError, positions
from urbankg.errors import InputError
from urbankg.kg.evidence import Evidence
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind
from urbankg.options import Names, one_of
from urbankg.progress import notice, stage

METHODS = ("lda", "w2v-svd")
MIN_COUNT = 5  # word2vec's usual threshold


@dataclass(frozen=True)
class RegionTopics:
    """Topics of the `regions` that hold any of the `words`.

    `coherence` has each method's mean WESim at this number of topics, where it can be had.
    """

    topics: Topics
    regions: list[str]
    words: list[str]
    vectors: np.ndarray | None
    coherence: dict[str, float | None]


class _WithoutFurniture(Evidence):
    """Benches and bins are so many that they would lead every topic."""

    def words(self, label: str = "POI", *, level: int = 2) -> pl.DataFrame:
        furniture = super().words(label).filter(pl.col("word").is_in(STREET_FURNITURE))
        words = super().words(label, level=level)
        return words.join(furniture, on="id", how="anti", maintain_order="left")


def find_topics(
    graph: Graph,
    regions: str,
    *,
    method: str,
    n_topics: int | None,
    objects: Names,
    level: int,
    space: str,
    seed: int,
) -> RegionTopics:
    """Fit one method, and the other with as many topics for comparison."""
    method = one_of("topic method", method, METHODS)
    evidence = _WithoutFurniture(graph, hide_labels=False)
    counted = count_in_regions(evidence, regions, objects, level)
    filled = np.flatnonzero(counted.matrix.sum(axis=1))
    if not len(filled):
        raise InputError(
            f"No region of {regions!r} holds a POI with a category, street furniture aside. "
            "Ingest POIs that have categories, or choose other regions with --set."
        )
    try:
        tags = _tag_space(evidence, space, objects, level, seed)
    except TooSmallError as error:
        if method != "lda":
            raise
        notice(f"The topics get no coherence. {error}")
        tags = None
    # Words outside every region stay in: W2V-SVD may name a topic after them.
    words = sorted({*counted.words, *(tags.ids if tags else ())} - {*STREET_FURNITURE})
    cells = counted.matrix[filled].tocoo()
    columns = positions(counted.words, words)[cells.col]
    counts = sparse.csr_array((cells.data, (cells.row, columns)), (len(filled), len(words)))
    vectors = _without_rare_words(tags).of(words) if tags else None

    def fit(name: str, number: int | None) -> Topics:
        if name == "lda" or vectors is None:
            return lda_topics(counts, number, seed=seed)
        return svd_topics(counts, vectors, number)

    with stage("Finding topics"):
        topics = fit(method, n_topics)
        coherence: dict[str, float | None] = dict.fromkeys(METHODS)
        for name in METHODS if vectors is not None else ():
            try:
                fitted = topics if name == method else fit(name, len(topics.weights))
            except InputError as error:
                notice(f"There is no comparison with {name}. {error}")
                continue
            scores = wesim(fitted, np.asarray(vectors))
            coherence[name] = float(np.nanmean(scores)) if np.isfinite(scores).any() else None
    ids = region_ids(evidence, regions)
    return RegionTopics(topics, [ids[row] for row in filled], words, vectors, coherence)


def _without_rare_words(space: TagSpace) -> TagSpace:
    """A word seen once has a vector of chance, and would give topics their names."""
    least = min(MIN_COUNT, np.sort(space.counts)[-TOP_WORDS:].min())
    return replace(space, matrix=space.matrix * (space.counts >= least)[:, None])


def _tag_space(evidence: Evidence, space: str, objects: Names, level: int, seed: int) -> TagSpace:
    embeddings = [layer.name for layer in evidence.graph.of_kind(Kind.EMBEDDING)]
    space = one_of("tag space", space, [*embeddings, *TAG_SPACES])
    if space in TAG_SPACES:
        return tag_space(evidence, space, objects=objects, level=level, seed=seed)
    return read_tag_space(evidence.graph, space)
