"""The whole graph as files, for another store or another program."""
