"""Models that read the graph and say what its places are used for."""
