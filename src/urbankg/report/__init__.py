"""Maps, plots and output files."""
