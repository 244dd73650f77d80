"""The whole analysis of the graph's logs, and its results as a layer."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from urbankg.analytics.interests.attractions import as_words, read_attractions
from urbankg.analytics.interests.check import Check, check_domains
from urbankg.analytics.interests.covers import Covers, covers_of
from urbankg.analytics.interests.domain_topics import DomainTopics, domain_topics
from urbankg.analytics.interests.lift import lift_table
from urbankg.analytics.interests.matrices import Matrices
from urbankg.analytics.interests.surroundings import Surroundings, surroundings_of
from urbankg.analytics.interests.visits import read_demand, read_visits
from urbankg.analytics.topics.rows import word_names
from urbankg.embeddings.tag_spaces.corpora import NearestCorpus
from urbankg.embeddings.tag_spaces.space import TAG_SPACES, learn_space
from urbankg.embeddings.vectors import TooSmallError, Vectors
from urbankg.errors import InputError
from urbankg.kg.evidence import CATEGORY_LEVELS, Evidence
from urbankg.kg.graph import EdgeName, Graph
from urbankg.kg.layers import Kind, Layer
from urbankg.kg.views.covers import cover_rows
from urbankg.options import check_positive, one_of
from urbankg.progress import notice, stage

MAX_NEIGHBOURS, MAX_DIMENSIONS = 1000, 2000
MAX_COVER_TILES = 20_000  # of a domain that has only counts: its most requested


@dataclass(frozen=True)
class Settings:
    level: int = 2
    neighbours: int = 30
    radius: float = 1000
    topics: int = 10
    space: str = "word2vec"
    dimensions: int = 100
    check: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        one_of("tag space", self.space, TAG_SPACES)
        check_positive(
            neighbours=self.neighbours,
            radius=self.radius,
            topics=self.topics,
            dimensions=self.dimensions,
        )
        if self.level not in CATEGORY_LEVELS:
            raise InputError(f"The category level must be 1, 2 or 3, not {self.level}.")
        if self.neighbours > MAX_NEIGHBOURS or self.dimensions > MAX_DIMENSIONS:
            raise InputError(
                f"Give at most {MAX_NEIGHBOURS} --neighbours and {MAX_DIMENSIONS} --dimensions."
            )


@dataclass(frozen=True)
class Analysis:
    """`matrices` and `topics` need sessions, and `check` needs those of two domains."""

    settings: Settings
    lifts: pl.DataFrame
    demand: pl.DataFrame
    visits: pl.DataFrame
    covers: pl.DataFrame  # `domain`, and a column for each cover
    cover_source: str
    matrices: Matrices | None
    topics: DomainTopics | None
    check: Check | None

    def interests(self) -> dict[str, list[str]]:
        """Every domain's types, strongest first."""
        found: dict[str, list[str]] = {name: [] for name in self.demand["domain"].unique().sort()}
        for domain, word in self.lifts.drop_nulls("rank").select("domain", "type").iter_rows():
            found[domain].append(word)
        return found


def analyse_logs(graph: Graph, layer: str, settings: Settings) -> Analysis:
    evidence, demand = Evidence(graph, hide_labels=False), read_demand(graph)
    search: dict[str, Any] = {"neighbours": settings.neighbours, "radius": settings.radius}
    with stage("Looking around the targets"):
        attractions, visits = read_attractions(evidence), read_visits(graph, demand)
        # A view of a whole country says little about any place in it.
        focus = (settings.radius / pl.col("width")).clip(0, 1) ** 2
        visits = visits.with_columns(pl.col("weight") * focus)
        around = surroundings_of(visits, attractions, **search)
        visits, around = _only(_on_the_map(visits, attractions, around[1]), visits, around)
        lifts = lift_table(visits, around[settings.level], seed=settings.seed)
        names = word_names(graph).select("name", "label", type="id")
        lifts = lifts.join(names, on="type", maintain_order="left")
    with stage("Measuring land cover"):
        rank = pl.col("weight").rank("ordinal", descending=True).over("domain")
        kept = visits.select(pl.col("session").is_not_null() | (rank <= MAX_COVER_TILES))
        visits, around = _only(kept.to_series(), visits, around)
        covers = covers_of(evidence, visits)
    matrices = topics = check = None
    if visits["session"].count():
        spaces = _spaces(attractions, settings, search)
        matrices = Matrices.of(visits, around, covers, spaces)
        if settings.level in spaces:
            topics = domain_topics(
                graph,
                matrices,
                layer,
                level=settings.level,
                number=settings.topics,
                seed=settings.seed,
            )
        check = check_domains(matrices, seed=settings.seed) if settings.check else None
    by_domain = _mean_covers(visits, covers)
    return Analysis(
        settings, lifts, demand, visits, by_domain, covers.source, matrices, topics, check
    )


