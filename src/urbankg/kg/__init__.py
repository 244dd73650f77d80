"""The knowledge graph: its schema, its stores and the views that read it."""
