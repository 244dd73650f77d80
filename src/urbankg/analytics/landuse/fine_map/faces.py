"""The faces that a set of lines in degrees encloses. Neighbours share their vertices exactly."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from urbankg.analytics.landuse.fine_map.pieces import components
from urbankg.analytics.landuse.fine_map.scanlines import Segments, meets
from urbankg.boxes import Box
from urbankg.packed_shapes import BATCH, PackedShapes, pack
from urbankg.workers import run_all

SEGMENTS_A_TILE = 20_000  # on average
# Vertices are rounded as OpenStreetMap's are, to about a centimetre. In full precision, lines that
# almost coincide, such as a coast and the beach along it, make the overlay fail now and then.
_DECIMALS = 7
_STEP = 10.0**-_DECIMALS


@dataclass(frozen=True)
class Faces:
    """A face that spans several tiles has a polygon in each."""

    polygons: PackedShapes
    face: np.ndarray  # of each polygon
    area: np.ndarray  # of each face, in square degrees
    points: np.ndarray  # one inside each face
    contact: pl.DataFrame  # faces `a` and `b`, and the `length` of their common edge; both ways

    @classmethod
    def of(cls, lines: Segments) -> Faces:
        """All faces in a box around the lines, the one outside them included."""
        low, high = np.nanmin(lines.bounds[:, :2], axis=0), np.nanmax(lines.bounds[:, 2:], axis=0)
        count = int(np.ceil((len(lines.ends) / SEGMENTS_A_TILE) ** 0.5))
        # Uneven margins keep the tiles' edges off the round coordinates at which lines are drawn.
        span = high - low + 1000 * _STEP
        edges = np.linspace(low - span / 97.3, high + span / 89.1, count + 1)
        xs, ys = edges.round(_DECIMALS).T.tolist()
        boxes = [(w, s, e, n) for (w, e), (s, n) in product(pairwise(xs), pairwise(ys))]
        tiles = [*run_all(_polygonise, ((_segments_in(lines, box), box) for box in boxes))]
        del lines
        firsts = np.cumsum([0, *(len(tile.area) for tile in tiles)])
        points, area, crossing, rim = (
            np.concatenate([getattr(tile, name) for tile in tiles])
            for name in ("points", "area", "crossing", "rim")
        )
        numbered = [*zip(tiles, firsts.tolist(), strict=False)]
        one, other = _twins(rim)
        on_rim = np.concatenate([tile.on_rim + first for tile, first in numbered])
        seams = _contact(on_rim[one], on_rim[other], rim[one])
        # Rounding can lay a stretch of a real line on the seam, and that still parts two faces.
        middles = shapely.points((rim[one, :2] + rim[one, 2:]) / 2)
        real = shapely.STRtree(shapely.linestrings(crossing.reshape(-1, 2, 2)))
        is_real = np.isin(np.arange(len(one)), real.query(middles, "dwithin", _STEP)[0])
        face = components(len(area), *seams.filter(~is_real)["a", "b"].to_numpy().T)
        inner = (tile.contact.with_columns(pl.col("a", "b") + first) for tile, first in numbered)
        pairs = pl.concat([*inner, seams.filter(is_real)])
        pairs = pairs.with_columns(pl.Series(name, face[pairs[name]]) for name in "ab")
        both = pl.concat([pairs, pairs.select(a="b", b="a", length="length")])
        contact = both.group_by("a", "b", maintain_order=True).sum()
        largest = np.lexsort([-area, face])
        largest = largest[np.unique(face[largest], return_index=True)[1]]
        polygons = PackedShapes(pl.concat([tile.polygons for tile in tiles]))
        return cls(polygons, face, np.bincount(face, area), points[largest], contact)

    def dissolve(self, owner: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Polygons of the adjoining faces that have one owner, and that owner, in batches.

        The owner -1 is left out.
        """
        a, b = self.contact["a", "b"].to_numpy().T
        alike = owner[a] == owner[b]
        kept = np.flatnonzero(owner[self.face] >= 0)
        group = components(len(owner), a[alike], b[alike])[self.face[kept]]
        order = np.argsort(group, kind="stable")
        kept, group = kept[order], group[order]
        for rows in np.split(np.arange(len(kept)), np.searchsorted(group, group[BATCH::BATCH])):
            _, first, count = np.unique(group[rows], return_index=True, return_counts=True)
            polygons = self.polygons[kept[rows]]
            merged = polygons[first]
            for number in np.flatnonzero(count > 1):
                members = polygons[first[number] :][: count[number]]
                union = shapely.coverage_union_all(members)
                # The quick union leaves rings that touch themselves. A repair would drop vertices.
                merged[number] = union if union.is_valid else shapely.union_all(members)
            parts, part_of = shapely.get_parts(merged, return_index=True)
            yield parts, owner[self.face[kept[rows[first]]]][part_of]


