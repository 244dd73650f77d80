"""The steps from a model and the known polygons to the polygons of the fine map."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
import shapely
from scipy.sparse import coo_array

from urbankg.address_space import release_freed_memory
from urbankg.analytics.landuse.fine_map.dividers import Dividers
from urbankg.analytics.landuse.fine_map.faces import Faces
from urbankg.analytics.landuse.fine_map.pieces import NONE, cut_pieces
from urbankg.analytics.landuse.fine_map.pooling import pool, strongest
from urbankg.analytics.landuse.fine_map.scanlines import Segments
from urbankg.analytics.landuse.fine_map.sheets import sheet_boxes, within
from urbankg.analytics.landuse.fine_map.specks import absorb_specks
from urbankg.analytics.landuse.fine_map.stored import FINEST_CELL, OBSERVED
from urbankg.analytics.landuse.fine_map.tracing import trace
from urbankg.analytics.landuse.points import PointModel
from urbankg.boxes import Box, grown
from urbankg.geometry import (
    Plane,
    points_inside,
    polygon_at,
    shape_columns,
    unwrap,
)
from urbankg.kg.evidence import Evidence
from urbankg.kg.labels import LabelSet
from urbankg.kg.mapped_area import MappedArea
from urbankg.packed_shapes import PackedShapes, Shapes

MAX_CELLS = 40e6  # on land; the cell grows beyond that
_ONE_USE = 0.95  # a parcel with less of its main class does not say where that class is
_SMALLEST_FACE = 10  # cells
_MARGIN = 40  # cells around a sheet that have a say in its classes


@dataclass(frozen=True)
class _Cells:
    """Coordinates on a plane, in cells."""

    plane: Plane
    side: float

    def of(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y = self.plane.xy(pl.DataFrame({"lon": lon, "lat": lat})).T / self.side
        return x, y

    def in_degrees(self, xy: np.ndarray) -> np.ndarray:
        return np.column_stack(self.plane.lonlat(*xy.T * self.side))


@dataclass(frozen=True)
class _Predicted:
    """The predicted patches, their edges in degrees, and the pieces that they consist of."""

    classes: np.ndarray
    confidence: np.ndarray
    edges: np.ndarray
    pieces: pl.DataFrame  # `x` and `y` in cells, `cells` and `patch`


def draw_patches(
    model: PointModel, evidence: Evidence, labels: LabelSet | None, land: MappedArea
) -> tuple[list[str], Iterator[pl.DataFrame]]:
    """The classes, and Patch rows without ids that cover the land, a sheet at a time."""
    classes = list(dict.fromkeys([*model.classes, *(labels.classes if labels else ())]))
    cells = _Cells(model.plane, max(FINEST_CELL, math.sqrt(land.shape.area / MAX_CELLS)))
    outline = unwrap(shapely.get_parts(land.in_degrees()), model.plane.lon)

    def sheet(own: np.ndarray, wide: Box | None) -> pl.DataFrame:
        known, known_classes = _known_polygons(labels, classes, model.plane, wide)
        near = wide and grown(wide, _MARGIN * cells.side)
        predicted = _predict(
            model, evidence, near, cells, within(outline, wide) if wide else own, known
        )
        return _patches(model, classes, cells, own, known, known_classes, predicted)

    if len(boxes := sheet_boxes(evidence.graph, outline, cells.side)) < 2:
        return classes, iter([sheet(outline, None)])
    return classes, (sheet(within(outline, box), grown(box, _MARGIN * cells.side)) for box in boxes)


def _patches(
    model: PointModel,
    classes: list[str],
    cells: _Cells,
    outline: np.ndarray,
    known: Shapes,
    known_classes: np.ndarray,
    predicted: _Predicted,
) -> pl.DataFrame:
    # In degrees the known polygons keep their own vertices, and nothing is projected afterwards.
    release_freed_memory()
    faces = Faces.of(Segments.of(outline, known, predicted.edges))
    parcel = polygon_at(known, faces.points, ordered=True)
    on_land = polygon_at(outline, faces.points) >= 0
    is_open = on_land & (parcel == NONE)
    patch = _voted(faces, is_open, predicted, cells)
    owner = np.where(is_open, np.where(patch == NONE, NONE, len(known) + patch), parcel)
    owner = np.where(on_land, owner, NONE)
    least = _SMALLEST_FACE * cells.side**2
    owner, gap, beside = absorb_specks(faces, owner, is_open, len(known), least)
    in_gap = np.flatnonzero(gap != NONE)
    _, first, number = np.unique(gap[in_gap], return_index=True, return_inverse=True)
    beside_class = np.concatenate([known_classes, [NONE]])[beside[in_gap[first]]]
    gap_classes, chances = _fill_gaps(model, faces.points[in_gap[first]], beside_class, cells)
    owner[in_gap] = len(known) + len(predicted.classes) + number
    use = np.concatenate([known_classes, predicted.classes, gap_classes])
    percent = _percent(np.concatenate([predicted.confidence, chances]))
    confidence = np.concatenate([np.full(len(known), OBSERVED), percent])

    return pl.concat(
        shape_columns(polygons).with_columns(
            land_use=pl.Series(classes).gather(use[own]),
            source=pl.Series(["predicted", "observed"]).gather((own < len(known)).astype(int)),
            confidence=confidence[own],
        )
        for polygons, own in faces.dissolve(owner)
    )


def _known_polygons(
    labels: LabelSet | None, classes: list[str], plane: Plane, near: Box | None
) -> tuple[Shapes, np.ndarray]:
    """The polygons that have one use, from the topmost down, and their classes."""
    if labels is None:
        return np.empty(0, object), np.empty(0, int)
    order = labels.precedence[labels.shares[labels.precedence].max(axis=1) >= _ONE_USE]
    if near:
        order = order[labels.meets(near)[order]]
    numbers = np.array([classes.index(name) for name in labels.classes])
    polygons = PackedShapes(labels.parcels["geometry"][order], partial(unwrap, centre=plane.lon))
    return polygons, numbers[labels.shares[order].argmax(axis=1)]


def _predict(
    model: PointModel,
    evidence: Evidence,
    near: Box | None,
    cells: _Cells,
    outline: np.ndarray,
    known: Shapes,
) -> _Predicted:
    pieces = cut_pieces(
        Segments.of(outline, projection=cells.of),
        Segments.of(known, projection=cells.of),
        Dividers.read(evidence, cells.of, cells.side, near),
    )
    release_freed_memory()
    if not len(pieces.cells):
        none = pl.DataFrame(schema={"x": float, "y": float, "cells": float, "patch": int})
        return _Predicted(np.empty(0, int), np.empty(0), np.empty(0, object), none)
    patches = pool(pieces, lambda xy: model.probabilities(xy * cells.side))
    edges = shapely.transform(trace(pieces, patches.of_piece), cells.in_degrees)
    x, y = pieces.centres.T
    rows = pl.DataFrame({"x": x, "y": y, "cells": pieces.cells, "patch": patches.of_piece})
    kept = (pieces.cells > 0) & (patches.of_piece != NONE)
    return _Predicted(patches.classes, patches.confidence, edges, rows.filter(kept))


def _voted(faces: Faces, is_open: np.ndarray, predicted: _Predicted, cells: _Cells) -> np.ndarray:
    """For each face, the patch that most of its pieces belong to; NONE if it holds no piece."""
    polygons = np.flatnonzero(is_open[faces.face])
    centres = cells.in_degrees(predicted.pieces["x", "y"].to_numpy())
    polygon, piece = points_inside(PackedShapes(faces.polygons.wkb[polygons]), centres)
    pieces = predicted.pieces[piece]
    at = faces.face[polygons[polygon]], pieces["patch"].to_numpy()
    votes = coo_array((pieces["cells"].to_numpy(), at), (len(is_open), len(predicted.classes)))
    face, winner = strongest(votes)
    patch = np.full(len(is_open), NONE)
    patch[face] = winner
    return patch


def _fill_gaps(
    model: PointModel, points: np.ndarray, beside: np.ndarray, cells: _Cells
) -> tuple[np.ndarray, np.ndarray]:
    """The class of each gap, which is that of the polygon `beside` it if any, and its chance."""
    if not len(points):
        return beside, np.empty(0)
    chances = model.probabilities(np.column_stack(cells.of(*points.T)) * cells.side)
    use = np.where((beside == NONE) | (beside >= chances.shape[1]), chances.argmax(axis=1), beside)
    return use, chances[np.arange(len(use)), use]


def _percent(chances: np.ndarray) -> np.ndarray:
    return np.clip(np.round(100 * chances), 1, OBSERVED - 1).astype(int)
