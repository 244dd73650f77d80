"""The land-use class of whole polygons."""
