"""A user's writing query: which layers it changed, and what is outdated by that."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from urbankg.errors import InputError
from urbankg.kg.cypher import queries
from urbankg.kg.cypher.text import tokens
from urbankg.kg.exchange.tables import TableName, file_stem
from urbankg.kg.graph import Graph
from urbankg.kg.layers import MAP_SOURCES, RESULTS, Kind
from urbankg.kg.schema import CATALOG_LAYER, EDGES, NODES, TAG_LAYER, Edge
from urbankg.kg.store import Answer, Parameters
from urbankg.progress import notice

_CAPTIONED = ("Region", "District", "Topic")  # no result depends on what these are called
_OPTIONAL = {"name", "address", "ref", "levels", "height", "synonyms"}


class _Digest(NamedTuple):
    """Stands for one layer's rows in one table."""

    rows: int
    checksum: int
    filled: frozenset[str]  # the columns without a null


_Digests = dict[tuple[str, TableName], _Digest]


@contextmanager
def editing(
    graph: Graph, cypher: str, parameters: Parameters | None, timeout: float | None
) -> Iterator[Answer]:
    """Run the statement, and stage the removal of what it outdates.

    A commit inside the block stands together with the statement; an error undoes both.
    """
    columns = _columns_at_stake(cypher)
    records, before = _records(graph), _digests(graph, columns)
    with graph.store.edit(cypher, parameters, timeout=timeout) as answer:
        graph.fetched.clear()
        kept, after = _records(graph), _digests(graph, columns)
        if any(record != records.get(name) for name, record in kept.items()):
            raise _refusal("Layer nodes describe the graph, and only urbankg's commands write them")
        for name in records.keys() - kept.keys():
            _drop(graph, name)
        _check_complete(before, after)
        changed = {key[0] for key in before | after if before.get(key) != after.get(key)}
        _outdate(graph, changed, after)
        yield answer
    words = {token.text.upper() for token in tokens(cypher)}
    if not changed and words & {"CREATE", "MERGE"}:
        notice("What you add outside urbankg's layers is kept, but not analysed or exported.")


def _columns_at_stake(cypher: str) -> set[str] | None:
    """The properties that the statement can set, or None if it need not name them."""
    code = [token for token in tokens(cypher) if token.kind not in ("space", "comment")]
    texts = [token.text.upper() for token in code]
    if {"CALL", "CREATE", "MERGE", "INSERT"} & set(texts):
        return None
    # `SET n = ...`, `SET n += ...` and `SET n[key] = ...`
    for before, _, after in zip(texts, texts[1:], texts[2:], strict=False):
        if before in ("SET", "REMOVE", ",") and after in ("=", "+", "["):
            return None
    return {token.text.strip("`") for token in code}


def _records(graph: Graph) -> dict[str, dict[str, object]]:
    cypher = queries.read_nodes("Layer", NODES["Layer"])
    rows = graph.store.query(cypher, {"layers": [CATALOG_LAYER]}).to_pylist()
    return {row["id"]: row for row in rows}


def _digests(graph: Graph, columns: set[str] | None) -> _Digests:
    def wanted(properties: list[str]) -> list[str]:
        return ["layer", *(name for name in properties if columns is None or name in columns)]

    digests: _Digests = {}
    for label in (label for label in NODES if label not in ("GraphInfo", "Layer")):
        rows = graph.nodes(label, wanted(list(NODES[label])[2:]))
        digests |= _digest(label, rows.drop("name", strict=False) if label in _CAPTIONED else rows)
    labels = {table for _, table in digests}
    for edge in (edge for edge in EDGES if {edge.source, edge.target} <= labels):
        digests |= _digest(edge, graph.edges(edge, wanted(list(EDGES[edge])[3:])))
    return digests


def _digest(table: TableName, rows: pl.DataFrame) -> _Digests:
    return {
        (str(layer), table): _Digest(
            part.height,
            int(part.hash_rows().to_numpy().sum()),
            frozenset(column.name for column in part if not column.has_nulls()),
        )
        for (layer,), part in rows.partition_by("layer", as_dict=True).items()
    }


def _check_complete(before: _Digests, after: _Digests) -> None:
    for layer, table in sorted(before.keys() & after.keys(), key=str):
        optional = set() if table == "LandUse" else _OPTIONAL
        if lost := before[layer, table].filled - after[layer, table].filled - optional:
            kind = "edge" if isinstance(table, Edge) else "node"
            raise _refusal(
                f"Every {file_stem(table)} {kind} of the layer {layer!r} needs "
                f"{', '.join(sorted(lost))}"
            )


def _outdate(graph: Graph, changed: set[str], after: _Digests) -> None:
    """The edit stays as it was made, and what was derived from the changed layers goes."""
    edited = [layer for layer in graph.layers.values() if layer.name in changed]
    # Edges go with their nodes, so a layer that changed along with an input was not the target.
    targets = [layer for layer in edited if not changed.intersection(layer.inputs)]
    read_by_all = (*MAP_SOURCES, Kind.LINKS)
    if TAG_LAYER in changed or any(layer.kind in read_by_all for layer in targets):
        graph.drop_results()
    filled = {name for name, _ in after}
    for layer in edited:
        if layer.kind in RESULTS or (layer.name not in filled and layer.kind != Kind.LINKS):
            _drop(graph, layer.name)
        for other in list(graph.layers.values()):
            if layer.name in other.inputs and other.kind != Kind.REGIONS:  # those may hold edits
                _drop(graph, other.name)
        if layer.name in graph.layers and (regions := after.get((layer.name, "Region"))):
            summary = layer.summary | {"regions": regions.rows}
            graph.layers[layer.name] = replace(layer, summary=summary)


def _drop(graph: Graph, name: str) -> None:
    if name in graph.layers:
        graph.drop(name)


def _refusal(reason: str) -> InputError:
    return InputError(f"{reason}. Nothing was changed.")
