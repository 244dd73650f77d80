"""The edges from places, regions and districts to the districts of one source."""

import numpy as np
import polars as pl

from urbankg.geometry import boxes_near, points_inside, polygon_at, repair, shapes_of, unwrap
from urbankg.kg.graph import EdgeName, Graph, NewRows
from urbankg.kg.staging import Rows
from urbankg.kg.views.districts import read_districts
from urbankg.overlay import covered_parts

_MIN_PART = 1e-6  # of a region; less is rounding along a border that the two share


class DistrictLinker:
    """`BELONGS_TO` always leads to one district of a source, and from there on to larger ones."""

    def __init__(self, graph: Graph, source: str) -> None:
        self._graph = graph
        self._rows = read_districts(graph, [source])  # from the smallest up
        self._centre = self._rows["lon"][0] if self._rows.height else 0.0
        self._outlines = repair(unwrap(shapes_of(self._rows), self._centre))

    def nesting(self) -> dict[EdgeName, NewRows]:
        """From each district to the smallest larger one that holds its point."""
        return {("District", "BELONGS_TO", "District"): self._edges(self._rows, self._parents())}

    def places(self, source: str) -> dict[EdgeName, NewRows]:
        """From each POI and building to the smallest district that holds its own point."""

        def edges(places: pl.DataFrame) -> Rows:
            found = polygon_at(self._outlines, self._points(places), ordered=True)
            return self._graph.staging.keep(self._edges(places, found))

        def of(label: str) -> Rows:
            places = self._graph.node_rows(label, ["id", "lon", "lat"], layers=[source])
            return Rows.concat(map(edges, places.batches()))

        labels = ("POI", "Building") if self._rows.height else ()
        return {(label, "BELONGS_TO", "District"): of(label) for label in labels}

    def regions(self, regions: pl.DataFrame) -> dict[EdgeName, NewRows]:
        """Each region overlaps districts of every level, and belongs to the one with most of it."""
        if self._rows.is_empty():
            return {}
        outlines = repair(unwrap(shapes_of(regions), self._centre))
        region, district, part = covered_parts(outlines, self._outlines)
        pairs = pl.DataFrame({"region": region, "district": district, "part": part})
        pairs = pairs.filter(pl.col("part") >= _MIN_PART).sort("region", "district")
        # Ground counts for its smallest district, or a country would win over all its towns.
        parent = pl.Series("district", self._parents()).gather(pairs["district"])
        inner = pairs.with_columns(parent).group_by("region", "district").agg(inner=pl.sum("part"))
        own = pairs.join(inner, on=["region", "district"], how="left")
        own = own.with_columns((pl.col("part") - pl.col("inner").fill_null(0)).round(6))
        best = own.sort(-pl.col("part"), "district").unique("region", keep="first").sort("region")
        ends = {
            "source": pl.lit(regions["id"]).gather(pl.col("region")),
            "target": pl.lit(self._rows["id"]).gather(pl.col("district")),
        }
        area = pl.col("part") * pl.lit(regions["area"]).gather(pl.col("region"))
        return {
            ("Region", "OVERLAPS", "District"): pairs.select(**ends, area=area),
            ("Region", "BELONGS_TO", "District"): best.select(**ends),
        }

    def _parents(self) -> np.ndarray:
        """The number of each district's parent, or -1."""
        outer, inner = points_inside(self._outlines, self._points(self._rows))
        parents = np.full(self._rows.height, self._rows.height)
        np.minimum.at(parents, inner[outer > inner], outer[outer > inner])
        return np.where(parents < self._rows.height, parents, -1)

    def _points(self, rows: pl.DataFrame) -> np.ndarray:
        return boxes_near(rows["lon", "lat"], self._centre).to_numpy()

    def _edges(self, rows: pl.DataFrame, district: np.ndarray) -> pl.DataFrame:
        found = district >= 0
        targets = self._rows["id"].gather(district[found])
        return pl.DataFrame({"source": rows["id"].filter(found), "target": targets})
