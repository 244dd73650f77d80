"""The schema as Ladybug tables, and how a change is applied to them."""

from collections.abc import Iterable, Iterator
from typing import Any

import ladybug
import polars as pl

from urbankg.kg import schema
from urbankg.kg.cypher import queries
from urbankg.kg.embedded.batches import execute, read_batches
from urbankg.kg.schema import (
    CATALOG_LAYER,
    EDGES,
    NODES,
    RELATIONSHIPS,
    TAG_LAYER,
    Edge,
    Properties,
    conform,
)
from urbankg.kg.staging import Rows, Staging
from urbankg.kg.store import Change, users_edge_error

_TYPES = {
    schema.TEXT: "STRING",
    schema.REAL: "DOUBLE",
    schema.WHOLE: "INT64",
    schema.FLAG: "BOOL",
    schema.BYTES: "BLOB",
    schema.TIME: "TIMESTAMP",
    schema.TEXTS: "STRING[]",
    schema.VECTOR: "FLOAT[]",
}


def create(connection: ladybug.Connection) -> None:
    declare(connection, _declarations(list(NODES), list(RELATIONSHIPS)))


def missing(connection: ladybug.Connection) -> list[str]:
    """The statements that give a graph of an older format the tables and columns that it lacks."""

    def shown(call: str) -> list[Any]:
        return execute(connection, f"CALL {call} RETURN *").get_all()

    tables = {row[1] for row in shown("show_tables()")}
    statements = _declarations(
        [label for label in NODES if label not in tables],
        [name for name in RELATIONSHIPS if name not in tables],
    )
    declared = NODES | {name: kind.properties for name, kind in RELATIONSHIPS.items()}
    for name in (name for name in declared if name in tables):
        columns = {row[1] for row in shown(f"table_info('{name}')")}
        added = [_columns({k: dtype}) for k, dtype in declared[name].items() if k not in columns]
        if name in RELATIONSHIPS:
            joined = {(row[0], row[1]) for row in shown(f"show_connection('{name}')")}
            added += [_between(*ends) for ends in RELATIONSHIPS[name].ends if ends not in joined]
        statements += [f"ALTER TABLE `{name}` ADD {part}" for part in added]
    return statements


def declare(connection: ladybug.Connection, statements: list[str]) -> None:
    if statements:
        execute(connection, "; ".join(["BEGIN TRANSACTION", *statements, "COMMIT"]))


def make_room(
    connection: ladybug.Connection, change: Change, staging: Staging
) -> Iterator[tuple[str | Edge, str, Rows]]:
    """Apply the removals, and yield what `batches.copy` must then load, nodes first.

    Tables that lose rows are written anew: DELETE is slow and never frees their space.
    """
    kept = _take_out_shrinking_tables(connection, change, staging)
    for label in NODES:
        into = f"COPY `{label}`({_names(NODES[label])}) FROM $rows"
        yield label, into, Rows.concat([kept.pop(label, Rows()), change.nodes.pop(label, Rows())])
    for edge in EDGES:
        columns = _names(["layer", *RELATIONSHIPS[edge.type].properties])
        ends = f"from='{edge.source}', to='{edge.target}'"
        into = f"COPY `{edge.type}`({columns}) FROM $rows ({ends})"
        yield edge, into, Rows.concat([kept.pop(edge, Rows()), change.edges.pop(edge, Rows())])


def count_edges(connection: ladybug.Connection, edge: Edge) -> int:
    counted = execute(connection, f"MATCH {queries.edge_pattern(edge)} RETURN count(*)")
    return int(counted.get_as_arrow().column(0)[0].as_py())


