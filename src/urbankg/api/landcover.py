"""Topics of regions, and land cover from POI clusters."""

from urbankg.api.base import GraphAccess


class LandCoverVerbs(GraphAccess):
    pass
