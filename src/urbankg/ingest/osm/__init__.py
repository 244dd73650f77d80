"""OpenStreetMap extracts as a layer of the graph."""
