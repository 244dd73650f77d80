"""map.png: the fine map, with what is observed, predicted and doubtful, and how far to trust it."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import polars as pl
import pyproj
import shapely
from affine import Affine
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke
from rich.cells import cell_len

from urbankg.analytics.landuse.fine_map.stored import DOUBTFUL, OBSERVED, FineMap, Grid
from urbankg.geometry import repair, shapes_of
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind
from urbankg.kg.mapped_area import data_extent, mapped_area
from urbankg.kg.views.districts import read_districts
from urbankg.kg.views.names import read_settlements
from urbankg.report.maps import palette
from urbankg.report.maps.context import Context, place_name
from urbankg.report.maps.key import BORDER, Certainty, MapKey, percent
from urbankg.report.maps.static import INK, StaticMap
from urbankg.report.maps.textures import Pixels, textured
from urbankg.report.plots.figures import undrawable

MAX_NAMES = 40
_MAX_DISTRICTS = 120  # whose borders are drawn
_BUILDINGS_METRES = 4_500  # the widest map that shows buildings
# The size of a place's name in points, from the most important kind to the least.
_NAME_SIZES = {
    **{"place=city": 10.5, "place=town": 9, "place=suburb": 7.5, "place=village": 7.5},
    **{"place=quarter": 7, "place=neighbourhood": 6.5, "place=hamlet": 6.5},
}


class LandUseMap(StaticMap):
    dpi = 200
    least_inches = (5.0, 6.2)

    def __init__(
        self, graph: Graph, fine: FineMap, metrics: Mapping[str, Any], context: Context
    ) -> None:
        land, extent = mapped_area(graph).in_degrees(), data_extent(graph).in_degrees()
        title, shares = f"{place_name(graph)}: land use", _shares(fine)
        super().__init__([land], title, context, subtitle=_headline(shares, metrics))
        self._paint(fine, extent)
        if max(np.ptp(self.axes.get_xlim()), np.ptp(self.axes.get_ylim())) <= _BUILDINGS_METRES:
            buildings = shapes_of(graph.nodes("Building", ["geometry"]).drop_nulls())
            self._draw(buildings, facecolor="#0000001c", edgecolor="#00000038", lw=0.2, zorder=2)
        has_borders = self._draw_borders(graph)
        self._name_places(graph)
        self._north_arrow()
        has_water = bool(len(context.water)) or extent.area > 1.001 * land.area
        key = MapKey(self.axes)
        key.classes(_hectares(fine))
        key.certainty(shares)
        key.context(water=has_water, borders=has_borders)
        key.notes(_notes(graph, metrics))
        key.draw(self.dpi)

    def _paint(self, fine: FineMap, extent: shapely.Geometry) -> None:
        """As an image with the picture's own pixels, which takes the same time for any map."""
        (west, east), (south, north) = self.axes.get_xlim(), self.axes.get_ylim()
        inches = self.axes.get_position().size * self.figure.get_size_inches()
        width, height = np.round(inches * self.dpi).astype(int).tolist()
        crs = pyproj.CRS(proj="laea", lon_0=self.plane.lon, lat_0=self.plane.lat, datum="WGS84")
        cell = (east - west) / width
        grid = Grid(crs, Affine(cell, 0, west, 0, -cell, north), width, height)
        colours = list(palette.class_colours(fine.classes).values())
        pixels = textured(colours, *fine.raster(grid))
        frame = Rectangle((west, south), east - west, north - south, zorder=0, lw=0.5)
        frame.set(facecolor=palette.NO_DATA, edgecolor="#c8c7c2", clip_on=False)
        self.axes.add_artist(frame)
        self._draw(np.array([extent]), facecolor=palette.WATER, lw=0, zorder=0.5)
        corner = self.axes.get_position().min * self.figure.get_size_inches() * self.dpi
        self.axes.add_artist(Pixels(pixels, np.array(corner))).set_zorder(1)

    def _draw_borders(self, graph: Graph) -> bool:
        """Those of the user's districts, or else of OSM's finest level, unless too many."""
        levels = read_districts(graph).partition_by("layer", "level", maintain_order=True)
        own = [layer.name for layer in graph.of_kind(Kind.DISTRICTS)]
        for rows in levels:
            if rows.height > _MAX_DISTRICTS:
                continue
            outlines = repair(shapes_of(rows))
            # Districts that are islands, or alone, have no border that the map does not show.
            adjoin = shapely.STRtree(outlines).query(outlines, "intersects").shape[1] > rows.height
            if adjoin or rows["layer"][0] in own:
                # Drawn once each, or the dashes of two neighbours would fill each other's gaps.
                borders = shapely.line_merge(shapely.union_all(shapely.boundary(outlines)))
                self._draw(np.array([borders]), fill=False, zorder=4, **BORDER)
                return True
        return False

    def _name_places(self, graph: Graph) -> None:
        """The most important first, and each only if it has room and a font."""
        places = read_settlements(graph).filter(pl.col("tag").is_in(list(_NAME_SIZES)))
        places = places.with_columns(size=pl.col("tag").replace_strict(_NAME_SIZES))
        places = places.sort("size", descending=True, maintain_order=True)
        places = places.unique("name", keep="first", maintain_order=True)
        if missing := undrawable("".join(places["name"])):
            places = places.filter(~pl.col("name").str.contains_any(list(missing)))
        xy, to_points = self.plane.xy(places), 72 / self.figure.dpi
        frame = self.axes.bbox.get_points() * to_points
        taken: list[np.ndarray] = []
        halo = [withStroke(linewidth=2, foreground="#ffffffe0")]
        points = self.axes.transData.transform(xy) * to_points
        for (name, size), at, point in zip(places["name", "size"].rows(), xy, points, strict=True):
            reach = np.array([0.3 * cell_len(name) + 0.8, 1.4]) * size
            low, high = point - reach, point + reach
            is_free = not any((low < other[1]).all() and (high > other[0]).all() for other in taken)
            if is_free and (low >= frame[0]).all() and (high <= frame[1]).all():
                taken.append(np.array([low, high]))
                style: dict[str, Any] = {"ha": "center", "va": "center", "path_effects": halo}
                self.axes.text(at[0], at[1], name, size=size, color=INK, zorder=5, **style)
            if len(taken) == MAX_NAMES:
                break

    def _north_arrow(self) -> None:
        beside: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
        self.axes.annotate("N ↑", (1, 0), (0, -19.5), ha="right", size=9, color=INK, **beside)


