"""Features of whole polygons: their mean surroundings, what they hold, and their shape."""

from dataclasses import dataclass

import numpy as np
import shapely
from scipy import sparse

from urbankg.analytics.features.sampling import points_in
from urbankg.analytics.features.survey import Survey

SAMPLE_SPACING = 60
_BATCH = 20_000


@dataclass(frozen=True)
class Features:
    matrix: np.ndarray
    names: list[str]


def describe_polygons(survey: Survey, shapes: np.ndarray, *, most: int = 16) -> Features:
    """Any WGS84 polygons, each seen from up to `most` points."""
    shapes = survey.plane.to_metres(shapes)
    points, owner = points_in(shapes, SAMPLE_SPACING, most=most)
    around = np.zeros((len(shapes), len(survey.features)), np.float32)
    for rows, part in survey.in_parts(points):
        polygons, local = np.unique(owner[rows], return_inverse=True)
        around[polygons] += _members(local, np.arange(len(rows)), len(polygons), len(rows)) @ part
    around /= np.bincount(owner)[:, None]
    held = amounts_inside(survey, shapes)
    hectares = np.maximum(shapely.area(shapes), 100)[:, None] / 1e4
    form = shape_measures(shapes)
    names = [*map(str, survey.features), *(f"{c.name}: inside" for c in survey.channels), *form]
    columns = [around, np.log1p(held / hectares), np.column_stack([*form.values()])]
    return Features(np.hstack(columns, dtype=np.float32), names)


def amounts_inside(survey: Survey, shapes: np.ndarray) -> np.ndarray:
    """The sum of each channel over the sites in each polygon, given in metres."""
    sites, tree = survey.sites, shapely.STRtree(shapes)
    shapely.prepare(shapes)
    held = sparse.csr_array((len(shapes), len(survey.channels)), dtype=np.float32)
    for start in range(0, len(sites.xy), 10 * _BATCH):
        xy = sites.xy[start : start + 10 * _BATCH]
        site, polygon = tree.query(shapely.points(xy))
        inside = shapely.contains_xy(shapes[polygon], *xy[site].T)
        members = _members(polygon[inside], site[inside], len(shapes), len(xy))
        held = held + members @ sites.amounts[start : start + len(xy)]
    return held.toarray()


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
