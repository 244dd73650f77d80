"""Land cover from POI clusters."""

from urbankg.api.topics import TopicVerbs


class LandCoverVerbs(TopicVerbs):
    pass
