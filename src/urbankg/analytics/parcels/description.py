"""All that the default model knows of a polygon without any label."""

import numpy as np
import polars as pl
import shapely

from urbankg.analytics.features import Features, Survey, describe_polygons
from urbankg.analytics.features.polygons import amounts_inside, points_inside
from urbankg.analytics.parcels.buildings import building_cover, built_form, read_buildings
from urbankg.analytics.parcels.layout import layout
from urbankg.analytics.parcels.outlines import (
    REACH,
    Columns,
    along_and_across,
    drawing_style,
    read_lines,
)
from urbankg.geometry import Plane, shapes_of
from urbankg.kg.evidence import Evidence

RING = 20  # metres
_SAMPLE_POINTS = 6


class Describer:
    """Describes any rows of a fixed array of WGS84 polygons."""

    def __init__(self, evidence: Evidence, plane: Plane, shapes: np.ndarray) -> None:
        self._degrees, self._shapes = shapes, plane.to_metres(shapes)
        self._survey = Survey(evidence, plane)
        self._lines = {
            kind: shapely.STRtree(lines) for kind, lines in read_lines(evidence, plane).items()
        }
        self._buildings = read_buildings(evidence, plane)
        self._layout = layout(self._shapes, building_cover(self._shapes, self._buildings))

    def describe(self, rows: np.ndarray) -> Features:
        shapes = self._shapes[rows]
        general = describe_polygons(self._survey, self._degrees[rows], most=_SAMPLE_POINTS)
        boxes = shapely.box(*(shapely.bounds(shapes) + REACH * np.array([-1, -1, 1, 1])).T)
        lines = {
            kind: tree.geometries[np.unique(tree.query(boxes)[1])]
            for kind, tree in self._lines.items()
        }
        buildings = self._buildings_near(boxes)
        footprints = self._survey.plane.to_metres(shapes_of(buildings))
        lines["buildings"] = shapely.boundary(footprints)
        columns = {
            **self._held(shapes),
            **drawing_style(shapes),
            **along_and_across(shapes, lines),
            **built_form(shapes, buildings, footprints),
            **{name: column[rows] for name, column in self._layout.items()},
        }
        matrix = np.column_stack([*columns.values()])
        matrix = np.hstack([general.matrix, matrix], dtype=np.float32)
        return Features(matrix, [*general.names, *columns])

    def _held(self, shapes: np.ndarray) -> Columns:
        """Amounts in each polygon, and in it together with a ring around it."""
        grown = shapely.buffer(shapely.simplify(shapes, 3), RING, quad_segs=2)
        low, high = shapely.total_bounds(grown).reshape(2, 2)
        sites = self._survey.sites.within(low, high)
        inside = amounts_inside(sites, shapes)
        ring_hectares = np.maximum(shapely.area(grown) - shapely.area(shapes), 100)[:, None] / 1e4
        ring = np.maximum(amounts_inside(sites, grown) - inside, 0) / ring_hectares
        return {
            f"{channel.name}: {measure} ({channel.group})": np.log1p(column)
            for measure, table in (("total inside", inside), ("in the ring", ring))
            for channel, column in zip(self._survey.channels, table.T, strict=True)
        }

    def _buildings_near(self, boxes: np.ndarray) -> pl.DataFrame:
        _, near = points_inside(boxes, self._buildings.select("x", "y").to_numpy())
        return self._buildings[np.unique(near)]