def put_analysis(graph: Graph, name: str, analysis: Analysis) -> None:
    """Results hang on the Domain nodes of every log layer that has that domain."""
    domains = graph.nodes("Domain", ["name"]).select(source="id", domain="name")
    listed = analysis.lifts.drop_nulls("rank").join(domains, on="domain")
    edges: dict[EdgeName, pl.DataFrame] = {
        ("Domain", "INTERESTED_IN", label): listed.filter(pl.col("label") == label).select(
            "source", "rank", "lift", "share", "explained", target="type"
        )
        for label in ("Tag", "Category")
    }
    covers = analysis.covers.join(domains, on="domain")
    shares = covers.drop("domain", "source")
    nodes = {}
    nodes["Cover"], edges["Domain", "HAS_COVER", "Cover"] = cover_rows(
        name, covers["source"], shares.columns, shares.to_numpy()
    )
    if analysis.topics:
        nodes["Topic"] = analysis.topics.nodes.drop("domain")
        owned = analysis.topics.nodes.join(domains, on="domain")
        edges["Domain", "HAS_TOPIC", "Topic"] = owned.select("source", "weight", target="id")
        edges |= analysis.topics.about
    summary: dict[str, Any] = {
        "domains": analysis.covers.height,
        "land cover": analysis.cover_source,
    }
    if analysis.check:
        summary["check"] = analysis.check.scores.to_dicts()
    inputs = tuple(layer.name for layer in graph.of_kind(Kind.LOGS, Kind.TILES))
    layer = Layer(name, Kind.INTERESTS, inputs, asdict(analysis.settings), summary)
    graph.put(layer, nodes=nodes, edges=edges)


def _on_the_map(visits: pl.DataFrame, attractions: pl.DataFrame, around: Surroundings) -> pl.Series:
    """False for the visits to places of which the graph knows nothing."""
    known = pl.Series(around.counts.sum(axis=1) > 0)
    if not known.any():
        raise InputError(
            "No requested tile has a POI or a natural feature near it, so the logs lie outside "
            "the graph's area. Ingest the map of their area, or widen --radius."
        )
    # The sea between islands has nothing near it, and still tells its domain by its land cover.
    lon, lat = (
        visits[at].is_between(attractions[at].min(), attractions[at].max()) for at in ("lon", "lat")
    )
    if outside := (~(known := known | (lon & lat))).sum():
        notice(f"{outside} of {visits.height} visits lie outside the map, and are left out.")
    return known


def _only(
    kept: pl.Series, visits: pl.DataFrame, around: dict[int, Surroundings]
) -> tuple[pl.DataFrame, dict[int, Surroundings]]:
    if kept.all():
        return visits, around
    rows = kept.arg_true().to_numpy()
    return visits[rows], {level: near.of(rows) for level, near in around.items()}


def _spaces(
    attractions: pl.DataFrame, settings: Settings, search: dict[str, Any]
) -> dict[int, Vectors]:
    """By category level: vectors of POI types and natural features, from which lie near which."""
    spaces: dict[int, Vectors] = {}
    dimensions, seed = settings.dimensions, settings.seed
    for level in CATEGORY_LEVELS if settings.check else [settings.level]:
        try:
            with stage(f"Learning the semantic space of level {level}"):
                text = NearestCorpus(as_words(attractions, level), seed=seed, **search)
                spaces[level] = learn_space(text, settings.space, dimensions=dimensions, seed=seed)
        except TooSmallError as error:
            notice(f"No topics at category level {level}. {error}")
    return spaces


def _mean_covers(visits: pl.DataFrame, covers: Covers) -> pl.DataFrame:
    shares = pl.DataFrame(covers.shares, covers.names, orient="row")
    known = np.isfinite(covers.shares[:, 0])
    weight = pl.lit(visits["weight"].filter(known))
    totals = shares.filter(known).select(pl.all() * weight)
    sums = totals.group_by(visits["domain"].filter(known), maintain_order=True).sum()
    weights = visits.filter(known).group_by("domain", maintain_order=True).agg(pl.sum("weight"))
    return sums.with_columns(pl.exclude("domain") / weights["weight"]).sort("domain")
