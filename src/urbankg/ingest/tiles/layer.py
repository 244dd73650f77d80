"""Tiles with their land-cover shares as one layer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from urbankg.ingest.tiles.area import Area
from urbankg.ingest.tiles.keys import tile_nodes
from urbankg.ingest.tiles.shares import Shares
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind, Layer
from urbankg.kg.views.covers import cover_rows


def put_images(graph: Graph, found: Shares, name: str, origin: str) -> dict[str, Any]:
    summary: dict[str, Any] = {
        "template": found.template.name,
        "skipped": dict(sorted(found.skipped.items())),
    }
    if area := Area.of(graph):
        area.check(found.tiles, origin)
        summary["tiles outside the area"] = int((~area.meets(found.tiles)).sum())
    settings = {"template": found.template.name, "tolerance": found.template.tolerance}
    layer = Layer(name, Kind.TILES, settings=settings, summary=summary)
    tiles = tile_nodes(found.tiles, name)
    return put_tiles(graph, layer, tiles, found.template.covers, found.shares)


def put_tiles(
    graph: Graph, layer: Layer, tiles: pl.DataFrame, covers: Sequence[str], shares: np.ndarray
) -> dict[str, Any]:
    """Store Tile rows with a row of `shares` each, and return the summary."""
    means = {
        cover: round(float(mean), 4)
        for cover, mean in zip(covers, shares.mean(axis=0), strict=True)
    }
    means["unassigned"] = round(1 - float(shares.sum(axis=1).mean()), 4)
    summary = {"layer": layer.name, "tiles": tiles.height, **layer.summary, "mean shares": means}
    nodes, edges = cover_rows(layer.name, tiles["id"], covers, shares)
    for outdated in graph.of_kind(Kind.INTERESTS):
        graph.drop(outdated.name)
    graph.put(
        replace(layer, summary=summary),
        nodes={"Tile": tiles, "Cover": nodes},
        edges={("Tile", "HAS_COVER", "Cover"): edges},
    )
    return summary
