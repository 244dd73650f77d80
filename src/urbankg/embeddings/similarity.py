"""Which regions are like a region, and which tags occur in the surroundings of a tag."""

from difflib import get_close_matches

import numpy as np
import polars as pl

from urbankg.embeddings import methods, stored
from urbankg.embeddings.tag_spaces.space import TAG_SPACES, tag_space
from urbankg.embeddings.vectors import Vectors, positions
from urbankg.errors import InputError
from urbankg.kg.evidence import Evidence
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind, Layer
from urbankg.options import check_positive

# A tag seen once or twice lies near whatever chanced to stand beside it.
MIN_OBJECTS_PER_TAG = 3


def nearest(
    space: Vectors, vector: np.ndarray, count: int, *, without: str | None = None
) -> list[tuple[str, float]]:
    """The ids of the highest cosines. A vector of zeros is like no other.

    >>> space = Vectors(["a", "b", "c"], np.array([[1.0, 0], [0, 2], [0, 0]]))
    >>> nearest(space, np.array([3.0, 4]), 5)
    [('b', 0.8), ('a', 0.6)]
    """
    check_positive(count=count)
    lengths = np.linalg.norm(space.matrix, axis=1) * np.linalg.norm(vector)
    rows = np.flatnonzero(lengths)
    cosines = ((space.matrix @ vector)[rows] / lengths[rows]).astype(float).round(5)
    best = np.argsort(-cosines, kind="stable")[: count + 1]
    found = [(space.ids[rows[at]], float(cosines[at])) for at in best]
    return [pair for pair in found if pair[0] != without][:count]


def region_embedding(graph: Graph, regions: str, name: str | None = None) -> str | None:
    """The named embedding, or else the set's latest that is made from tags alone.

    One that is learnt from triples also holds where a region lies, so it is used only by name.
    """
    own = [layer for layer in graph.of_kind(Kind.EMBEDDING) if layer.inputs[0] == regions]
    return name or _latest([layer for layer in own if not _is_of_triples(layer)])


def region_space(graph: Graph, regions: str, embedding: str | None = None) -> Vectors:
    """The vectors of `region_embedding`. With none, TF-IDF of all objects."""
    if name := region_embedding(graph, regions, embedding):
        return stored.read_region_vectors(graph, name, regions=regions)
    evidence = Evidence(graph, hide_labels=False)
    return methods.embed(evidence, regions, "tfidf", objects="all").regions


def similar_regions(
    graph: Graph, regions: str, region: str, *, count: int = 10, embedding: str | None = None
) -> pl.DataFrame:
    """`id`, `key`, `name`, `lon`, `lat`, `geometry` and `similarity`, the most alike first.

    A region without a vector gets no rows.
    """
    from urbankg.kg.views.names import region_names

    space = region_space(graph, regions, embedding)
    vector = space.of([region])[0]
    if embedding and _is_of_triples(graph.layer(embedding)):
        is_rival = positions(space.ids, _comparable(graph, regions, region)) >= 0
        space = Vectors(space.ids, space.matrix * is_rival[:, None])
    found = _table(nearest(space, vector, count, without=region))
    places = graph.nodes("Region", ["key", "name", "lon", "lat", "geometry"], layers=[regions])
    places = places.with_columns(region_names(graph, regions)["name"])
    return places.join(found, on="id", maintain_order="right")


class TagIndex:
    """The tags of the named embedding, or of the latest tag space, or else of one learnt now.

    `words` has their `id`, `name` and number of `objects`, in the order of `space`.
    """

    def __init__(self, graph: Graph, embedding: str | None) -> None:
        layers = graph.of_kind(Kind.EMBEDDING)
        spaces = [layer for layer in layers if layer.settings["method"] in TAG_SPACES]
        self.embedding = embedding or _latest(spaces)
        if self.embedding:
            self.space = stored.read_tag_space(graph, self.embedding)
        else:
            self.space = tag_space(Evidence(graph, hide_labels=False))
        words = pl.DataFrame({"id": self.space.ids, "objects": self.space.counts})
        self.words = with_names(graph, words)

    def similar(self, word: str, count: int) -> pl.DataFrame:
        """The `words` whose surroundings are most like those of one, with their `similarity`."""
        common = self.space.counts >= MIN_OBJECTS_PER_TAG
        candidates = Vectors(self.space.ids, self.space.matrix * common[:, None])
        found = _table(nearest(candidates, self.space.of([word])[0], count, without=word))
        return self.words.join(found, on="id", maintain_order="right")


def with_names(graph: Graph, words: pl.DataFrame) -> pl.DataFrame:
    """Rows of `id` and `objects`, with each word's `name`."""
    names = pl.concat(graph.nodes(label, ["name"]) for label in stored.WORD_LABELS)
    named = words.join(names, on="id", how="left", maintain_order="left")
    return named.select("id", pl.coalesce("name", "id"), "objects")


def find_word(words: pl.DataFrame, given: str) -> str | None:
    """The id for `amenity=cafe`, its value `cafe` or its name `Cafe`, among words `with_names`."""
    if given in words["id"]:
        return given
    folded = pl.select(_folded(pl.lit(given))).item()
    found = _spellings(words).filter(pl.col("spelling") == folded)["id"].unique(maintain_order=True)
    if len(found) > 1:
        raise InputError(f"{given!r} names several tags. Give {' or '.join(found)}.")
    return found.first() if len(found) else None  # type: ignore[return-value]


def is_tag(graph: Graph, given: str) -> bool:
    """Whether the text spells any tag or category of the graph."""
    words = pl.concat(graph.nodes(label, ["name"]) for label in stored.WORD_LABELS)
    spellings = _spellings(words.with_columns(objects=0))
    return spellings.filter(pl.col("spelling") == _folded(pl.lit(given))).height > 0


def near_words(words: pl.DataFrame, given: str) -> list[str]:
    """The ids of the words that a mistyped one may mean."""
    ids = dict(_spellings(words).reverse()["spelling", "id"].iter_rows())
    return list(dict.fromkeys(ids[near] for near in get_close_matches(given.lower(), ids, n=5)))


def _spellings(words: pl.DataFrame) -> pl.DataFrame:
    words = words.sort("objects", "id", descending=[True, False])
    forms = pl.col("id"), pl.col("id").str.split("=").list.last(), pl.col("name")
    return pl.concat(words.select("id", spelling=_folded(form)) for form in forms)


def _folded(text: pl.Expr) -> pl.Expr:
    text = text.str.strip_chars().str.to_lowercase()
    return text.str.replace_all(r"\s*=\s*", "=").str.replace_all(" ", "_")


def _is_of_triples(embedding: Layer) -> bool:
    return embedding.settings["method"] not in (*TAG_SPACES, "tfidf")


def _comparable(graph: Graph, regions: str, region: str) -> pl.Series:
    """The regions whose number of POIs is at least the square root of that of `region`.

    Triples make neighbours alike whatever they hold, down to an empty traffic island.
    """
    pois = Evidence(graph, hide_labels=False).members("POI", regions)["region"]
    ids = graph.nodes("Region", (), layers=[regions])["id"]
    counts = np.bincount(positions(pois, ids), minlength=len(ids))
    return ids.filter(counts**2 >= int((pois == region).sum()))


def _latest(layers: list[Layer]) -> str | None:
    return max(layers, key=lambda layer: layer.priority or 0).name if layers else None


def _table(found: list[tuple[str, float]]) -> pl.DataFrame:
    return pl.DataFrame(found, {"id": pl.String, "similarity": pl.Float64}, orient="row")
