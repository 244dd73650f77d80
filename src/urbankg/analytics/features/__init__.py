"""Features of any points or polygons, measured from the graph's evidence."""

from urbankg.analytics.features.polygons import Features, describe_polygons
from urbankg.analytics.features.sites import GROUPS
from urbankg.analytics.features.survey import Survey

__all__ = ["GROUPS", "Features", "Survey", "describe_polygons"]
