"""The objects of an OSM extract that show where it ends.

An extract keeps each way whole if any node of it is inside, with the tagged nodes along it, and
often the members of routes and boundaries too. So long ways, signals, pylons, stops and the names
of towns may lie far outside. Buildings, other small things and the junctions of minor roads do not.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely

from urbankg.boxes import BOX
from urbankg.geometry import (
    Plane,
    boxes_near,
    corners_of,
    densified,
    points_in_boxes,
    polygon_at,
    repair,
    shapes_of,
)
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Layer
from urbankg.kg.staging import Rows, Staging
from urbankg.packed_shapes import BATCH

_MAX_SMALL_AREA = 50_000  # square metres
_SHORT_ROAD = 800  # metres; two long roads that leave the extract may meet again outside
_ROAD_STEP = 100  # metres between the points that stand for a road
_POINT = ["lon", "lat"]
_THROUGH_ROADS = "^highway=(motorway|trunk|primary|secondary|tertiary|cycleway)"
_FAR_REACHING = (
    "^(public_transport|railway|highway|aerialway|route|power|place|seamark:type)="
    "|^amenity=(bus_station|ferry_terminal)$|^natural=(bay|strait|reef|shoal)$"
)


@dataclass(frozen=True)
class MapObjects:
    """Points are (n, 2) arrays and shapes are shapely arrays, all in the metres of `plane`."""

    plane: Plane
    anchors: np.ndarray  # points that are surely inside the extract
    built: np.ndarray  # buildings, and points along roads
    roads: pl.DataFrame  # their boxes in degrees
    touching: pl.DataFrame  # the boxes of objects that surely reach into the extract
    coast: np.ndarray  # directed lines, joined up, with the land on their left
    ferries: np.ndarray
    districts: np.ndarray

    @classmethod
    def read(cls, graph: Graph, source: Layer) -> MapObjects | None:
        """None for an extract without a POI, a building or a road."""

        def nodes(label: str, *columns: str) -> pl.DataFrame:
            return graph.nodes(label, ["lon", "lat", *columns], layers=[source.name])

        def tagged(label: str, pattern: str) -> pl.Expr:
            found = graph.tagged(label, pl.col("tag").str.contains(pattern), layers=[source.name])
            return pl.col("id").is_in(found["id"].implode())

        buildings = graph.node_rows("Building", ["lon", "lat"], layers=[source.name]).collect()
        roads = graph.node_rows("Road", ["lon", "lat"], layers=[source.name]).collect()
        small = {label: nodes(label, "area", *BOX) for label in ("POI", "Feature", "Parcel")}
        # Whether a parcel is also a POI depends on its class, and the area must not.
        pois = small["POI"].join(small["Parcel"], on="id", how="anti")
        placed = pl.concat(rows["lon", "lat"] for rows in (pois, buildings, roads))
        if placed.is_empty():
            return None
        plane, lines = Plane.of(placed), nodes("Line", "geometry")
        is_relation = pl.col("id").str.starts_with("relation/")
        is_small = (pl.col("area").fill_null(0) < _MAX_SMALL_AREA) & ~is_relation
        things = pl.concat(
            rows.filter(is_small & ~tagged(label, _FAR_REACHING)) for label, rows in small.items()
        )
        things = _outside_of(things, pl.concat(small.values()).filter(is_relation), plane)
        boxes, along, on_roads = [], [], []
        with closing(Staging()) as staging:
            is_minor = ~tagged("Road", _THROUGH_ROADS)
            for batch in _road_batches(graph, source.name):
                batch = batch.with_columns(minor=is_minor, short=pl.col("length") < _SHORT_ROAD)
                shapes = shapes_of(batch)
                boxes.append(batch.select("minor", *BOX))
                along.append(densified(plane.to_metres(shapes), _ROAD_STEP)[0])
                on_roads.append(staging.keep(_vertices(batch, shapes)))
            vertices = staging.by_place(Rows.concat(on_roads))
            on_lines = shapely.get_coordinates(shapes_of(lines))
            on_ways = pl.concat(
                [pl.LazyFrame(on_lines, _POINT, orient="row"), vertices.scan().select(_POINT)]
            )
            shared = on_ways.join(things.lazy(), on=_POINT, how="semi").collect()
            things = things.join(shared, on=_POINT, how="anti", maintain_order="left")
            junctions = _junctions(vertices)
        roads = pl.concat(boxes)
        anchors = pl.concat(rows["lon", "lat"] for rows in (buildings, things, junctions))
        points = pl.concat([buildings, things.filter(pl.col("area").is_null())], how="diagonal")
        points = points.select(west="lon", south="lat", east="lon", north="lat")
        built = np.vstack([plane.xy(buildings), *along])

        def lines_tagged(tag: str) -> np.ndarray:
            return shapely.get_parts(plane.to_metres(shapes_of(lines.filter(tagged("Line", tag)))))

        coast = shapely.multilinestrings(lines_tagged("^natural=coastline$"))
        ferries = lines_tagged("^route=ferry$")
        if len(ferries) and coast.is_empty:  # one on a mapped lake or river says nothing of the sea
            parcels = plane.to_metres(shapes_of(nodes("Parcel", "geometry")))
            middles = shapely.line_interpolate_point(ferries, 0.5, normalized=True)
            ferries = ferries[polygon_at(parcels, shapely.get_coordinates(middles)) < 0]
        return cls(
            plane,
            plane.xy(anchors),
            built if len(built) else plane.xy(pois),
            boxes_near(roads[BOX], plane.lon),
            boxes_near(pl.concat([points, roads.filter("minor")[BOX]]), plane.lon),
            shapely.get_parts(shapely.line_merge(coast, directed=True)),
            ferries,
            repair(plane.to_metres(shapes_of(nodes("District", "geometry")))),
        )


def _outside_of(things: pl.DataFrame, relations: pl.DataFrame, plane: Plane) -> pl.DataFrame:
    """Without polygons in the box of a multipolygon, whose holes come with it from anywhere."""
    boxes = shapely.box(*boxes_near(relations[BOX].drop_nulls(), plane.lon).to_numpy().T)
    _, within = points_in_boxes(boxes, *boxes_near(things["lon", "lat"], plane.lon).to_numpy().T)
    is_within = pl.Series(np.isin(np.arange(things.height), within))
    return things.filter(pl.col("area").is_null() | ~is_within)


def _road_batches(graph: Graph, layer: str) -> Iterator[pl.DataFrame]:
    """At least one, and each small enough to unpack."""
    roads = graph.node_rows("Road", ["id", "geometry", "length", *BOX], layers=[layer])
    yield roads.scan().clear().collect()
    for rows in roads.batches():
        yield from rows.iter_slices(BATCH)


def _vertices(roads: pl.DataFrame, shapes: np.ndarray) -> pl.DataFrame:
    """`lon`, `lat`, the number of `arms` that leave there, and the flags of each vertex's road."""
    points, part, road = corners_of(shapes)
    is_end = (np.diff(part, prepend=-1) != 0) | (np.diff(part, append=-1) != 0)
    arms = 2 - is_end.astype(np.int8)
    return roads["minor", "short"][road[part]].with_columns(
        lon=points[:, 0], lat=points[:, 1], arms=arms
    )


def _junctions(vertices: Rows) -> pl.DataFrame:
    """Those of minor and of short roads. On disk, equal points are in the same partition."""
    return pl.concat(
        rows.group_by(_POINT)
        .agg(pl.col("arms").sum(), pl.any("minor"), pl.any("short"))
        .filter(pl.col("arms") >= 3, "minor", "short")
        for rows in (vertices.batches() if vertices.is_on_disk else [vertices.collect()])
    )
