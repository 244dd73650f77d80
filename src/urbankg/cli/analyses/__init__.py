"""The commands that learn from the graph, by topic."""
