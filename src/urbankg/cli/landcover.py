"""Commands: topics of regions, and land cover from POI clusters."""
