"""Road blocks at four nested levels, which cover the mapped area without gaps or overlaps."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from urbankg.errors import InputError
from urbankg.geometry import repair, shapes_of
from urbankg.ingest.mapped_area import mapped_area
from urbankg.kg.graph import Graph


@dataclass(frozen=True)
class Level:
    """Each level splits the blocks of the one above along its own roads. Sizes are in metres."""

    highways: tuple[str, ...]
    min_area: float
    min_width: float
    cut_side: float  # a block larger than two such squares is cut along a grid


_MAIN = ("motorway", "trunk", "primary", "secondary", "tertiary")
_MINOR = ("service", "track", "pedestrian", "footway", "path", "cycleway", "bridleway", "steps")
LEVELS = (
    Level((*_MAIN, *(f"{kind}_link" for kind in _MAIN)), 5000, 25, 2000),
    Level(("unclassified", "road"), 4000, 22, 1000),
    Level(("residential", "living_street"), 2500, 18, 500),
    Level(_MINOR, 1000, 12, 250),
)


def nested_blocks(graph: Graph, depth: int = len(LEVELS)) -> list[np.ndarray]:
    """WGS84 polygons for each level down to `depth`, from south to north."""
    roads = _roads(graph)
    if roads.is_empty():
        raise InputError("Road blocks need roads, and the graph has none. Use h3:9 or grid:500.")
    area = mapped_area(graph)
    parts = shapely.get_parts(area.shape)
    blocks, levels = parts[shapely.area(parts) > 1], []
    for level in LEVELS[:depth]:
        chosen = roads.filter(pl.col("tag").is_in([f"highway={kind}" for kind in level.highways]))
        blocks = _split(blocks, area.plane.to_metres(shapes_of(chosen)), level)
        blocks = _split(blocks, _grid_lines(blocks, level.cut_side), level)
        x, y = shapely.get_coordinates(shapely.centroid(blocks)).T
        blocks = blocks[np.lexsort([x, y])]
        levels.append(repair(area.plane.to_degrees(blocks)))
    return levels


def _roads(graph: Graph) -> pl.DataFrame:
    """Tunnels divide nothing on the ground, and pavements only double their street."""
    tags = graph.edges(("Road", "HAS_TAG", "Tag"), ["rank"]).rename(
        {"source": "id", "target": "tag"}
    )
    apart = tags.filter(pl.col("tag").is_in(["tunnel=yes", "footway=sidewalk", "footway=crossing"]))
    main = tags.filter(pl.col("rank") == 0).join(apart, on="id", how="anti")
    return graph.nodes("Road", ["geometry"]).join(main, on="id", maintain_order="left")


def _split(parents: np.ndarray, lines: np.ndarray, level: Level) -> np.ndarray:
    """All outlines are noded together, so that neighbours share their vertices exactly."""
    if not len(lines):
        return parents
    outlines = shapely.get_parts(np.concatenate([shapely.boundary(parents), lines]))
    noded = shapely.union_all([shapely.multilinestrings(outlines)])
    faces = shapely.get_parts(shapely.polygonize([noded]))
    parent, face = shapely.STRtree(shapely.point_on_surface(faces)).query(parents, "contains")
    face, first = np.unique(face, return_index=True)
    faces = faces[face]
    group = _absorb_slivers(faces, parent[first], level)
    order = np.argsort(group, kind="stable")
    members = np.split(faces[order], np.flatnonzero(np.diff(group[order])) + 1)
    return np.array([part[0] if len(part) == 1 else shapely.union_all(part) for part in members])


def _absorb_slivers(faces: np.ndarray, parent: np.ndarray, level: Level) -> np.ndarray:
    """A group for each face: a sliver joins the sibling with which it shares the most border."""
    borders = _shared_borders(faces)
    a, b, length = (borders[column].to_numpy() for column in ("a", "b", "length"))
    siblings = parent[a] == parent[b]
    a, b, length = a[siblings], b[siblings], length[siblings]
    face_area, face_perimeter = shapely.area(faces), shapely.length(faces)
    group = np.arange(len(faces))
    while True:
        inner = group[a] == group[b]
        area = np.bincount(group, face_area)
        perimeter = np.bincount(group, face_perimeter)
        perimeter -= np.bincount(group[a[inner]], length[inner], minlength=len(area))
        is_sliver = (area < level.min_area) | (2 * area < level.min_width * perimeter)
        open_ = ~inner & is_sliver[group[a]]
        if not open_.any():
            return group
        choices = (
            pl.DataFrame({"a": group[a[open_]], "b": group[b[open_]], "length": length[open_]})
            .group_by("a", "b")
            .agg(pl.col("length").sum().round(3))
            .sort("length", "b")
            .unique("a", keep="last")
        )
        joins = (np.ones(choices.height), (choices["a"].to_numpy(), choices["b"].to_numpy()))
        _, merged = connected_components(coo_array(joins, shape=(len(area),) * 2), directed=False)
        group = merged[group]


def _shared_borders(faces: np.ndarray) -> pl.DataFrame:
    """`a`, `b` and `length` of each segment between two faces, once from either side."""
    rings, face = shapely.get_rings(faces, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    within = ring[1:] == ring[:-1]
    x, y = (points[1:] + points[:-1])[within].T  # twice the midpoint names a segment
    length = np.hypot(*np.diff(points, axis=0)[within].T)
    sides = pl.DataFrame({"x": x, "y": y, "a": face[ring[1:][within]], "length": length})
    pairs = sides.join(sides.select("x", "y", b="a"), on=["x", "y"], maintain_order="left")
    return pairs.filter(pl.col("a") != pl.col("b"))


def _grid_lines(blocks: np.ndarray, side: float) -> np.ndarray:
    lines = []
    for block in blocks[shapely.area(blocks) > 2 * side**2]:
        west, south, east, north = block.bounds
        xs = np.arange(np.ceil(west / side), east / side) * side
        ys = np.arange(np.ceil(south / side), north / side) * side
        grid = shapely.MultiLineString(
            [[(x, south - 1), (x, north + 1)] for x in xs]
            + [[(west - 1, y), (east + 1, y)] for y in ys]
        )
        # A little past the outline, so that rounding cannot leave a line short of it.
        lines.append(shapely.intersection(grid, shapely.buffer(block, 0.01, quad_segs=1)))
    parts = shapely.get_parts(np.array(lines, dtype=object))
    return parts[shapely.length(parts) > 0]
