"""Maps, plots and output files."""

OUTPUT_FILES = ("regions.gpkg", "metrics.json", "map.png", "report.html")
