"""Vectors for regions and tags, learned from the graph."""
