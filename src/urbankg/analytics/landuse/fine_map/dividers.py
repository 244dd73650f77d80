"""What tends to part one land use from the next: roads, rail, water, fences and buildings."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from urbankg.analytics.landuse.fine_map.scanlines import Projection, Segments, Window
from urbankg.boxes import Box
from urbankg.kg.evidence import Evidence
from urbankg.packed_shapes import PackedShapes

# How far the ground on one side of a line speaks for the other side, where open ground has 1.
_PERMEABILITY = {
    0.05: "highway=motorway highway=trunk railway=rail waterway=river waterway=canal",
    0.1: "highway=primary highway=secondary highway=motorway_link highway=trunk_link "
    "railway=light_rail railway=narrow_gauge",
    0.2: "highway=tertiary highway=unclassified highway=road barrier=city_wall",
    0.3: "highway=residential highway=living_street highway=pedestrian",
    0.4: "highway=track waterway=stream barrier=fence barrier=wall barrier=hedge natural=cliff",
}
_LARGE_BUILDING = 3  # cells; a smaller one is taken as the cell of its centre
_BUILDINGS_A_POI = 0.1  # with fewer, the POIs show better what is built up


@dataclass(frozen=True)
class Dividers:
    """In the cells of a grid. The large buildings come first, and have `footprints`."""

    lines: Segments
    permeability: np.ndarray  # of each line
    buildings: np.ndarray  # the column and row of each one's centre
    footprints: Segments

    @classmethod
    def read(
        cls, evidence: Evidence, projection: Projection, cell: float, near: Box | None
    ) -> Dividers:
        lines = pl.concat(_lines(evidence, label, near) for label in ("Road", "Line"))
        read = partial(evidence.places, near=near)
        is_large = (pl.col("area") >= _LARGE_BUILDING * cell**2).fill_null(False)
        large = read("Building", ["lon", "lat", "area", "geometry"], where=is_large)
        small = read("Building", ["lon", "lat", "area"], where=~is_large)
        places, pois = [large, small], read("POI")
        if large.height + small.height < _BUILDINGS_A_POI * pois.height:
            places.append(pois)
        lon, lat = pl.concat(rows["lon", "lat"] for rows in places).to_numpy().T
        return cls(
            Segments.of(PackedShapes(lines["geometry"]), projection=projection),
            lines["permeability"].to_numpy(),
            np.column_stack(projection(lon, lat)).round().astype(np.int64),
            Segments.of(PackedShapes(large["geometry"]), projection=projection),
        )

    def around(self, window: Window) -> Dividers:
        """Those that can matter there, in the same order."""
        lines, large = self.lines.meeting(window.box), self.footprints.meeting(window.box)
        small = self.buildings[len(self.footprints.bounds) :]
        west, south, east, north = window.box
        small = small[(small[:, 0] >= west) & (small[:, 0] <= east)]
        small = small[(small[:, 1] >= south) & (small[:, 1] <= north)]
        return Dividers(
            self.lines.of_shapes(lines),
            self.permeability[lines],
            np.vstack([self.buildings[large], small]),
            self.footprints.of_shapes(large),
        )


def _lines(evidence: Evidence, label: str, near: Box | None) -> pl.DataFrame:
    """The least permeable come last, so that they win where several pass between two cells."""
    by_tag = {tag: value for value, tags in _PERMEABILITY.items() for tag in tags.split()}
    lines = evidence.places(label, ["lon", "lat", "geometry"], near=near)
    tags, tag = evidence.tags(label, ordered=False, of=lines), pl.col("tag")
    tunnels = tags.filter(tag.str.starts_with("tunnel="), tag != "tunnel=no")
    found = tags.filter(tag.is_in(list(by_tag))).join(tunnels, on="id", how="anti")
    found = found.group_by("id").agg(
        permeability=tag.replace_strict(by_tag, return_dtype=pl.Float32).min()
    )
    return lines.join(found, on="id").sort("permeability", "id", descending=True)
