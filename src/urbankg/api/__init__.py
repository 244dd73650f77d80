"""The Python API: the command line's verbs on one object."""

from urbankg.api.embeddings import EmbeddingVerbs
from urbankg.api.exchange import ExchangeVerbs
from urbankg.api.graph import GraphVerbs
from urbankg.api.interests import InterestVerbs
from urbankg.api.landcover import LandCoverVerbs
from urbankg.api.parcels import ParcelVerbs
from urbankg.api.queries import QueryVerbs
from urbankg.api.run import RunVerbs


class KnowledgeGraph(
    RunVerbs,
    GraphVerbs,
    QueryVerbs,
    ExchangeVerbs,
    EmbeddingVerbs,
    ParcelVerbs,
    LandCoverVerbs,
    InterestVerbs,
):
    """An urban knowledge graph, embedded in a folder or on a Neo4j server."""
