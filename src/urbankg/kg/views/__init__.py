"""Readings of the graph that several packages share."""
