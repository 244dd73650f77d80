"""The driver's values as Arrow tables, and as the plain values of an `Answer`."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from neo4j.graph import Node, Path, Relationship
from neo4j.spatial import Point, WGS84Point
from neo4j.time import Date, DateTime, Duration, Time

from urbankg.kg.neo4j.commit import MARKER_PROPERTIES
from urbankg.kg.neo4j.schema import POINT_PROPERTY
from urbankg.kg.neo4j.server import Reader
from urbankg.kg.schema import NODES
from urbankg.kg.store import Parameters

CHUNK_ROWS = 5_000

_PROPERTY = r"([nst])\.(`?\w+`?) AS `(\w+)`"
_TABLE_READ = re.compile(
    rf"(MATCH \S+ WHERE n\.layer IN \$layers) RETURN ((?:{_PROPERTY}(?:, )?)+)"
)
_OWNERS = {"n": "n", "s": "startNode(n)", "t": "endNode(n)"}


def read_table(session: Reader, cypher: str, parameters: Parameters) -> pa.Table:
    result = session.run(cypher, dict(parameters))
    names, rows = result.keys(), result.values()
    return pa.table({name: _array([row[i] for row in rows]) for i, name in enumerate(names)})


def read_chunks(session: Reader, cypher: str, parameters: Parameters) -> Iterator[pa.Table]:
    """A record costs the driver far more than a value, so whole tables come as column chunks."""
    table_read = _TABLE_READ.fullmatch(cypher)
    assert table_read, "not a query of `cypher.queries`"
    columns = ", ".join(
        f"[n IN chunk | {_OWNERS[owner]}.{key}] AS `{name}`"
        for owner, key, name in re.findall(_PROPERTY, table_read[2])
    )
    result = session.run(
        f"{table_read[1]} WITH collect(n) AS found "
        f"UNWIND range(0, size(found) - 1, {CHUNK_ROWS}) AS start "
        f"WITH found[start..start + {CHUNK_ROWS}] AS chunk RETURN {columns}",
        dict(parameters),
    )
    return (pa.table({name: _array(values) for name, values in row.items()}) for row in result)


def _array(values: list[Any]) -> pa.Array:
    if isinstance(next((value for value in values if value is not None), None), DateTime):
        return pa.array([None if value is None else value.to_native() for value in values])
    return pa.array(values)


def plain_rows(rows: list[list[Any]]) -> list[list[Any]]:
    ends = {
        node.element_id: {"_label": _label(node), "id": node.get("id")} for node in _nodes_in(rows)
    }

    def plain(value: Any) -> Any:
        match value:
            case Node():
                label = _label(value)
                ours = MARKER_PROPERTIES if label == "GraphInfo" else (POINT_PROPERTY,)
                hidden = ours if label in NODES else ()
                return {"_label": label} | {
                    k: plain(v) for k, v in value.items() if k not in hidden
                }
            case Relationship():
                source, target = (ends.get(getattr(end, "element_id", "")) for end in value.nodes)
                edge = {"_type": value.type, "_source": source, "_target": target}
                return edge | plain(dict(value))
            case Path():
                return {"_nodes": plain(value.nodes), "_edges": plain(value.relationships)}
            case WGS84Point():
                return dict(zip(("longitude", "latitude", "height"), value, strict=False))
            case Point():
                return dict(zip("xyz", value, strict=False))
            case Duration():
                return value.iso_format()
            case DateTime() | Date() | Time():
                return value.to_native()
            case list() | tuple():
                return [plain(item) for item in value]
            case dict():
                return {key: plain(item) for key, item in value.items()}
        return value

    return plain(rows)


def _label(node: Node) -> str:
    return ":".join(sorted(node.labels & NODES.keys() or node.labels))


def _nodes_in(value: Any) -> Iterator[Node]:
    if isinstance(value, Node):
        yield value
    elif isinstance(value, Path):
        yield from value.nodes
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _nodes_in(item)