class _Tile(NamedTuple):
    polygons: pl.Series
    points: np.ndarray  # one in each polygon
    area: np.ndarray
    contact: pl.DataFrame  # between its own polygons
    rim: np.ndarray  # the segments along its edge
    on_rim: np.ndarray  # the polygon of each of those
    crossing: np.ndarray  # the lines' segments that reach its edge


def _segments_in(lines: Segments, box: Box) -> np.ndarray:
    """They are not clipped, so that two tiles find the same points on their common edge."""
    west, south, east, north = box
    around = west - 2 * _STEP, south - 2 * _STEP, east + 2 * _STEP, north + 2 * _STEP
    ends = lines.near(around)[0].round(_DECIMALS)
    start, end = ends[:, :2], ends[:, 2:]
    return ends[meets(np.hstack([np.minimum(start, end), np.maximum(start, end)]), around)]


def _polygonise(ends: np.ndarray, box: Box) -> _Tile:
    # Neighbouring parcels draw their common edge twice, and noding is slowest where lines overlap.
    ends = ends[pl.Series(_fingerprints(ends)).is_first_distinct().to_numpy()]
    is_first = np.ones(len(ends) + 1, bool)
    is_first[1:-1] = (ends[1:, :2] != ends[:-1, 2:]).any(axis=1)
    is_vertex = np.column_stack([is_first[:-1], np.ones(len(ends), bool)])
    line = np.repeat(np.cumsum(is_first[:-1]) - 1, is_vertex.sum(axis=1))
    vertices = np.vstack([ends.reshape(-1, 2, 2)[is_vertex], shapely.box(*box).exterior.coords])
    chains = shapely.linestrings(
        vertices, indices=np.concatenate([line, [is_first[:-1].sum()] * 5])
    )
    noded = shapely.union_all(chains, grid_size=_STEP)
    polygons = shapely.get_parts(shapely.polygonize([noded]))
    inner = shapely.get_coordinates(shapely.point_on_surface(polygons))
    inside = meets(np.hstack([inner, inner]), box)
    clearance = np.minimum(ends - np.tile(box[:2], 2), np.tile(box[2:], 2) - ends).min(axis=1)
    polygons = polygons[inside]
    edges = Segments.of(polygons)
    polygon = np.repeat(np.arange(len(polygons)), np.diff(edges.first))
    one, other = _twins(edges.ends)
    contact = _contact(polygon[one], polygon[other], edges.ends[one])
    is_rim = np.ones(len(polygon), bool)
    is_rim[one] = is_rim[other] = False
    return _Tile(
        pack(polygons),
        inner[inside],
        shapely.area(polygons),
        contact.group_by("a", "b", maintain_order=True).sum(),
        edges.ends[is_rim],
        polygon[is_rim],
        ends[clearance < 2 * _STEP],
    )


def _fingerprints(ends: np.ndarray) -> np.ndarray:
    """A number for each segment that is the same whichever way it runs. -0.0 counts as 0."""
    first, second = (
        pl.DataFrame(point + 0.0, orient="row").hash_rows() for point in np.hsplit(ends, 2)
    )
    return first.to_numpy() + second.to_numpy()


def _twins(ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two numbers of each segment that comes twice."""
    prints = _fingerprints(ends)
    order = np.argsort(prints)
    twin = np.flatnonzero(np.diff(prints[order]) == 0)
    return order[twin], order[twin + 1]


def _contact(a: np.ndarray, b: np.ndarray, ends: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"a": a, "b": b, "length": np.hypot(*(ends[:, :2] - ends[:, 2:]).T)})
