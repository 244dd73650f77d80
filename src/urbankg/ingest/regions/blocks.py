"""Road blocks at four nested levels, which cover the mapped area without gaps or overlaps.

The first level is cut from the whole area. No finer block crosses one of those, so workers divide
them further, a partition at a time.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import shapely
from scipy.spatial import KDTree

from urbankg.boxes import Box, grown
from urbankg.errors import InputError
from urbankg.geometry import Plane, repair, shapes_of
from urbankg.ingest.regions.road_network import Level, RoadNetwork
from urbankg.kg.graph import Graph
from urbankg.kg.mapped_area import mapped_area
from urbankg.workers import partition, run_all

_MAIN = ("motorway", "trunk", "primary", "secondary", "tertiary")
_MINOR = ("service", "track", "pedestrian", "footway", "path", "cycleway", "bridleway", "steps")
LEVELS = (
    Level((*_MAIN, *(f"{kind}_link" for kind in _MAIN)), 5000, 25, 2000),
    Level(("unclassified", "road"), 4000, 22, 1000),
    Level(("residential", "living_street"), 2500, 18, 500),
    Level(_MINOR, 1000, 12, 250),
)
PARTITION_BLOCKS = 128  # of the first level
_LARGE_AREA = 5e9  # square metres; beyond it the grids widen, or empty land would be most blocks
_APART = ("tunnel=yes", "footway=sidewalk", "footway=crossing")
_SAME_METRES = 1e-6


def road_blocks(graph: Graph, depth: int) -> np.ndarray:
    """The WGS84 polygons of one level, from south to north."""
    return _blocks(graph, [depth])[0]


def nested_blocks(graph: Graph) -> list[np.ndarray]:
    """The polygons of every level."""
    return _blocks(graph, range(1, len(LEVELS) + 1))


def street_lines(graph: Graph, near: Box) -> np.ndarray:
    """The WGS84 lines of the roads that bound blocks of level 3."""
    return shapes_of(_roads(graph, LEVELS[:3], near))


def _blocks(graph: Graph, depths: Sequence[int]) -> list[np.ndarray]:
    if not graph.node_rows("Road", ["layer"]).height:
        raise InputError("Road blocks need roads, and the graph has none. Use h3:9 or grid:500.")
    area = mapped_area(graph)
    # Whole doublings, so that the grids of all levels still line up.
    widen = 2 ** math.ceil(math.log(max(area.shape.area / _LARGE_AREA, 1), 4))
    first, *finer = (replace(it, cut_side=it.cut_side * widen) for it in LEVELS[: max(depths)])
    main_roads = _lines(_roads(graph, [first]), first, area.plane)
    network = RoadNetwork.around(area.shape).divided(main_roads, first)
    found = [network.blocks()] if 1 in depths else []

    def task(part: RoadNetwork) -> tuple[Any, ...]:
        box = shapely.total_bounds(area.plane.to_degrees(part.faces))
        roads = _roads(graph, finer, None if part is network else grown(box, 100))
        return part, roads, dict(enumerate(finer, 2)), depths, area.plane

    parts = run_all(_subdivide, map(task, _partitions(network))) if finer else ()
    found += map(_stitched, zip(*parts, strict=True))
    return [repair(area.plane.to_degrees(_northwards(blocks))) for blocks in found]


def _partitions(network: RoadNetwork) -> Iterator[RoadNetwork]:
    numbers, first = np.unique(network.block, return_index=True)
    groups = partition(shapely.bounds(network.faces[first])[:, :2], PARTITION_BLOCKS)
    if len(groups) == 1:
        yield network
        return
    lines = shapely.STRtree(shapely.get_parts(network.lines))
    for group in groups:
        own = np.isin(network.block, numbers[group])
        near = lines.geometries[np.unique(lines.query(network.faces[own])[1])]
        # Copies, since GEOS keeps state in a geometry, which threads must not share.
        yield RoadNetwork(shapely.force_2d(near), network.faces[own], network.block[own])


def _subdivide(
    network: RoadNetwork,
    roads: pl.DataFrame,
    levels: dict[int, Level],
    depths: Sequence[int],
    plane: Plane,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each of the depths, the blocks and the vertices that they add to the partition's rim."""
    found, before = [], np.ascontiguousarray(network.rim()).view(complex)
    faces = shapely.STRtree(network.faces)
    for depth, level in levels.items():
        lines = _lines(roads, level, plane)
        network = network.divided(lines[np.unique(faces.query(lines)[0])], level)
        if depth in depths:
            rim = np.ascontiguousarray(network.rim())
            found.append((network.blocks(), rim[~np.isin(rim.view(complex), before).ravel()]))
    return found


def _stitched(parts: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """A cut that ends on a seam leaves a vertex on one side. The other side gets it too."""
    blocks, added = (np.concatenate(column) for column in zip(*parts, strict=True))
    if len(parts) == 1 or not len(added):
        return blocks
    repeats = KDTree(added).query_pairs(_SAME_METRES, output_type="ndarray")[:, 1]
    points = shapely.points(np.delete(added, repeats, axis=0))
    block, point = shapely.STRtree(points).query(blocks, "dwithin", _SAME_METRES)
    touched, number = np.unique(block, return_inverse=True)
    targets = shapely.multipoints(points[point], indices=number)
    blocks[touched] = shapely.snap(blocks[touched], targets, _SAME_METRES)
    return blocks


def _northwards(blocks: np.ndarray) -> np.ndarray:
    x, y = shapely.get_coordinates(shapely.centroid(blocks)).T
    return blocks[np.lexsort([x, y])]


def _roads(graph: Graph, levels: Sequence[Level], near: Box | None = None) -> pl.DataFrame:
    """Tunnels divide nothing on the ground, and pavements only double their street."""
    is_apart = pl.col("tag").is_in(_APART)
    is_wanted = pl.col("tag").is_in([tag for level in levels for tag in _tags(level)])
    of = near and graph.nodes("Road", ["lon", "lat"], near=near)
    tags = graph.tagged("Road", is_apart | (is_wanted & (pl.col("rank") == 0)), of=of)
    main = tags.join(tags.filter(is_apart), on="id", how="anti")
    is_main = pl.col("id").is_in(main["id"].implode())
    roads = graph.nodes("Road", ["geometry"], where=is_main, near=near)
    return roads.join(main, on="id", maintain_order="left")


def _tags(level: Level) -> list[str]:
    return [f"highway={kind}" for kind in level.highways]


def _lines(roads: pl.DataFrame, level: Level, plane: Plane) -> np.ndarray:
    """Rounded, as a junction by the antimeridian has a longitude a whole turn apart in each way."""
    chosen = roads.filter(pl.col("tag").is_in(_tags(level)))
    return shapely.transform(plane.to_metres(shapes_of(chosen)), lambda xy: xy.round(3))
