"""The districts of a graph, each listed once, and the one that each region lies in."""

from collections.abc import Iterable

import polars as pl
import shapely

from urbankg.geometry import boxes_near, points_inside, shapes_of, unwrap
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind

_COLUMNS = ("layer", "key", "name", "level", "lon", "lat", "area", "geometry")


def read_districts(graph: Graph, layers: Iterable[str] | None = None) -> pl.DataFrame:
    """District rows, the user's own before OSM's, and the smaller before the larger.

    Of two with one outline, such as a city that is also a county, the lower level is the larger.
    """
    own = [layer.name for layer in graph.of_kind(Kind.DISTRICTS)]
    rows, is_own = graph.nodes("District", _COLUMNS, layers=layers), pl.col("layer").is_in(own)
    rows = pl.concat([rows.filter(is_own), without_repeats(rows.filter(~is_own))])
    rows = rows.with_columns(name=pl.coalesce("name", "key"))
    return rows.sort(~is_own, pl.col("area").round(), -pl.col("level"), "id")


def without_repeats(districts: pl.DataFrame) -> pl.DataFrame:
    """OSM's districts, less the closed ways that only repeat the tags of a boundary relation.

    The coast of an island and the outline of an exclave are often tagged as boundaries themselves.
    """
    is_way = pl.col("id").str.starts_with("way/")
    districts = districts.filter(~is_way | pl.col("name").is_not_null())
    ways, relations = districts.filter(is_way), districts.filter(~is_way)
    if ways.is_empty() or relations.is_empty():
        return districts
    centre = ways["lon"][0]
    outlines = shapely.make_valid(unwrap(shapes_of(relations), centre))
    relation, way = points_inside(outlines, boxes_near(ways["lon", "lat"], centre).to_numpy())
    ring, whole = ways[way], relations[relation]
    is_as_large = ring["area"] > 0.9 * whole["area"]
    is_repeat = (ring["level"] == whole["level"]) | (
        (ring["name"] == whole["name"]) & (is_as_large | ring["level"].is_null())
    )
    return districts.filter(~pl.col("id").is_in(ring["id"].filter(is_repeat).implode()))


def region_districts(graph: Graph, region_set: str) -> pl.Series:
    """For each region, in the order of ids, the name of the district that it overlaps most.

    The user's own districts come before OSM's.
    """
    districts = read_districts(graph).select("name", target="id").with_row_index("order")
    edges = graph.edges(("Region", "BELONGS_TO", "District"), layers=graph.links(region_set))
    best = (
        edges.join(districts.drop_nulls(), on="target").sort("order").unique("source", keep="first")
    )
    regions = graph.nodes("Region", (), layers=[region_set])
    named = regions.join(best, left_on="id", right_on="source", how="left", maintain_order="left")
    return named["name"].alias("district")