def _hectares(fine: FineMap) -> list[tuple[str, str, float]]:
    """The name, colour and hectares of each class that occurs."""
    colours = palette.class_colours(fine.classes)
    found = dict(fine.patches.group_by("land_use").agg(pl.sum("area") / 1e4).rows())
    names = palette.in_legend_order(fine.classes)
    return [(name, colours[name], found[name]) for name in names if name in found]


def _shares(fine: FineMap) -> Certainty:
    area, confidence = (fine.patches[name].to_numpy() for name in ("area", "confidence"))
    doubtful, predicted, observed = np.bincount(
        np.digitize(confidence, [DOUBTFUL, OBSERVED]), area / area.sum(), 3
    )
    return Certainty(observed, predicted, doubtful)


def _headline(shares: Certainty, metrics: Mapping[str, Any]) -> str:
    if not (shares.predicted or shares.doubtful):
        return "The use of all the land is observed."
    part = percent(1 - shares.observed).capitalize() if shares.observed else "All"
    start = f"{part} of the land is predicted"
    if (accuracy := metrics.get("expected_accuracy")) is None:
        return f"{start}, and may be wrong."
    return f"{start}, and about {accuracy:.0%} of that is expected to have the right class."


def _notes(graph: Graph, metrics: Mapping[str, Any]) -> list[str]:
    notes = []
    if weak := metrics.get("weak_classes"):
        notes.append(f"Do not rely on predictions of: {', '.join(weak)}.")
    if metrics.get("chebyshev") is not None:
        notes.append(
            "On labelled ground, in cross-validation, a region's worst share is off by "
            f"{100 * metrics['chebyshev']:.0f} points on average."
        )
    if (osm := graph.latest(Kind.OSM)) and osm.summary.get("date"):
        day = date.fromisoformat(osm.summary["date"])
        notes.append(f"Map data of {day.day} {day:%B %Y}.")
    return notes