def _take_out_shrinking_tables(
    connection: ladybug.Connection, change: Change, staging: Staging
) -> dict[str | Edge, Rows]:
    """Empty every table that loses rows, and return the rows that stay."""
    records = execute(connection, "MATCH (n:Layer) RETURN n.id").get_as_arrow().column(0)
    lists = {
        "layers": sorted(change.removed_layers),
        "tags": sorted(change.removed_tags),
        "ours": [TAG_LAYER, *change.removed_layers, *records.to_pylist()],
    }
    loses_layers = bool(change.removed_layers - {CATALOG_LAYER})

    def goes(variable: str, label: str = "") -> str:
        by_id = f" OR {variable}.id IN $tags" if label == "Tag" and change.removed_tags else ""
        return f"(coalesce({variable}.layer IN $layers, false){by_id})"

    def loses_rows(pattern: str) -> bool:
        probe = f"MATCH {pattern} WHERE n.layer IN $layers RETURN 1 LIMIT 1"
        return execute(connection, probe, {"layers": lists["layers"]}).has_next()

    def read(cypher: str, columns: Properties) -> Rows:
        named = {name: values for name, values in lists.items() if f"${name}" in cypher}
        batches = read_batches(connection, cypher, named)
        return Rows.concat(staging.keep(conform(pl.DataFrame(rows), columns)) for rows in batches)

    labels = [
        label
        for label in (NODES if loses_layers else ("GraphInfo", "Layer", "Tag"))
        if loses_rows(f"(n:`{label}`)") or (label == "Tag" and change.removed_tags)
    ]
    kept: dict[str | Edge, Rows] = {}
    for label in labels:
        cypher = queries.read_nodes(label, NODES[label], f"NOT {goes('n', label)}")
        kept[label] = read(cypher, NODES[label])
    edges = [
        edge
        for edge in EDGES
        if {edge.source, edge.target} & {*labels}
        or (loses_layers and loses_rows(queries.edge_pattern(edge)))
    ]
    is_ours = "coalesce(n.layer IN $ours, false)"
    for edge in edges:
        ends = [("source", "s", edge.source), ("target", "t", edge.target)]
        lost = [(end, label, goes(node, label)) for end, node, label in ends if label in labels]
        stays = f"NOT {goes('n')}"
        stays += "".join(f" AND NOT ({is_ours} AND {end_goes})" for *_, end_goes in lost)
        kept[edge] = rows = read(queries.read_edges(edge, EDGES[edge], stays), EDGES[edge])
        users = ~pl.col("layer").is_in(lists["ours"]).fill_null(False)
        if lost and rows.height and rows.scan().select(users.any()).collect().item():
            for end, label, end_goes in lost:
                loose = queries.read_edges(edge, [end], f"NOT {is_ours} AND {end_goes}")
                _check_heirs(read(loose, {end: schema.TEXT}), label, edge, change)
    _empty(connection, labels, edges)
    return kept


def _empty(connection: ladybug.Connection, labels: list[str], edges: list[Edge]) -> None:
    """Edges of the same type between other labels are left as they are."""
    whole = [
        name
        for name, kind in RELATIONSHIPS.items()
        if all(Edge(source, name, target) in edges for source, target in kind.ends)
    ]
    parts = [(e.type, _between(e.source, e.target)) for e in edges if e.type not in whole]
    for name, ends in parts:
        execute(connection, f"ALTER TABLE `{name}` DROP {ends}")
    for name in [*whole, *labels]:
        execute(connection, f"DROP TABLE `{name}`")
    added = [f"ALTER TABLE `{name}` ADD {ends}" for name, ends in parts]
    declare(connection, [*_declarations(labels, whole), *added])


def _check_heirs(ends: Rows, label: str, edge: Edge, change: Change) -> None:
    """A user's edge moves to the node that replaces its end, so there must be one."""
    if ends.height:
        added = change.nodes.get(label, Rows())
        lost = set(ends.collect().to_series())
        for heirs in added.map(lambda rows: rows.select("id")).batches():
            lost.difference_update(heirs["id"])
        if lost:
            raise users_edge_error(label, min(lost), edge.type)


def _declarations(labels: list[str], types: list[str]) -> list[str]:
    statements = [
        f"CREATE NODE TABLE `{label}`({_columns(NODES[label])}, PRIMARY KEY(id))"
        for label in labels
    ]
    for name in types:
        relationship = RELATIONSHIPS[name]
        ends = ", ".join(_between(*ends) for ends in relationship.ends)
        columns = _columns({"layer": schema.TEXT, **relationship.properties})
        statements.append(f"CREATE REL TABLE `{name}`({ends}, {columns})")
    return statements


def _between(source: str, target: str) -> str:
    return f"FROM `{source}` TO `{target}`"


def _columns(properties: Properties) -> str:
    return ", ".join(f"`{name}` {_TYPES[dtype]}" for name, dtype in properties.items())


def _names(columns: Iterable[str]) -> str:
    """A migrated table has its new columns last, so COPY is told the order of ours."""
    return ", ".join(f"`{name}`" for name in columns)
