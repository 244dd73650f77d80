"""The Cypher that reads whole tables, written so that both stores read it alike."""

from collections.abc import Iterable

from urbankg.kg.schema import Edge

_ENDS = {"source": "s.id", "target": "t.id"}


def read_nodes(label: str, columns: Iterable[str], where: str = "n.layer IN $layers") -> str:
    returned = ", ".join(f"n.`{name}` AS `{name}`" for name in columns)
    return f"MATCH (n:`{label}`) WHERE {where} RETURN {returned}"


def read_edges(
    edge: Edge,
    columns: Iterable[str],
    where: str = "n.layer IN $layers",
    *,
    with_point: bool = False,
) -> str:
    """`with_point` adds the `lon` and `lat` of each edge's source."""
    returned = ", ".join(f"{_ENDS.get(name, f'n.`{name}`')} AS `{name}`" for name in columns)
    point = ", s.lon AS `lon`, s.lat AS `lat`" * with_point
    return f"MATCH {edge_pattern(edge)} WHERE {where} RETURN {returned}{point}"


def edge_pattern(edge: Edge) -> str:
    return f"(s:`{edge.source}`)-[n:`{edge.type}`]->(t:`{edge.target}`)"
