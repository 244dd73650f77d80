"""Loading POIs, land use and districts from any provider."""

from urbankg.api.base import GraphAccess


class SourceVerbs(GraphAccess):
    pass
