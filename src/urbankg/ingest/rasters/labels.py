"""A class raster as a table of polygons, so that it can be the labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
import rasterio.features
import shapely

from urbankg.errors import InputError
from urbankg.files import PathLike
from urbankg.ingest.extent import CELL_DEGREES, Extent
from urbankg.ingest.rasters.clip import clip
from urbankg.ingest.rasters.files import find_mosaics
from urbankg.ingest.tables.table import Table
from urbankg.kg.graph import Graph
from urbankg.kg.rasters.grid import TILE
from urbankg.kg.rasters.raster import Content
from urbankg.packed_shapes import pack

FINEST_METRES = 20  # finer cells make many more polygons, and no better labels


def class_polygons(graph: Graph, sources: Sequence[PathLike], *, crs: Any, by_code: bool) -> Table:
    """One row for each patch in the graph's area, with its `class`: a code, or a known name."""
    source = sources[0]
    extent = Extent.required(graph, str(source))
    files, *others = find_mosaics(sources, extent, crs)
    if others:
        raise InputError(f"{source} holds several rasters of one area. Give the one with classes.")
    raster = clip(files, extent, content=Content.CLASSES, finest=FINEST_METRES)
    names = [f"{code:.10g}" for code in raster.codes] if by_code else raster.bands
    corners = np.vstack([extent.cells.T, extent.cells.T + 1]) * CELL_DEGREES
    area = shapely.coverage_union_all(shapely.box(*corners))
    area = raster.grid.to_cells(shapely.segmentize(area, CELL_DEGREES))
    patches, classes = [], []
    for (row, column), (cells, valid) in zip(
        raster.tiles, map(raster.tile, raster.tiles), strict=True
    ):
        place = rasterio.Affine.translation(column * TILE, row * TILE)
        near = rasterio.features.geometry_mask(
            [area], valid.shape, place, all_touched=True, invert=True
        )
        numbers = np.searchsorted(np.float32(raster.codes), raster.encoding.decode(cells)[..., 0])
        for outline, number in rasterio.features.shapes(
            numbers.astype(np.int32), valid & near, transform=place
        ):
            patches.append(shapely.geometry.shape(outline))
            classes.append(names[int(number)])
    outlines = shapely.transform(np.array(patches), raster.grid.lonlat, interleaved=False)
    rows = pl.DataFrame({"class": pl.Series(classes, dtype=pl.String), "geometry": pack(outlines)})
    return Table.of_records(str(source), rows, "wgs84")
