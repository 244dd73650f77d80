"""Creating rows in Neo4j, in batches that fit a small heap.

Ids are known to be new, so nothing is merged. Batches travel as columns, and an edge names its
ends by their element ids, which need no index lookup.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from urbankg.errors import StoreError
from urbankg.kg.neo4j.lock import Writer
from urbankg.kg.neo4j.schema import POINT_PROPERTY, vector_label
from urbankg.kg.schema import Edge
from urbankg.kg.staging import Rows
from urbankg.progress import stage

# All writers together then hold under 150 MB of the server's heap.
NODE_BATCH = 5_000
EDGE_BATCH = 20_000
BATCH_BYTES = 4 << 20
WRITERS = 3

Statement = tuple[str, dict[str, Any]]
Records = list[list[Any]]

_ELEMENTS = pl.Schema({"id": pl.String, "element": pl.String})
_EACH_ROW = "UNWIND range(0, $count - 1) AS i"
_ENDS = "MATCH (s) WHERE elementId(s) = $source[i] MATCH (t) WHERE elementId(t) = $target[i]"


@dataclass(eq=False)
class _Stream:
    """One table's statements. Edges lock their ends, and would deadlock with others there."""

    statements: Iterator[Statement]
    locks: set[str] = field(default_factory=set)
    created: list[pl.DataFrame] = field(default_factory=list)  # as `_ELEMENTS`


def load(writer: Writer, nodes: Mapping[str, Rows], edges: Mapping[Edge, Rows]) -> None:
    total = sum(rows.height for rows in (*nodes.values(), *edges.values()))
    with stage("Sending rows to Neo4j", total) as advance:
        elements = _create_nodes(writer, nodes, advance)
        _add_stored_ends(writer, edges, elements)
        streams = [
            _Stream(_edge_statements(edge, rows, elements), {edge.source, edge.target})
            for edge, rows in sorted(edges.items(), key=lambda table: -table[1].height)
        ]
        _send(writer, streams, advance)


def _create_nodes(
    writer: Writer, nodes: Mapping[str, Rows], advance: Callable[[float], None]
) -> dict[str, pl.DataFrame]:
    """Create the nodes, and return for each label the server's `element` id for each `id`."""
    streams = {label: _Stream(_node_statements(label, rows)) for label, rows in nodes.items()}
    _send(writer, list(streams.values()), advance)
    return {label: pl.concat(stream.created) for label, stream in streams.items()}


def _of_one_layer(rows: Rows) -> Iterator[pl.DataFrame]:
    for batch in rows.batches():
        yield from batch.partition_by("layer")


def _node_statements(label: str, rows: Rows) -> Iterator[Statement]:
    for part in _of_one_layer(rows):
        layer = part["layer"][0]
        labels = f"`{label}`:{vector_label(layer)}" if label == "Embedding" else f"`{label}`"
        columns = _filled(part.drop("layer"))
        properties = _properties(columns.columns)
        if {"lon", "lat"} <= set(columns.columns):
            properties += f", {POINT_PROPERTY}: point({{longitude: $lon[i], latitude: $lat[i]}})"
        cypher = f"{_EACH_ROW} CREATE (n:{labels} {{{properties}}}) RETURN collect(elementId(n))"
        for batch in _batches(columns, NODE_BATCH):
            yield cypher, batch | {"layer": layer}


def _edge_statements(
    edge: Edge, rows: Rows, elements: Mapping[str, pl.DataFrame]
) -> Iterator[Statement]:
    for part in (_numbered(edge, part, elements) for part in _of_one_layer(rows)):
        columns = _filled(part.drop("layer"))
        properties = _properties(columns.drop("source", "target").columns)
        cypher = (
            f"{_EACH_ROW} {_ENDS} CREATE (s)-[:`{edge.type}` {{{properties}}}]->(t) RETURN count(*)"
        )
        for batch in _batches(columns, EDGE_BATCH):
            for end, label in (("source", edge.source), ("target", edge.target)):
                batch[end] = elements[label]["element"][batch[end]].to_list()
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
    writer: Writer, edges: Mapping[Edge, Rows], elements: dict[str, pl.DataFrame]
) -> None:
    """Look up the element ids of the ends that earlier commits made."""
    ends: dict[str, list[pl.LazyFrame]] = {}
    for edge, rows in edges.items():
        ends.setdefault(edge.source, []).append(rows.scan().select(id="source"))
        ends.setdefault(edge.target, []).append(rows.scan().select(id="target"))
    for label, ids in ends.items():
        parts = [elements.get(label, _ELEMENTS.to_frame())]
        stored = pl.concat(ids).join(parts[0].lazy(), on="id", how="anti").unique().collect()
        cypher = (
            f"MATCH (n:`{label}`) WHERE n.id IN $ids AND n.layer IS NOT NULL "
            "RETURN collect(n.id), collect(elementId(n))"
        )
        for batch in stored.iter_slices(EDGE_BATCH):
            [found] = writer.server.read(cypher, ids=batch["id"].to_list())
            parts.append(pl.DataFrame(found, _ELEMENTS, orient="col"))
        elements[label] = pl.concat(parts)


def _numbered(edge: Edge, rows: pl.DataFrame, elements: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """With each end as its row among the elements of its label."""
    for end, label in (("source", edge.source), ("target", edge.target)):
        rows = rows.join(
            elements[label].select("id").with_row_index("number"),
            left_on=end,
            right_on="id",
            how="left",
        )
        if (loose := rows.filter(pl.col("number").is_null())).height:
            raise StoreError(
                f"A {edge.type} edge needs the {label} {loose[end][0]!r}, which does not exist."
            )
        rows = rows.drop(end).rename({"number": end})
    return rows.sort("source", "target")


def _take_result(stream: _Stream, sent: dict[str, Any], made: list[str] | int) -> None:
    """A statement returns its nodes' element ids, or the count of its edges."""
    if isinstance(made, list):
        stream.created.append(pl.DataFrame([sent["id"], made], _ELEMENTS, orient="col"))
    elif made < sent["count"]:
        raise StoreError("Another program deleted nodes while they were loaded. Run this again.")


def _send(writer: Writer, streams: list[_Stream], advance: Callable[[float], None]) -> None:
    """Run each statement in its own transaction, side by side where they lock no common label."""
    waiting = list(streams)
    running: dict[Future[Records], tuple[_Stream, dict[str, Any]]] = {}
    with ThreadPoolExecutor(WRITERS) as pool:
        while waiting or running:
            locked = {label for stream, _ in running.values() for label in stream.locks}
            free = next((stream for stream in waiting if not stream.locks & locked), None)
            if free is None or len(running) == WRITERS:
                for done in wait(running, return_when=FIRST_COMPLETED).done:
                    stream, sent = running.pop(done)
                    _take_result(stream, sent, done.result()[0][0])
                    advance(sent["count"])
            elif statement := next(free.statements, None):
                cypher, parameters = statement
                running[pool.submit(writer.write, cypher, **parameters)] = free, parameters
            else:
                waiting.remove(free)
