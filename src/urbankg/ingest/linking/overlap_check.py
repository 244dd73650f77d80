"""Refusing a source that lies somewhere else than the rest of the graph."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import numpy as np
import polars as pl

from urbankg.errors import InputError
from urbankg.geometry import central_longitude, wrap
from urbankg.kg.graph import Graph
from urbankg.kg.layers import MAP_SOURCES, Kind
from urbankg.kg.schema import NODES, PLACE_LABELS

_MARGIN_DEGREES = 0.01  # a few POIs may lie just outside the box of a few others


def check_overlap(graph: Graph) -> None:
    """Each new source, and each new file of regions, must meet at least one of the others."""
    placed = graph.of_kind(*MAP_SOURCES, Kind.REGIONS)
    names = [layer.name for layer in placed if not layer.inputs]
    if len(names) < 2 or not graph.added.intersection(names):
        return
    boxes = {name: box for name in names if (box := _box(graph, name)) is not None}
    for name in sorted(graph.added.intersection(boxes), key=list(graph.layers).index, reverse=True):
        others = {other: box for other, box in boxes.items() if other != name}
        if not others or any(_meet(boxes[name], box) for box in others.values()):
            continue
        other = min(others)
        if _meet(boxes[name][[1, 0, 3, 2]], others[other]):
            fix = "Its latitude and longitude look swapped: exchange those columns."
        else:
            fix = "Check its area and its coordinate system (--crs), or use another graph (--db)."
        raise InputError(
            f"{name!r} lies around {_centre(boxes[name])} and does not overlap {other!r}, "
            f"which lies around {_centre(others[other])}. {fix}"
        )


@contextmanager
def staying_in_place(graph: Graph) -> Iterator[None]:
    """The sources that the block leaves must lie where the graph's sources lay before it."""

    def boxes() -> list[np.ndarray]:
        found = (
            _box(graph, layer.name) for layer in graph.of_kind(Kind.OSM, Kind.POIS, Kind.BUILDINGS)
        )
        return [box for box in found if box is not None]

    before = boxes()
    yield
    if before and not any(_meet(old, new) for new in boxes() for old in before):
        raise InputError(
            f"The graph already holds another place, around {_centre(before[0])}. "
            "Give --out a new folder, or --db another graph."
        )


def _box(graph: Graph, layer: str) -> np.ndarray | None:
    """West, south, east and north, with longitudes that run on across the antimeridian."""
    corners = [np.empty((0, 2))]
    for label in PLACE_LABELS:
        outlined = label not in ("POI", "Building", "Feature") and "west" in NODES[label]
        pairs = [("lon", "lat")] + outlined * [("west", "south"), ("east", "north")]
        for rows in graph.node_rows(label, [*chain(*pairs)], layers=[layer]).batches():
            points = pl.concat(rows.select(lon=x, lat=y) for x, y in pairs).drop_nulls()
            corners.append(_box_around(points.to_numpy()).reshape(-1, 2))
    box = _box_around(np.vstack(corners))
    return box if len(box) else None


def _box_around(points: np.ndarray) -> np.ndarray:
    lon, lat = points.T
    if not len(lon):
        return np.empty(0)
    lon = wrap(lon, central_longitude(lon))
    return np.array([lon.min(), lat.min(), lon.max(), lat.max()])


def _meet(one: np.ndarray, other: np.ndarray) -> bool:
    apart = (one[:2] + one[2:] - other[:2] - other[2:]) / 2
    reach = (one[2:] - one[:2] + other[2:] - other[:2]) / 2 + _MARGIN_DEGREES
    return bool((np.abs(wrap(apart)) <= reach).all())


def _centre(box: np.ndarray) -> str:
    lon, lat = wrap((box[:2] + box[2:]) / 2)
    return f"longitude {lon:.2f}, latitude {lat:.2f}"
