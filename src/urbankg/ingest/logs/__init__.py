"""Tile-request logs: reading them, keeping their history, and cutting them into sessions."""
