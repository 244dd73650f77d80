"""Commands: moving the graph to and from files."""
