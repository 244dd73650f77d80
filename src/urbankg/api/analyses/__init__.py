"""The methods that learn from the graph, by topic."""
