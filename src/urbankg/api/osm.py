"""Loading OpenStreetMap, and cutting regions."""

from urbankg.api.base import GraphAccess


class OsmVerbs(GraphAccess):
    pass
