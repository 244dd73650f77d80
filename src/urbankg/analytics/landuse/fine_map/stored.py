"""The fine map as a layer of the graph, and as rasters of any cell size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyproj
import shapely
from affine import Affine

from urbankg.analytics.landuse.fine_map.scanlines import Projection, Segments, Window
from urbankg.analytics.landuse.results import prediction_layer
from urbankg.boxes import BOX
from urbankg.errors import InputError
from urbankg.geometry import Plane
from urbankg.kg.evidence import Evidence
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind, Layer
from urbankg.kg.mapped_area import mapped_area
from urbankg.kg.schema import NODES
from urbankg.kg.staging import Rows
from urbankg.packed_shapes import PackedShapes
from urbankg.progress import stage

DOUBTFUL = 50  # percent; under it, a predicted class is more likely wrong than right
OBSERVED = 100  # the confidence of a known polygon
FINEST_CELL = 10  # metres
MAX_DEFAULT_CELLS = 400e6  # in a raster's rectangle; beyond that its default cell grows
_MAX_CLASSES = 255  # that a raster of bytes can hold
_TILE = 1024  # cells
_HULL_DEGREES = 0.005
_UTM_DEGREES = 12  # the widest map that one UTM zone suits


class Grid(NamedTuple):
    """The cells of a raster whose first row is the northernmost."""

    crs: pyproj.CRS
    transform: Affine
    width: int
    height: int

    @property
    def cell(self) -> float:
        return self.transform.a


@dataclass(frozen=True)
class FineMap:
    """`rows` are the Patch rows: valid polygons that cover the land and do not overlap."""

    classes: list[str]
    rows: Rows

    @classmethod
    def read(cls, graph: Graph, region_set: str | None = None) -> FineMap | None:
        """The map that goes with a region set's predictions, if there is one."""
        if (layer := fine_map_layer(graph, region_set)) is None:
            return None
        rows = graph.node_rows("Patch", [*NODES["Patch"]], layers=[layer.name])
        return cls(layer.settings["classes"], rows)

    @cached_property
    def patches(self) -> pl.DataFrame:
        """Without their ids and shapes, which take most of the room."""
        columns = "lon", "lat", *BOX, "area", "land_use", "source", "confidence"
        return self.rows.scan().select(columns).collect()

    def partitions(self) -> Iterator[pl.DataFrame]:
        """Whole rows, with each one's class as a `code` that counts from 1."""
        code = pl.col("land_use").replace_strict(self.classes, range(1, len(self.classes) + 1))
        return (rows.sort("id").with_columns(code=code) for rows in self.rows.batches())

    @cached_property
    def crs(self) -> pyproj.CRS:
        """The UTM zone, or an equal-area map where none suits."""
        plane = Plane.of(self.patches)
        west, south = self.patches["west", "south"].min().row(0)
        east, north = self.patches["east", "north"].max().row(0)
        if east - west > _UTM_DEGREES or south < -80 or north > 84:
            return pyproj.CRS(proj="laea", lon_0=plane.lon, lat_0=plane.lat, datum="WGS84")
        zone = int(((west + east) / 2 + 180) // 6) % 60 + 1
        return pyproj.CRS.from_epsg((32600 if south + north >= 0 else 32700) + zone)

    def grid(
        self, crs: Any = None, cell: float = FINEST_CELL, *, max_cells: float = MAX_DEFAULT_CELLS
    ) -> Grid:
        """A grid around the map. Where `cell` gives over `max_cells`, it takes a larger one."""
        crs = self.crs if crs is None else pyproj.CRS(crs)
        around = np.column_stack(_projection(crs)(*self._hull.T))
        low, high = around.min(axis=0), around.max(axis=0)
        if cell < (least := math.sqrt(np.prod(high - low) / max_cells)):
            power = 10 ** math.floor(math.log10(least))
            cell = next(n * power for n in (1, 1.5, 2, 2.5, 3, 4, 5, 7.5, 10) if n * power >= least)
        first, last = np.floor(low / cell), np.ceil(high / cell)
        transform = Affine(cell, 0, first[0] * cell, 0, -cell, last[1] * cell)
        return Grid(crs, transform, *(last - first).astype(int).tolist())

    def raster(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The class code and the confidence at the centre of each cell, as bytes; 0 is no data."""
        found = np.zeros((2, grid.height, grid.width), np.uint8)
        for (row, column, height, width), values in self.tiles(grid):
            cells = found[:, row : row + height, column : column + width]
            np.copyto(cells, values, where=values[0] > 0)
        return found[0], found[1]

    def tiles(self, grid: Grid) -> Iterator[tuple[Window, np.ndarray]]:
        """Both bands of `raster`, in pieces. A tile comes once for each partition that it meets."""
        project, to_cells = _projection(grid.crs), ~grid.transform

        def in_cells(lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            column, row = to_cells @ project(lon, lat)
            return column - 0.5, row - 0.5

        for rows in self.partitions():
            outlines = Segments.of(PackedShapes(rows["geometry"]), projection=in_cells)
            values = np.pad(rows["code", "confidence"].to_numpy().T, [(0, 0), (0, 1)])
            values = values.astype(np.uint8)
            for tile in Window(0, 0, grid.height, grid.width).tiles(_TILE):
                if len(outlines.meeting(tile.box)):
                    yield tile, values.take(outlines.rasterise(tile), axis=1)

    @cached_property
    def _hull(self) -> np.ndarray:
        """Points around all the patches' boxes, so close that they bound the map in any CRS."""
        corners = (self.patches[x, y].to_numpy() for x in BOX[::2] for y in BOX[1::2])
        hull = shapely.convex_hull(shapely.linestrings(np.vstack([*corners])))
        return shapely.get_coordinates(shapely.segmentize(hull, _HULL_DEGREES))


def _projection(crs: pyproj.CRS) -> Projection:
    return pyproj.Transformer.from_crs(4326, crs, always_xy=True, force_over=True).transform


def fine_map_layer(graph: Graph, region_set: str | None = None) -> Layer | None:
    predictions = prediction_layer(graph, region_set)
    layers = graph.of_kind(Kind.FINE_MAP) if predictions else []
    return next(
        (layer for layer in layers if predictions and predictions.name in layer.inputs), None
    )


def put_fine_map(graph: Graph, region_set: str | None = None) -> None:
    """Draw the map from the stored predictions, unless it is there. It goes when they do."""
    from urbankg.analytics.landuse.fine_map.drawing import draw_patches
    from urbankg.analytics.landuse.points import PointModel

    predictions = prediction_layer(graph, region_set)
    if predictions is None or fine_map_layer(graph, region_set):
        return
    label_set = predictions.settings["labels"]
    name = graph.free_name(f"fine-map-{predictions.inputs[0]}", Kind.FINE_MAP)
    with stage("Drawing the fine map"):
        model, evidence = PointModel.read(graph, region_set), Evidence(graph, hide_labels=False)
        labels = model.area.labels if label_set else None
        classes, sheets = draw_patches(model, evidence, labels, mapped_area(graph))
        if len(classes) > _MAX_CLASSES:
            raise InputError(
                f"The land use has {len(classes)} classes, and a map holds {_MAX_CLASSES}. "
                "Check --class-column, or merge classes with --classes."
            )
        patches = Rows()
        for rows in sheets:
            number = patches.height + pl.int_range(pl.len())
            rows = rows.with_columns(id=f"{name}/" + number.cast(pl.String))
            patches = Rows.concat([patches, graph.staging.keep(rows)])
    by_source = patches.scan().group_by("source").agg((pl.sum("area") / 1e4).round(2))
    summary = {"patches": patches.height, "hectares": dict(sorted(by_source.collect().rows()))}
    layer = Layer(
        name, Kind.FINE_MAP, (predictions.name,), {"classes": classes}, summary, priority=0
    )
    graph.put(layer, nodes={"Patch": patches})
