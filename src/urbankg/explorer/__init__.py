"""A local web page for the map and the graph."""
