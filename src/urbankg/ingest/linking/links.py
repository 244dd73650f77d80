"""The edges between each region set and each source, made wherever they are missing."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import polars as pl

from urbankg.boxes import BOX, box_of
from urbankg.geometry import Plane, boxes_near, metres_per_degree
from urbankg.ingest.linking import overlays
from urbankg.ingest.linking.districts import DistrictLinker
from urbankg.kg.graph import EdgeName, Graph, NewRows
from urbankg.kg.layers import MAP_SOURCES, Kind, Layer
from urbankg.kg.staging import Rows
from urbankg.progress import stage
from urbankg.workers import partition, run_all

PARTITION_REGIONS = 256
# Parcels and blocks that a street divides are still neighbours.
MAX_GAP_METRES = 50
_POINT_BOX = ("lon", "lat", "lon", "lat")

Edges = dict[EdgeName, NewRows]
Overlay = Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame]


def link(graph: Graph) -> None:
    """Links are layers of their own, so that they go when either side does."""
    sources = graph.of_kind(*MAP_SOURCES, Kind.TILES, Kind.LOGS)
    for districts in graph.of_kind(Kind.OSM, Kind.DISTRICTS):
        _link_districts(graph, districts.name)
    for region_set in graph.of_kind(Kind.REGIONS):
        linker = _Linker(graph, region_set.name)
        _put_missing(graph, (region_set.name,), linker.among_regions)
        for source in sources:
            _put_missing(graph, (region_set.name, source.name), partial(linker.to, source.name))


def _link_districts(graph: Graph, name: str) -> None:
    linker = cache(partial(DistrictLinker, graph, name))  # read only if some link is missing

    def to_places(source: str) -> Edges:
        return linker().places(source) | (linker().nesting() if source == name else {})

    sources = (layer.name for layer in graph.of_kind(Kind.OSM, Kind.POIS, Kind.BUILDINGS))
    for source in sorted({name, *sources}):
        _put_missing(graph, tuple(dict.fromkeys([name, source])), partial(to_places, source))


def _put_missing(graph: Graph, inputs: tuple[str, ...], make: Callable[[], Edges]) -> None:
    name = "~".join(["links", *inputs])
    if name not in graph.layers:
        with stage(f"Linking {' and '.join(inputs)}"):
            graph.put(Layer(name, Kind.LINKS, inputs, priority=0), edges=make())


class _Linker:
    def __init__(self, graph: Graph, region_set: str) -> None:
        self._graph, self._region_set = graph, region_set

    def among_regions(self) -> Edges:
        regions = self._read_regions()
        gap = min(MAX_GAP_METRES, float(regions["area"].sqrt().to_numpy().mean()) / 4)
        degree = float(metres_per_degree(regions["lat"].abs().to_numpy().max())[0])
        overlay = partial(overlays.neighbours, plane=self._plane, gap=gap)
        pairs = self._meet(overlay, regions, margin=2 * gap / degree)
        both_ways = [
            pairs.select(source=a, target=b) for a, b in (pairs.columns, pairs.columns[::-1])
        ]
        return {("Region", "NEARBY", "Region"): pl.concat(both_ways)}

    def to(self, source: str) -> Edges:
        if self._graph.layers[source].kind == Kind.RASTER:
            from urbankg.ingest.rasters.summaries import summary_edges

            return {**summary_edges(self._graph, self._region_set, source)}

        def read(label: str, *columns: str) -> pl.DataFrame:
            return self._graph.nodes(label, columns, layers=[source])

        def from_region(meetings: pl.DataFrame) -> pl.DataFrame:
            return meetings.rename({"region": "source", "place": "target"})

        def in_batches(
            label: str, columns: list[str], edges_of: Callable[[pl.DataFrame], Rows]
        ) -> Rows:
            places = self._graph.node_rows(label, ["id", *columns], layers=[source])
            return Rows.concat(map(edges_of, places.batches()))

        def inside(points: pl.DataFrame) -> Rows:
            found = self._locate(points).select(source="place", target="region")
            return self._graph.staging.keep(found).lying_in(box_of(points))

        def along(lines: pl.DataFrame) -> Rows:
            found = self._meet(overlays.lengths_within, lines, 2 * overlays.BORDER_TOLERANCE)
            return self._graph.staging.keep(from_region(found))

        regions = self._read_regions()
        edges: Edges = {}
        for label in ("POI", "Building", "Feature", "Stop"):
            edges[label, "IN_REGION", "Region"] = in_batches(label, ["lon", "lat"], inside)
        for label in ("Road", "Line"):
            columns = ["geometry", "length", *BOX]
            edges["Region", f"HAS_{label.upper()}", label] = in_batches(label, columns, along)
        tiles = self._meet(overlays.areas_within, read("Tile", "geometry", *BOX))
        edges["Tile", "COVERS", "Region"] = tiles.rename({"place": "source", "region": "target"})
        parcels = read("Parcel", "lon", "lat", "geometry", "area", *BOX)
        edges["Region", "OVERLAPS", "Parcel"] = from_region(self._overlaps(parcels))
        return edges | DistrictLinker(self._graph, source).regions(regions)

    def _read_regions(self) -> pl.DataFrame:
        columns = ["lon", "lat", "geometry", "area", *BOX]
        regions = self._graph.nodes("Region", columns, layers=[self._region_set])
        self._plane = Plane.of(regions)
        self._regions = boxes_near(regions, self._plane.lon).with_row_index("row")
        groups = partition(self._regions.select("lon", "lat").to_numpy(), PARTITION_REGIONS)
        outlines = self._regions.select("row", "geometry", *BOX).rechunk()
        self._parts = [outlines[rows] for rows in groups]
        sides = outlines[BOX].to_numpy()
        self._boxes = np.array([[*sides[r, :2].min(0), *sides[r, 2:].max(0)] for r in groups])
        return regions

    def _overlaps(self, parcels: pl.DataFrame) -> pl.DataFrame:
        """Labelled points share equally the ground of their region that no polygon covers."""
        is_point = pl.col("area").fill_null(0) == 0
        covered = self._meet(overlays.exclusive_areas_within, parcels.filter(~is_point))
        sizes = pl.concat(
            [
                self._regions.select(region="id", area="area"),
                covered.select("region", -pl.col("area")),
            ]
        )
        free = sizes.group_by("region").agg(pl.col("area").sum().clip(0).round(3))
        points = self._locate(parcels.filter(is_point).select("id", "lon", "lat"))
        points = points.join(free, on="region", maintain_order="left")
        return pl.concat([covered, points.with_columns(pl.col("area") / pl.len().over("region"))])

    def _locate(self, points: pl.DataFrame) -> pl.DataFrame:
        """A point on a border goes to the first of the regions there."""
        found = self._meet(overlays.points_within, points)
        if found["inside"].all():
            return found.drop("inside")
        on_border = found.filter(~pl.col("inside")).join(
            found.filter("inside"), on="place", how="anti"
        )
        first = on_border.unique("place", keep="first", maintain_order=True)
        return pl.concat([found.filter("inside"), first]).drop("inside")

    def _meet(self, overlay: Overlay, places: pl.DataFrame, margin: float = 0) -> pl.DataFrame:
        """Run an overlay by partition; `region` and `place` come back as ids."""
        regions, ids = self._regions, places["id"]
        places = boxes_near(places.drop("id"), self._plane.lon).with_row_index("row").rechunk()
        sides = [places[side].to_numpy() for side in (BOX if "west" in places else _POINT_BOX)]
        near = _in_boxes(sides, self._boxes + margin * np.array([-1, -1, 1, 1]))
        tasks = ((self._parts[part], places[rows]) for part, rows in near)
        found = [*run_all(overlay, tasks)] or [overlay(regions.head(0), places.head(0))]
        meetings = pl.concat(found).sort("region", "place")
        return meetings.with_columns(
            region=regions["id"].gather(meetings["region"]), place=ids.gather(meetings["place"])
        )


def _in_boxes(sides: list[np.ndarray], boxes: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The number of each box that meets some places, and their rows. `sides` are as in `BOX`."""
    west, south, east, north = sides
    order = np.argsort(west, kind="stable")
    # Places before a box's strip end west of it, and those after the strip start east of it.
    starts = np.maximum.accumulate(east[order]).searchsorted(boxes[:, 0])
    stops = west[order].searchsorted(boxes[:, 2], "right")
    for box in np.flatnonzero(stops > starts).tolist():
        left, bottom, _, top = boxes[box]
        rows = order[starts[box] : stops[box]]
        rows = rows[(east[rows] >= left) & (north[rows] >= bottom) & (south[rows] <= top)]
        if len(rows):
            yield box, np.sort(rows)
