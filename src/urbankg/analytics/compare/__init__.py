"""The papers' experiments, repeated on the user's own graph."""
