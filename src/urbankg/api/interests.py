"""Tile logs, tile images and what their users look for."""

from urbankg.api.base import GraphAccess


class InterestVerbs(GraphAccess):
    pass
