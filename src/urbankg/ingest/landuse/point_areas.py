"""The polygon to which a correction applies, when it is given as a point."""

import numpy as np
import polars as pl
import shapely

from urbankg.boxes import Box, grown
from urbankg.errors import TooFewLabelsError
from urbankg.geometry import Plane, polygon_at, repair, shapes_of
from urbankg.ingest.regions.blocks import street_lines
from urbankg.kg.graph import Graph
from urbankg.kg.labels import LabelSet

RADIUS_METRES = 60
MAX_PARCEL_AREA = 30_000  # square metres; a point in a smaller parcel corrects all of it
_MIN_AREA = 300  # a smaller piece is a traffic island or a verge, and not what was meant
_HALF_STREET = 0.5
_PARCEL_REACH = 5000  # metres; a parcel that counts whole may be long and thin


def areas_around(graph: Graph, points: pl.DataFrame) -> np.ndarray:
    """A WGS84 polygon for each row of `lon` and `lat`.

    It is the small parcel that holds the point, or else a disc that ends at streets, at the edges
    of parcels, and halfway to the next point.
    """
    plane = Plane.of(points)
    xy = plane.xy(points)
    centres = shapely.points(xy)
    discs = shapely.buffer(centres, RADIUS_METRES)
    near = grown(tuple(shapely.total_bounds(plane.to_degrees(discs))), _PARCEL_REACH)
    parcels = _parcels(graph, plane, near)
    streets = plane.to_metres(street_lines(graph, near))
    parcel_tree, street_tree = shapely.STRtree(parcels), shapely.STRtree(streets)
    nearest = _voronoi_cells(xy)
    areas = discs.copy()
    for row, own in enumerate(polygon_at(parcels, xy, ordered=True)):
        area = discs[row]
        is_whole = own >= 0 and parcels[own].area <= MAX_PARCEL_AREA
        if own >= 0:
            area = parcels[own] if is_whole else shapely.intersection(area, parcels[own])
        above = parcel_tree.query(area, "intersects")
        edges = [*parcels[above[above < own] if own >= 0 else above]]
        if not is_whole:
            beside = shapely.intersection(streets[street_tree.query(area)], discs[row].envelope)
            edges += [*shapely.buffer(beside, _HALF_STREET, quad_segs=1)]
        area = shapely.intersection(
            shapely.difference(area, shapely.union_all(edges)), nearest[row]
        )
        pieces = shapely.get_parts(area)
        pieces = pieces[shapely.area(pieces) >= (1 if is_whole else _MIN_AREA)]
        if not len(pieces):
            areas[row] = shapely.buffer(centres[row], (_MIN_AREA / np.pi) ** 0.5)
        elif is_whole:
            areas[row] = shapely.union_all(pieces)
        else:
            areas[row] = pieces[shapely.distance(pieces, centres[row]).argmin()]
    return repair(plane.to_degrees(areas))


def _parcels(graph: Graph, plane: Plane, near: Box) -> np.ndarray:
    """The active labels' own polygons in metres, from the topmost down."""
    try:
        labels = LabelSet.read(graph)
    except TooFewLabelsError:
        return np.empty(0, object)
    own = labels.precedence[(labels.meets(near) & ~labels.corrected)[labels.precedence]]
    return repair(plane.to_metres(shapes_of(labels.parcels[own])))


def _voronoi_cells(xy: np.ndarray) -> np.ndarray:
    distinct, number = np.unique(xy.round(1), axis=0, return_inverse=True)
    points = shapely.multipoints(distinct)
    frame = shapely.buffer(shapely.envelope(points), 10_000)
    if len(distinct) == 1:
        return np.full(len(xy), frame)
    return shapely.get_parts(shapely.voronoi_polygons(points, extend_to=frame, ordered=True))[
        number
    ]
