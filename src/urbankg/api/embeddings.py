"""Learning vectors, and finding what is alike."""

from urbankg.api.base import GraphAccess


class EmbeddingVerbs(GraphAccess):
    pass
