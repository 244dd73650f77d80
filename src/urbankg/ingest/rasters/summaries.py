"""Each region's mean of each raster band, as edges that Cypher can read."""

import numpy as np
import polars as pl

from urbankg.geometry import shapes_of
from urbankg.kg.frames import matrix_edges
from urbankg.kg.graph import EdgeName, Graph
from urbankg.kg.rasters.raster import Raster
from urbankg.kg.rasters.sampling import zonal_means


def summary_edges(graph: Graph, region_set: str, layer: str) -> dict[EdgeName, pl.DataFrame]:
    """A region without data has no edge."""
    regions = graph.nodes("Region", ["geometry"], layers=[region_set])
    raster = Raster.read(graph, layer)
    means, covered = zonal_means(raster, shapes_of(regions))
    bands, cells = [f"{layer}/{name}" for name in raster.bands], np.nonzero(np.isfinite(means))
    edges = matrix_edges(regions["id"], bands, means, "mean", cells=cells)
    return {("Region", "HAS_VALUE", "Band"): edges.with_columns(covered=covered[cells].round(4))}
