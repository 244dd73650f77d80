"""Topic models over documents of POI categories, such as regions or browsing sessions."""

from urbankg.analytics.topics.lda import LDA
from urbankg.analytics.topics.methods import Topics, lda_topics, svd_topics, wesim

__all__ = ["LDA", "Topics", "lda_topics", "svd_topics", "wesim"]
