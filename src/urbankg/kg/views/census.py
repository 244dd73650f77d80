"""Counting what a graph holds."""

from collections import Counter
from typing import Any

import numpy as np

from urbankg.geometry import central_longitude, wrap
from urbankg.kg.cypher.queries import edge_pattern
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind
from urbankg.kg.schema import EDGES, NODES, TAG_LAYER


def describe(graph: Graph) -> dict[str, Any]:
    ours = {"layers": [*graph.layers, TAG_LAYER]}

    def count(pattern: str) -> int:
        cypher = f"MATCH {pattern} WHERE n.layer IN $layers RETURN count(*) AS total"
        return int(graph.store.query(cypher, ours)["total"][0].as_py())

    nodes = Counter({label: count(f"(n:`{label}`)") for label in NODES})
    edges: Counter[str] = Counter()
    for edge in EDGES:
        if nodes[edge.source] and nodes[edge.target]:
            edges[edge.type] += count(edge_pattern(edge))
    active = (graph.latest(Kind.REGIONS), graph.label_set())
    return {
        "format_version": graph.format_version,
        "extent": extent(graph),
        "nodes": dict(+nodes),
        "edges": dict(+edges),
        "layers": [
            {"name": layer.name, "kind": layer.kind.value, "active": layer in active}
            | {"inputs": list(layer.inputs), "settings": layer.settings, "summary": layer.summary}
            for layer in graph.of_kind(*Kind)
        ],
    }


def extent(graph: Graph) -> dict[str, float]:
    """The box around the places' points. Across the antimeridian, west lies east of east."""
    labels = ("POI", "Building", "Road", "Parcel", "Region")
    points = np.vstack([graph.nodes(label, ["lon", "lat"]).drop("id") for label in labels])
    if not len(points):
        return {}
    lon, lat = wrap(points[:, 0], central_longitude(points[:, 0])), points[:, 1]
    box = {"west": wrap(lon.min()), "south": lat.min(), "east": wrap(lon.max()), "north": lat.max()}
    return {side: round(float(degrees), 6) for side, degrees in box.items()}
