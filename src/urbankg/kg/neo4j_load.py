"""Creating rows in Neo4j, in batches that fit a small heap.

Ids are known to be new, so nothing is merged. Batches travel as columns, and an edge names its
ends by the server's own node numbers, which need no index lookup.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import polars as pl

from urbankg.errors import StoreError
from urbankg.kg.neo4j_lock import Writer
from urbankg.kg.neo4j_schema import POINT_PROPERTY, vector_label
from urbankg.kg.schema import Edge
from urbankg.progress import stage

NODE_BATCH = 10_000
EDGE_BATCH = 50_000
BATCH_BYTES = 4 << 20
NODE_WRITERS = 2

Statement = tuple[str, dict[str, Any]]

_NUMBERS = pl.Schema({"id": pl.String, "number": pl.Int64})
_EACH_ROW = "UNWIND range(0, $count - 1) AS i"


def load(
    writer: Writer, nodes: Mapping[str, pl.DataFrame], edges: Mapping[Edge, pl.DataFrame]
) -> None:
    total = sum(rows.height for rows in (*nodes.values(), *edges.values()))
    with stage("Sending rows to Neo4j", total) as advance:
        numbers = {
            label: _create_nodes(writer, label, rows, advance) for label, rows in nodes.items()
        }
        _add_stored_ends(writer, edges, numbers)
        statements = (
            statement
            for edge, rows in edges.items()
            for statement in _edge_statements(edge, _numbered(edge, rows, numbers))
        )
        # Edges lock their ends, so transactions side by side would deadlock.
        _send(writer, statements, advance, writers=1)


def _create_nodes(
    writer: Writer, label: str, rows: pl.DataFrame, advance: Callable[[float], None]
) -> pl.DataFrame:
    """Create the nodes, and return the `number` that the server gave each `id`."""
    layers = rows.partition_by("layer", maintain_order=True)
    statements = (statement for part in layers for statement in _node_statements(label, part))
    answers = _send(writer, statements, advance, writers=NODE_WRITERS)
    numbers = [number for [[batch]] in answers for number in batch]
    ids = pl.concat([part["id"] for part in layers])
    return pl.DataFrame({"id": ids, "number": numbers}, _NUMBERS)


def _node_statements(label: str, rows: pl.DataFrame) -> Iterator[Statement]:
    layer = rows["layer"][0]
    labels = f"`{label}`:{vector_label(layer)}" if label == "Embedding" else f"`{label}`"
    rows = _filled(rows.drop("layer"))
    properties = _properties(rows.columns)
    if {"lon", "lat"} <= set(rows.columns):
        properties += f", {POINT_PROPERTY}: point({{longitude: $lon[i], latitude: $lat[i]}})"
    cypher = f"{_EACH_ROW} CREATE (n:{labels} {{{properties}}}) RETURN collect(id(n))"
    for batch in _batches(rows, NODE_BATCH):
        yield cypher, batch | {"layer": layer}


def _edge_statements(edge: Edge, rows: pl.DataFrame) -> Iterator[Statement]:
    for part in rows.partition_by("layer"):
        columns = _filled(part.drop("layer"))
        properties = _properties(columns.drop("source", "target").columns)
        cypher = (
            f"{_EACH_ROW} MATCH (s) WHERE id(s) = $source[i] MATCH (t) WHERE id(t) = $target[i] "
            f"CREATE (s)-[:`{edge.type}` {{{properties}}}]->(t)"
        )
        for batch in _batches(columns, EDGE_BATCH):
            yield cypher, batch | {"layer": part["layer"][0]}


def _filled(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(column.name for column in rows if column.null_count() < rows.height)


def _properties(names: Iterable[str]) -> str:
    return ", ".join(["layer: $layer", *(f"`{name}`: $`{name}`[i]" for name in names)])


def _batches(rows: pl.DataFrame, most: int) -> Iterator[dict[str, Any]]:
    size = max(1, min(most, int(BATCH_BYTES * rows.height / max(1, rows.estimated_size()))))
    for batch in rows.iter_slices(size):
        yield batch.to_dict(as_series=False) | {"count": batch.height}


def _add_stored_ends(
    writer: Writer, edges: Mapping[Edge, pl.DataFrame], numbers: dict[str, pl.DataFrame]
) -> None:
    """Look up the numbers of the ends that earlier commits made."""
    ends: dict[str, list[pl.Series]] = {}
    for edge, rows in edges.items():
        ends.setdefault(edge.source, []).append(rows["source"].alias("id"))
        ends.setdefault(edge.target, []).append(rows["target"].alias("id"))
    for label, ids in ends.items():
        parts = [numbers.get(label, _NUMBERS.to_frame())]
        stored = pl.concat(ids).unique().to_frame().join(parts[0], on="id", how="anti")
        cypher = (
            f"MATCH (n:`{label}`) WHERE n.id IN $ids AND n.layer IS NOT NULL "
            "RETURN collect(n.id), collect(id(n))"
        )
        for batch in stored.iter_slices(EDGE_BATCH):
            [found] = writer.server.read(cypher, ids=batch["id"].to_list())
            parts.append(pl.DataFrame(found, _NUMBERS, orient="col"))
        numbers[label] = pl.concat(parts)


def _numbered(edge: Edge, rows: pl.DataFrame, numbers: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    for end, label in (("source", edge.source), ("target", edge.target)):
        rows = rows.join(numbers[label], left_on=end, right_on="id", how="left")
        if (loose := rows.filter(pl.col("number").is_null())).height:
            raise StoreError(
                f"A {edge.type} edge needs the {label} {loose[end][0]!r}, which does not exist."
            )
        rows = rows.drop(end).rename({"number": end})
    return rows.sort("source", "target")


def _send(
    writer: Writer,
    statements: Iterable[Statement],
    advance: Callable[[float], None],
    *,
    writers: int,
) -> list[list[list[Any]]]:
    """Run each in its own transaction, preparing the next meanwhile. Answers keep their order."""
    answers = []
    running: deque[tuple[Future[list[list[Any]]], int]] = deque()

    def finish_oldest() -> None:
        answer, count = running.popleft()
        answers.append(answer.result())
        advance(count)

    with ThreadPoolExecutor(writers) as pool:
        for cypher, parameters in statements:
            running.append((pool.submit(writer.write, cypher, **parameters), parameters["count"]))
            if len(running) > writers:
                finish_oldest()
        while running:
            finish_oldest()
    return answers
