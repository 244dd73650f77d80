"""How far to trust a map, in the terms that a reader with no GIS background needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import geopandas as gpd
import numpy as np
import polars as pl
import shapely

from urbankg.analytics.landuse.fine_map.stored import DOUBTFUL, FineMap
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind
from urbankg.kg.views.names import names_at

NAMED_PLACES = 3
_DOUBTFUL_BOUND = 0.5  # without a fine map: the error bound from which a region is doubtful
_LARGEST_PIECES = 5_000  # of doubtful ground, which get a name

# What the built-in classes hold, after ingest/landuse/land_use_classes.toml.
CLASS_MEANINGS = {
    "residential": "homes, with their gardens and streets",
    "commercial": "offices and services",
    "retail": "shops, malls and markets",
    "industrial": "works, depots, quarries, building sites",
    "civic": "schools, hospitals, government",
    "religious": "grounds of churches, mosques, temples",
    "recreation": "parks, playgrounds, sports grounds",
    "natural": "woods, grass, rock and inland water",
    "agricultural": "fields, orchards, farms, allotments",
    "transportation": "railway land, airports, garages",
    "utility": "power, water and sewage works",
    "military": "barracks and training grounds",
    "cemetery": "burial grounds",
}


@dataclass(frozen=True)
class Trust:
    """`observed` and `doubtful` are parts of the land. `accuracy` is about its predicted part."""

    square_km: float
    observed: float
    doubtful: float
    doubtful_places: list[dict[str, Any]]  # `name`, `hectares`, `lon` and `lat`
    accuracy: float | None
    weak_classes: list[str] | None
    basis: str

    @classmethod
    def of(
        cls,
        graph: Graph,
        regions: gpd.GeoDataFrame,
        metrics: Mapping[str, Any],
        fine: FineMap | None,
    ) -> Trust | None:
        """None if no land use was predicted."""
        if fine:
            area, points = fine.patches["area"].to_numpy(), fine.patches["lon", "lat"].to_numpy()
            observed = area * (fine.patches["source"] == "observed").to_numpy()
            is_doubtful = fine.patches["confidence"].to_numpy() < DOUBTFUL
        elif "coverage" in regions:
            area = (regions["area"] * regions.get("mapped", 1)).to_numpy()
            observed = area * regions["coverage"].to_numpy()
            points = shapely.get_coordinates(shapely.point_on_surface(regions.geometry.to_numpy()))
            bound = regions.get("error_bound", np.nan) * (1 - regions["coverage"])
            is_doubtful = (bound >= _DOUBTFUL_BOUND).to_numpy()
        else:
            return None
        land, doubtful = max(area.sum(), 1), (area - observed) * is_doubtful
        return cls(
            square_km=land / 1e6,
            observed=observed.sum() / land,
            doubtful=doubtful.sum() / land,
            doubtful_places=_most_affected(graph, points, doubtful),
            accuracy=metrics.get("expected_accuracy"),
            weak_classes=metrics.get("weak_classes"),
            basis=metrics.get("basis", ""),
        )


def date_of_data(graph: Graph) -> str:
    """A sentence, which is empty if the graph has nothing from OpenStreetMap."""
    if not (layer := graph.latest(Kind.OSM)):
        return ""
    if not layer.summary.get("date"):
        return "The date of the OpenStreetMap data is not recorded."
    day = date.fromisoformat(layer.summary["date"])
    return f"OpenStreetMap data of {day.day} {day:%B %Y}."


def _most_affected(graph: Graph, points: np.ndarray, area: np.ndarray) -> list[dict[str, Any]]:
    """The neighbourhoods with most of this area, each at the largest piece of it."""
    largest = np.argsort(-area, kind="stable")[: min(_LARGEST_PIECES, np.count_nonzero(area))]
    lon, lat = points[largest].T
    pieces = pl.DataFrame({"lon": lon, "lat": lat, "hectares": area[largest] / 1e4})
    names = names_at(graph, pieces).select(name=pl.coalesce("neighbourhood", "street", "district"))
    named = pieces.hstack(names).drop_nulls("name")
    totals = named.group_by("name").agg(pl.sum("hectares"), pl.first("lon", "lat"))
    return totals.sort("hectares", "name", descending=[True, False]).head(NAMED_PLACES).to_dicts()
