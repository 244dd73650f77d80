"""What every map shows behind its subject: the graph's own roads and water, and who made them."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind

OSM_CREDIT = "© OpenStreetMap contributors"


def _tags(key: str, values: str) -> list[str]:
    return [f"{key}={value}" for value in values.split()]


_WATER = ["natural=water", "waterway=riverbank", *_tags("landuse", "reservoir basin")]
_PARTS = {
    "water": (["Parcel", "Feature"], _WATER),
    "rivers": (["Line"], ["natural=coastline", *_tags("waterway", "river canal")]),
    "rails": (["Line"], _tags("railway", "rail")),
    "streets": (["Road"], _tags("highway", "residential unclassified living_street pedestrian")),
    "roads": (["Road"], _tags("highway", "motorway trunk primary secondary tertiary")),
}


def _no_shapes() -> np.ndarray:
    return np.empty(0, dtype=object)


@dataclass(frozen=True)
class Context:
    """WGS84 shapes in drawing order, and the credit that the graph's sources ask for."""

    water: np.ndarray = field(default_factory=_no_shapes)
    rivers: np.ndarray = field(default_factory=_no_shapes)
    rails: np.ndarray = field(default_factory=_no_shapes)
    streets: np.ndarray = field(default_factory=_no_shapes)
    roads: np.ndarray = field(default_factory=_no_shapes)
    credit: str = ""

    @classmethod
    def of(cls, graph: Graph) -> "Context":
        """As of the last commit."""
        parts = {name: _tagged(graph, labels, tags) for name, (labels, tags) in _PARTS.items()}
        parts["water"] = parts["water"][shapely.get_dimensions(parts["water"]) == 2]
        return cls(**parts, credit=attribution(graph))


def attribution(graph: Graph) -> str:
    credits = (credit_of(layer.kind, layer.summary) for layer in graph.of_kind(*Kind))
    return "; ".join(dict.fromkeys(filter(None, credits)))


def credit_of(kind: Kind, summary: dict[str, str]) -> str:
    return summary.get("attribution") or (OSM_CREDIT if kind == Kind.OSM else "")


def _tagged(graph: Graph, labels: list[str], tags: list[str]) -> np.ndarray:
    found: dict[str, bytes] = {}
    for label in labels:
        rows = graph.store.query(
            f"MATCH (n:{label})-[:HAS_TAG]->(t:Tag) WHERE t.id IN $tags "
            "AND n.geometry IS NOT NULL RETURN n.id AS id, n.geometry AS geometry",
            {"tags": tags},
        )
        if rows.num_rows:
            found.update(zip(rows["id"].to_pylist(), rows["geometry"].to_pylist(), strict=True))
    return shapely.from_wkb(np.array([found[name] for name in sorted(found)], dtype=object))
