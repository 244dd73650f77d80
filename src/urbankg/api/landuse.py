"""Learning, predicting and scoring land use."""

from urbankg.api.base import GraphAccess


class LandUseVerbs(GraphAccess):
    pass
