"""Sheets: the boxes in which a large area's map is drawn, one after another.

Each is drawn with a margin and then cut to its box, so the classes run on from sheet to sheet.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
import shapely

from urbankg.boxes import Box
from urbankg.geometry import areas, boxes_near
from urbankg.kg.graph import Graph
from urbankg.kg.mapped_area.hulls import polygons_of

MAX_OBJECTS = 300_000
MAX_CELLS = 20e6
_LEAST_CELLS = 1e5  # so that very many objects in one spot do not split it for ever
_SAMPLED = 100  # objects for which one is counted


def sheet_boxes(graph: Graph, land: np.ndarray, cell: float) -> list[Box]:
    """`land` are polygons with continuous longitudes, and `cell` is in metres."""
    west, south, east, north = shapely.total_bounds(land)
    sample = pl.concat(
        graph.node_rows(label, ["lon", "lat"])
        .map(lambda part: part.gather_every(_SAMPLED))
        .collect()
        for label in ("POI", "Building", "Road", "Parcel")
    )

    def halved(box: np.ndarray, land: np.ndarray, points: np.ndarray) -> Iterator[Box]:
        cells = areas(land).sum() / cell**2
        is_crowded = len(points) * _SAMPLED > MAX_OBJECTS and cells > _LEAST_CELLS
        if cells <= MAX_CELLS and not is_crowded:
            yield from [tuple(box.tolist())] * bool(cells)
            return
        width, height = box[2:] - box[:2]
        axis = int(width * np.cos(np.radians(box[1::2].mean())) < height)
        first, second = box.copy(), box.copy()
        # Rounded as the map's vertices are, or the two sheets would end on different lines.
        first[axis + 2] = second[axis] = middle = box[axis::2].mean().round(7)
        yield from halved(first, within(land, first), points[points[:, axis] < middle])
        yield from halved(second, within(land, second), points[points[:, axis] >= middle])

    points = boxes_near(sample, (west + east) / 2).to_numpy()
    return [*halved(np.array([west, south, east, north]), land, points)]


def within(land: np.ndarray, box: Box | np.ndarray) -> np.ndarray:
    return polygons_of(shapely.intersection(land, shapely.box(*box)))
