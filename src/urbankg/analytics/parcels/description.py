"""The features of a polygon for the default model. None of them uses a label."""

import numpy as np
import polars as pl
import shapely

from urbankg.analytics.features import FeatureExtractor, describe_polygons
from urbankg.analytics.features.polygons import amounts_inside
from urbankg.analytics.parcels.buildings import building_cover, built_form, read_buildings
from urbankg.analytics.parcels.ensemble import Roles
from urbankg.analytics.parcels.layout import layout
from urbankg.analytics.parcels.outlines import (
    REACH,
    Columns,
    along_and_across,
    drawing_style,
    read_lines,
)
from urbankg.geometry import Plane, points_inside, shapes_of
from urbankg.kg.evidence import Evidence
from urbankg.workers import on_threads, partition

RING = 20  # metres
_SPAN = 60  # metres across all but a few buildings
_SAMPLE_POINTS = 6
_PART = 1300  # polygons
_DISTANT = ("within 360 m", "within 1000 m")


class Describer:
    """Computes the feature matrix for any rows of a fixed array of WGS84 polygons.

    Nesting and adjacency among the polygons are features only if they are real, `mapped` outlines.
    """

    def __init__(
        self, evidence: Evidence, plane: Plane, shapes: np.ndarray, *, mapped: bool = True
    ) -> None:
        self._degrees, self._shapes = shapes, plane.to_metres(shapes)
        self._extractor = FeatureExtractor(evidence, plane)
        self._lines = {
            kind: shapely.STRtree(lines) for kind, lines in read_lines(evidence, plane).items()
        }
        self._buildings = read_buildings(evidence, plane)
        self._layout: tuple[Columns, Columns] = ({}, {})
        if mapped:
            self._layout = layout(self._shapes, building_cover(self._shapes, self._buildings))

    def describe(self, rows: np.ndarray) -> tuple[np.ndarray, Roles]:
        """Works on nearby polygons in batches, since the walls around them take much memory."""
        parts = partition(shapely.bounds(self._shapes[rows])[:, :2], _PART)
        described = on_threads(self._describe, [rows[part] for part in parts])
        matrices, roles = zip(*described, strict=True)
        return np.vstack(matrices)[np.argsort(np.concatenate(parts))], roles[0]

    def _describe(self, rows: np.ndarray) -> tuple[np.ndarray, Roles]:
        shapes = self._shapes[rows]
        boxes = shapely.box(
            *(shapely.bounds(shapes) + (REACH + _SPAN) * np.array([-1, -1, 1, 1])).T
        )
        lines = {
            kind: tree.geometries[np.unique(tree.query(boxes)[1])]
            for kind, tree in self._lines.items()
        }
        buildings = self._buildings_near(boxes)
        footprints = self._extractor.plane.to_metres(shapes_of(buildings))
        lines["buildings"] = shapely.boundary(footprints)
        place, others = ({k: v[rows] for k, v in part.items()} for part in self._layout)
        inside, ring = self._amounts(shapes)
        general = describe_polygons(self._extractor, self._degrees[rows], most=_SAMPLE_POINTS)
        measures = [feature.measure for feature in self._extractor.features]
        around, density, form = np.split(
            general.matrix, [len(measures), len(measures) + inside.shape[1]], axis=1
        )
        weighted = [
            (0.35, around),
            (0.5, ring),
            (1.0, np.column_stack([inside, density, *others.values()])),
            (1.2, _table(along_and_across(shapes, lines))),
            (1.5, _table(drawing_style(shapes) | built_form(shapes, buildings, footprints))),
            (2.0, np.column_stack([form, *place.values()])),
        ]
        emphasis = np.concatenate([[weight] * part.shape[1] for weight, part in weighted])
        is_distant = np.zeros(len(emphasis), bool)
        is_distant[: len(measures)] = np.isin(measures, _DISTANT)
        matrix = np.hstack([part for _, part in weighted], dtype=np.float32)
        return matrix, Roles(emphasis, is_distant)

    def _amounts(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each channel's amount in each polygon, and its density in a ring around it."""
        grown = shapely.buffer(shapely.simplify(shapes, 3), RING, quad_segs=2)
        points = self._extractor.points.near(shapely.total_bounds(grown).reshape(2, 2), 0)
        inside = amounts_inside(points, shapes)
        ring_hectares = np.maximum(shapely.area(grown) - shapely.area(shapes), 100)[:, None] / 1e4
        ring = np.maximum(amounts_inside(points, grown) - inside, 0) / ring_hectares
        return np.log1p(inside), np.log1p(ring)

    def _buildings_near(self, boxes: np.ndarray) -> pl.DataFrame:
        """Buildings centred in a box, and all wide ones, whose walls may reach into it."""
        _, near = points_inside(boxes, self._buildings.select("x", "y").to_numpy())
        wide = np.flatnonzero(self._buildings["span"].to_numpy() > _SPAN)
        return self._buildings[np.union1d(near, wide)]


def _table(columns: Columns) -> np.ndarray:
    return np.column_stack([*columns.values()])
