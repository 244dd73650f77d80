"""Dividing ground along roads, one level after another. All shapes are in metres.

One network of lines grows from level to level, so neighbours share their vertices exactly, and a
road that one level passed over still divides the next. A block is a group of the network's faces.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

# A long sliver, such as a dual carriageway, is cut up so that each piece joins the block beside it.
_SLIVER_PIECE = 100
_OVERSHOOT = 0.01  # so that rounding cannot leave a cut short of the outline


@dataclass(frozen=True)
class Level:
    """Each level splits the blocks of the one above along its own roads. Sizes are in metres."""

    highways: tuple[str, ...]
    min_area: float
    min_width: float
    cut_side: float  # a block larger than two such squares is cut along a grid

    def is_sliver(self, area: np.ndarray, perimeter: np.ndarray) -> np.ndarray:
        return (area < self.min_area) | (2 * area < self.min_width * perimeter)


@dataclass(frozen=True)
class RoadNetwork:
    lines: np.ndarray  # noded, with those that enclose nothing yet
    faces: np.ndarray  # those on mapped ground
    block: np.ndarray  # of each face

    @classmethod
    def around(cls, land: shapely.Geometry) -> RoadNetwork:
        faces = shapely.get_parts(land)
        faces = faces[shapely.area(faces) > 1]
        return cls(shapely.get_rings(faces), faces, np.arange(len(faces)))

    def divided(self, roads: np.ndarray, level: Level) -> RoadNetwork:
        network = self._split(roads)
        network = network._split(_cuts(network.faces, level))
        block = _absorb_slivers(network.faces, network.block, level)
        return RoadNetwork(network.lines, network.faces, block)

    def blocks(self) -> np.ndarray:
        order = np.argsort(self.block, kind="stable")
        members = np.split(self.faces[order], np.flatnonzero(np.diff(self.block[order])) + 1)
        return np.array([shapely.union_all(part) if len(part) > 1 else part[0] for part in members])

    def rim(self) -> np.ndarray:
        """The vertices of the outline around all faces."""
        outer = _sides(self.faces).filter(pl.struct("x", "y").is_unique())
        return outer["start_x", "start_y"].to_numpy()

    def _split(self, more: np.ndarray) -> RoadNetwork:
        if not len(more):
            return self
        both = [shapely.multilinestrings(shapely.get_parts(lines)) for lines in (self.lines, more)]
        noded = shapely.line_merge(shapely.union_all(both))
        pieces = shapely.get_parts(shapely.polygonize([noded]))
        inner = shapely.STRtree(shapely.point_on_surface(pieces))
        face, piece = inner.query(self.faces, "intersects")
        piece, first = np.unique(piece, return_index=True)
        return RoadNetwork(np.array([noded]), pieces[piece], self.block[face[first]])


def _cuts(faces: np.ndarray, level: Level) -> np.ndarray:
    area, perimeter = shapely.area(faces), shapely.length(faces)
    is_strip = level.is_sliver(area, perimeter) & (perimeter > 4 * _SLIVER_PIECE)
    huge = faces[(area > 2 * level.cut_side**2) & ~is_strip]
    return np.concatenate(
        [
            _parallels(chosen, side, axis)
            for chosen, side in ((huge, level.cut_side), (faces[is_strip], _SLIVER_PIECE))
            for axis in (0, 1)
        ]
    )


def _parallels(faces: np.ndarray, side: float, axis: int) -> np.ndarray:
    """The stretches inside the faces of the lines on which x (axis 0) or y is a whole `side`."""
    bounds = shapely.bounds(faces).reshape(-1, 2, 2)
    first, last = np.floor(bounds[:, :, axis].T / side).astype(int)
    face = np.repeat(np.arange(len(faces)), last - first)
    ends = bounds[face] + [[-1], [1]]
    steps = first[face] + 1 + np.arange(len(face)) - np.searchsorted(face, face)
    ends[:, :, axis] = side * steps[:, None]
    inside = shapely.get_parts(shapely.intersection(shapely.linestrings(ends), faces[face]))
    ends = shapely.bounds(inside[shapely.length(inside) > 0]).reshape(-1, 2, 2)
    ends += [[-_OVERSHOOT], [_OVERSHOOT]]
    ends[:, :, axis] = side * np.round(ends[:, :, axis] / side)
    return shapely.linestrings(ends)


def _absorb_slivers(faces: np.ndarray, parent: np.ndarray, level: Level) -> np.ndarray:
    """A group for each face: a sliver joins the sibling with which it shares the most border.

    It joins another sliver only if it touches no proper block, or they would chain along roads.
    """
    borders = _shared_borders(faces)
    a, b, length = (borders[column].to_numpy() for column in ("a", "b", "length"))
    siblings = parent[a] == parent[b]
    a, b, length = a[siblings], b[siblings], length[siblings]
    face_area, face_perimeter = shapely.area(faces), shapely.length(faces)
    group, settled = np.arange(len(faces)), np.zeros(len(faces), bool)
    while True:
        inner = group[a] == group[b]
        area = np.bincount(group, face_area)
        perimeter = np.bincount(group, face_perimeter)
        perimeter -= np.bincount(group[a[inner]], length[inner], minlength=len(area))
        settled = (~level.is_sliver(area, perimeter) | (np.bincount(group, settled) > 0))[group]
        open_ = ~inner & ~settled[a]
        if not open_.any():
            return group
        sides = {"a": group[a], "b": group[b], "settled": settled[b], "length": length}
        choices = (
            pl.DataFrame(sides)
            .filter(open_)
            .group_by("a", "b", "settled")
            .agg(pl.col("length").sum().round(3))
            .sort("settled", "length", "b")
            .unique("a", keep="last")
        )
        joins = (np.ones(choices.height), (choices["a"].to_numpy(), choices["b"].to_numpy()))
        _, merged = connected_components(coo_array(joins, shape=(len(area),) * 2), directed=False)
        group = merged[group]


def _shared_borders(faces: np.ndarray) -> pl.DataFrame:
    """`a`, `b` and `length` of each segment between two faces, once from either side."""
    sides = _sides(faces).select("x", "y", "a", "length")
    pairs = sides.join(sides.select("x", "y", b="a"), on=["x", "y"], maintain_order="left")
    return pairs.filter(pl.col("a") != pl.col("b"))


def _sides(faces: np.ndarray) -> pl.DataFrame:
    """Each segment of the face `a`. Twice its midpoint, `x` and `y`, names it from either side."""
    rings, face = shapely.get_rings(faces, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    within = ring[1:] == ring[:-1]
    start, end = points[:-1][within], points[1:][within]
    sides = pl.DataFrame(
        np.hstack([start + end, start]), ["x", "y", "start_x", "start_y"], orient="row"
    )
    return sides.with_columns(a=face[ring[1:][within]], length=np.hypot(*(end - start).T))
