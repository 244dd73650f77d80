"""Features of whole polygons: their mean surroundings, what they hold, and their shape."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy import sparse

from urbankg.analytics.features.extractor import FeatureExtractor
from urbankg.analytics.features.sampling import points_in
from urbankg.analytics.features.source import WeightedPoints
from urbankg.geometry import points_inside
from urbankg.workers import partition

SAMPLE_SPACING = 60
_PARTITION_POLYGONS = 5000


@dataclass(frozen=True)
class Features:
    matrix: np.ndarray
    names: list[str]


def describe_polygons(
    extractor: FeatureExtractor, shapes: np.ndarray, *, most: int = 16
) -> Features:
    """Any WGS84 polygons, each seen from up to `most` points."""
    shapes = extractor.plane.to_metres(shapes)
    points, owner = points_in(shapes, SAMPLE_SPACING, most=most)
    around = np.zeros((len(shapes), len(extractor.features)), np.float32)
    for rows, part in extractor.in_parts(points):
        polygons, local = np.unique(owner[rows], return_inverse=True)
        around[polygons] += _members(local, np.arange(len(rows)), len(polygons), len(rows)) @ part
    around /= np.bincount(owner)[:, None]
    held = np.zeros((len(shapes), len(extractor.counted)), np.float32)
    boxes = shapely.bounds(shapes)
    for rows in partition(boxes[:, :2], _PARTITION_POLYGONS):
        near = extractor.points.near(boxes[rows].reshape(-1, 2), 0)
        held[rows] = amounts_inside(near, shapes[rows])
    hectares = np.maximum(shapely.area(shapes), 100)[:, None] / 1e4
    form = shape_measures(shapes)
    names = [
        *map(str, extractor.features),
        *(f"{c.name}: inside" for c in extractor.counted),
        *form,
    ]
    columns = [around, np.log1p(held / hectares), np.column_stack([*form.values()])]
    return Features(np.hstack(columns, dtype=np.float32), names)


def amounts_inside(weighted: WeightedPoints, shapes: np.ndarray) -> np.ndarray:
    """The sum of each channel over the weighted points in each polygon, given in metres."""
    polygon, point = points_inside(shapes, weighted.xy)
    return (_members(polygon, point, len(shapes), len(weighted.xy)) @ weighted.amounts).toarray()


def shape_measures(shapes: np.ndarray) -> dict[str, np.ndarray]:
    area, perimeter = shapely.area(shapes) + 1, shapely.length(shapes) + 1
    box = shapely.oriented_envelope(shapes)
    box_area, half_way_round = shapely.area(box) + 1, shapely.length(box) / 2 + 2
    long_side = (half_way_round + np.sqrt(np.maximum(half_way_round**2 - 4 * box_area, 0))) / 2
    corners = shapely.get_num_coordinates(shapes)
    return {
        "area": np.log(area),
        "width": np.log(2 * area / perimeter),
        "compactness": 4 * np.pi * area / perimeter**2,
        "convexity": area / (shapely.area(shapely.convex_hull(shapes)) + 1),
        "rectangularity": area / box_area,
        "long side": np.log(long_side),
        "short side": np.log(box_area / long_side),
        "elongation": np.log(long_side**2 / box_area),
        "corners": np.log(corners),
        "side length": np.log(perimeter / corners),
    }


def _members(rows: np.ndarray, columns: np.ndarray, height: int, width: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), (height, width))
