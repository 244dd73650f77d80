"""Where the graph's places are, so that sources which reach much further can be cut to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from urbankg.boxes import BOX
from urbankg.errors import InputError
from urbankg.geometry import boxes_near, central_longitude, wrap
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind

CELL_DEGREES = 0.01
_MAX_FILLED_CELLS = 10_000  # a larger box is a sea or a country, of which little is mapped
_PLACED = (Kind.OSM, Kind.POIS, Kind.BUILDINGS, Kind.LANDUSE, Kind.REGIONS)
_POINTS, _AREAS = ("POI", "Building", "Road"), ("Parcel", "Region")


@dataclass(frozen=True)
class Extent:
    """The cells of a coarse grid that hold a place or a region, and their neighbours.

    Longitudes run on across the antimeridian, around `centre`.
    """

    points: np.ndarray  # longitude and latitude of every place
    outlines: pl.DataFrame  # the boxes of regions and parcels
    centre: float

    @classmethod
    def of(cls, graph: Graph, *kinds: Kind) -> Extent | None:
        """Around the layers of some kinds (default: all with places); None if there is none."""
        layers = [layer.name for layer in graph.of_kind(*(kinds or _PLACED))]
        points = [graph.nodes(label, ["lon", "lat"], layers=layers) for label in _POINTS]
        areas = pl.concat(
            graph.nodes(label, ["lon", "lat", *BOX], layers=layers) for label in _AREAS
        )
        lon, lat = pl.concat([*points, areas.drop(BOX)]).select("lon", "lat").to_numpy().T
        if not len(lon):
            return None
        centre = central_longitude(lon)
        boxes = boxes_near(areas.select(BOX).drop_nulls(), centre)
        return cls(np.column_stack([wrap(lon, centre), lat]), boxes, centre)

    @classmethod
    def required(cls, graph: Graph, origin: str) -> Extent:
        if extent := cls.of(graph):
            return extent
        raise InputError(
            f"{origin} is read only where the graph has a map, and it has none yet. "
            "Ingest an extract, POIs or buildings first."
        )

    @cached_property
    def cells(self) -> np.ndarray:
        """Each cell's west and south side, as whole multiples of `CELL_DEGREES`."""
        lon, lat = self.points.T
        spots = pl.DataFrame({"west": lon, "south": lat, "east": lon, "north": lat})
        boxes = pl.concat([spots, self.outlines]).select(
            (pl.all() / CELL_DEGREES).floor().cast(pl.Int64)
        )
        west, south, east, north = map(pl.col, BOX)
        small = boxes.unique().filter((east - west + 1) * (north - south + 1) <= _MAX_FILLED_CELLS)
        spans = small.select(
            x=pl.int_ranges(west - 1, east + 2), y=pl.int_ranges(south - 1, north + 2)
        )
        return spans.explode("x").explode("y").unique().sort("x", "y").to_numpy()

    @property
    def box(self) -> np.ndarray:
        """West, south, east and north of all cells, in degrees."""
        return np.concatenate([self.cells.min(axis=0), self.cells.max(axis=0) + 1]) * CELL_DEGREES

    def box_holds(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        west, south, east, north = self.box
        lon = wrap(lon, self.centre)
        return (lon >= west) & (lon <= east) & (lat >= south) & (lat <= north)

    def not_met(self, origin: str, lon: float, lat: float) -> InputError:
        """The error for a source that lies around another point."""
        here = wrap(np.median(self.points, axis=0))
        return InputError(
            f"{origin} lies around longitude {lon:.2f}, latitude {lat:.2f} and does not overlap "
            f"the graph, which lies around {here[0]:.2f}, {here[1]:.2f}. Check its area and its "
            "coordinate system."
        )
