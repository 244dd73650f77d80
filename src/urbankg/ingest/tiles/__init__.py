"""Raster tiles: reading them, and turning their colours into land-cover shares."""
