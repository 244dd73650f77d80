"""Moving the graph to and from files."""

from urbankg.api.base import GraphAccess


class ExchangeVerbs(GraphAccess):
    pass
