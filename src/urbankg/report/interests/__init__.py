"""The files that `interests` writes: tables, plots and a heat map of demand."""
