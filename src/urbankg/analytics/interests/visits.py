"""The places that each domain's users looked at, read from the graph's logs."""

import numpy as np
import polars as pl
import shapely

from urbankg.boxes import BOX
from urbankg.errors import InputError
from urbankg.geometry import metres_per_degree, points_in_boxes, wrap
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind

TILE_COLUMNS = ["grid", "z", "x", "y", "west", "south", "east", "north"]


def log_layers(graph: Graph) -> list[str]:
    if not (layers := [layer.name for layer in graph.of_kind(Kind.LOGS)]):
        raise InputError("The graph has no tile logs yet. Load some with `urbankg ingest logs`.")
    return layers


def read_demand(graph: Graph) -> pl.DataFrame:
    """`domain` and `requests` of each requested `tile`, with its columns and centre."""
    layers = log_layers(graph)
    requested = graph.edges(("Domain", "REQUESTED", "Tile"), ["requests"], layers=layers)
    domains = graph.nodes("Domain", ["name"], layers=layers).select(source="id", domain="name")
    rows = requested.join(domains, on="source", maintain_order="left").drop("source")
    return _with_tiles(graph, rows, ["lon", "lat"])


def read_visits(graph: Graph, demand: pl.DataFrame) -> pl.DataFrame:
    """Browsing targets, and for a domain without sessions its requested tiles.

    Rows have `domain`, `lon`, `lat`, the `tile` with its columns and its `width` in metres, and a
    `weight`; each session weighs 1. Counted tiles have no `session` and no `visitor`.
    """
    layers = log_layers(graph)
    sessions = graph.nodes("Session", ["visitor", "domain"], layers=layers)
    targets = graph.edges(("Session", "TARGETS", "Tile"), ["lon", "lat"], layers=layers)
    targets = targets.join(sessions, left_on="source", right_on="id").rename({"source": "session"})
    targets = _with_tiles(graph, targets.sort("session", "lon", "lat"), [])
    counted = demand.join(targets, on="domain", how="anti", maintain_order="left")
    visits = pl.concat(
        [
            targets.with_columns(weight=1 / pl.len().over("session")),
            counted.with_columns(weight=pl.col("requests").cast(float)).drop("requests"),
        ],
        how="diagonal",
    )
    across, _ = metres_per_degree(visits["lat"].to_numpy())
    return visits.with_columns(width=(pl.col("east") - pl.col("west")) * across)


def tile_boxes(tiles: pl.DataFrame) -> np.ndarray:
    return shapely.box(*tiles.select(BOX).to_numpy().T)


def places_in_tiles(tiles: pl.DataFrame, places: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers of each tile and each place in it."""
    lon, lat = places["lon", "lat"].to_numpy().T
    return points_in_boxes(tile_boxes(tiles), wrap(lon), lat)


def _with_tiles(graph: Graph, edges: pl.DataFrame, more: list[str]) -> pl.DataFrame:
    tiles = graph.nodes("Tile", [*TILE_COLUMNS, *more], layers=log_layers(graph))
    rows = edges.join(tiles, left_on="target", right_on="id", maintain_order="left")
    return rows.rename({"target": "tile"})
