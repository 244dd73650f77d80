"""A commit of any size on Neo4j, whole or not at all.

A city does not fit one transaction, so the GraphInfo node records how far a commit has come.

1. `loading`: the rows that go are retired, by a prefix on their `layer` and `id`, and the new
   rows are created. Nothing is deleted yet, so the next writer can undo an interrupted commit.
2. `clearing`, then `deleting`: other people's edges move to the new nodes, and the retired rows are
   deleted. The next writer finishes an interrupted commit.

A user's edit commits first, together with the names of the layers that it has `outdated`. If the
commit that replaces those is undone, they are removed. Readers refuse a graph in all these states.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import polars as pl

from urbankg.kg.neo4j import schema as neo4j_schema
from urbankg.kg.neo4j.load import EDGE_BATCH, NODE_BATCH, load
from urbankg.kg.neo4j.lock import Writer
from urbankg.kg.neo4j.schema import (
    ANY_LABEL,
    ANY_TYPE,
    POINT_PROPERTY,
    VECTOR_INDEX_PREFIX,
    is_ours,
)
from urbankg.kg.schema import CATALOG_LAYER, FORMAT_VERSION, NODES, TAG_LAYER
from urbankg.kg.staging import Rows
from urbankg.kg.store import Change, users_edge_error

# Users cannot type a NUL, so no name of theirs starts like these.
RETIRED = "\0retired/"
NEW_TAGS = "\0new tags"
INDEX_SECONDS = 3600

MARKER = f"(marker:GraphInfo {{id: 'urbankg', layer: '{CATALOG_LAYER}'}})"
MARKER_PROPERTIES = ("revision", "phase", "added", "outdated")
NEW_REVISION = f"MERGE {MARKER} SET marker.revision = randomUUID()"

_NODES = f"MATCH (n:{ANY_LABEL})"
_EDGES = f"MATCH (s)-[n:{ANY_TYPE}]->(t)"
_OUR_ENDS = f"{is_ours('s')} AND {is_ours('t')}"
_AT_RETIRED = "(s.layer STARTS WITH $retired OR t.layer STARTS WITH $retired)"
_IS_RETIRED = "n.layer STARTS WITH $retired"
_EACH_NODE = "UNWIND $elements AS element MATCH (n) WHERE elementId(n) = element"
_EACH_EDGE = "UNWIND $elements AS element MATCH ()-[n]->() WHERE elementId(n) = element"
_IS_FOREIGN = f"NOT (r:{ANY_TYPE} AND coalesce(r.layer IN $ours, false) AND {is_ours('other')})"
_FOREIGN_EDGES = f"MATCH (n)-[r]-(other) WHERE {_IS_FOREIGN}"


class _Retired(NamedTuple):
    """Element ids. An edge at a retired node is known by that, and is not among these."""

    nodes: list[str]
    edges: list[str]


def commit(writer: Writer, change: Change) -> None:
    nodes = {label: rows for label, rows in change.nodes.items() if rows.height}
    edges = {edge: rows for edge, rows in change.edges.items() if rows.height}
    info = nodes.pop("GraphInfo", None)
    version = None if info is None else _distinct(info, "format_version")[0]
    # New tags join a layer that stays, so they wait under another name until the commit stands.
    if TAG_LAYER not in change.removed_layers:
        nodes = {label: rows.map(_new_tags_apart) for label, rows in nodes.items()}
        edges = {edge: rows.map(_new_tags_apart) for edge, rows in edges.items()}
    added = {n for rows in (*nodes.values(), *edges.values()) for n in _distinct(rows, "layer")}

    if leaving := _leaving_nodes(writer, change):
        _protect_foreign_edges(writer, leaving, nodes, change)
    if edit := writer.server.edit:
        edit.run(f"MATCH {MARKER} SET marker.outdated = $layers", layers=_named_layers(change))
        writer.server.edit = None
        writer.check()
        edit.commit()
    writer.write(f"{NEW_REVISION}, marker.phase = 'loading'")
    retired = _retire(writer, leaving, change.removed_layers)
    writer.write(f"MATCH {MARKER} SET marker.added = $added", added=sorted(added))
    load(writer, nodes, edges)
    _create_indexes(writer)
    _confirm(writer, version, has_new_tags=NEW_TAGS in added)
    _clear(writer, retired)


def recover(writer: Writer) -> None:
    """Undo or finish a commit that was interrupted, if there is one."""
    state = f"MATCH {MARKER} RETURN marker.phase, marker.added, marker.outdated"
    for phase, added, outdated in writer.server.read(state):
        if phase == "loading":
            _undo(writer, added or [])
        elif phase == "clearing":
            _clear(writer, _find_retired(writer))
        elif phase == "deleting":
            _delete_retired(writer, _find_retired(writer))
        if outdated is not None:
            commit(writer, Change(set(outdated)))


def _new_tags_apart(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.with_columns(pl.col("layer").replace(TAG_LAYER, NEW_TAGS))


def _distinct(rows: Rows, column: str) -> pl.Series:
    return rows.scan().select(column).unique().collect().to_series()


def _named_layers(change: Change) -> list[str]:
    return sorted(change.removed_layers - {CATALOG_LAYER})


def _leaving_nodes(writer: Writer, change: Change) -> list[str]:
    if not writer.server.read(f"MATCH {MARKER} RETURN 1"):
        return []  # a first load, which is spared the planning of these queries
    labels = "Layer" if change.removed_layers <= {CATALOG_LAYER} else ANY_LABEL
    of_layers = f"MATCH (n:{labels}) WHERE n.layer IN $layers AND NOT n:GraphInfo"
    records = "MATCH (n:Layer) WHERE n.id IN $layers AND n.layer = $layer"
    tags = "MATCH (n:Tag) WHERE n.id IN $ids AND n.layer = $layer"
    return sorted(
        {
            *_find(writer, of_layers, layers=sorted(change.removed_layers)),
            *_find(writer, records, layers=_named_layers(change), layer=CATALOG_LAYER),
            *_find(writer, tags, ids=sorted(change.removed_tags), layer=TAG_LAYER),
        }
    )


def _protect_foreign_edges(
    writer: Writer, leaving: list[str], nodes: dict[str, Rows], change: Change
) -> None:
    """Another person's edge moves to the node that replaces its end, so there must be one."""
    cypher = f"{_EACH_NODE} {_FOREIGN_EDGES} RETURN DISTINCT labels(n), n.id, type(r)"
    new_ids: dict[str, set[str]] = {}
    ours = _our_layers(writer, change.removed_layers)
    for batch in _slices(leaving, EDGE_BATCH):
        for labels, key, kind in writer.server.read(cypher, elements=batch, ours=ours):
            label = next(label for label in labels if label in NODES)
            if label not in new_ids:
                new_ids[label] = set(_distinct(nodes[label], "id")) if label in nodes else set()
            if key not in new_ids[label]:
                raise users_edge_error(label, key, kind)


def _our_layers(writer: Writer, removed: Iterable[str] = ()) -> list[str]:
    """The names that our edges have as their `layer`, retired or not."""
    records = writer.server.read("MATCH (n:Layer) WHERE n.layer IS NOT NULL RETURN n.id")
    names = {TAG_LAYER, *removed, *(str(key).removeprefix(RETIRED) for [key] in records)}
    return [prefix + name for name in names for prefix in ("", RETIRED)]


def _retire(writer: Writer, nodes: list[str], layers: set[str]) -> _Retired:
    _change(writer, f"{_EACH_NODE} SET n.layer = $retired + n.layer, n.id = $retired + n.id", nodes)
    edges = []
    if nodes and (others := sorted(layers - {CATALOG_LAYER})):  # a layer has at least its record
        unmarked = f"{_EDGES} WHERE n.layer IN $layers AND {_OUR_ENDS} AND NOT {_AT_RETIRED}"
        edges = _find(writer, unmarked, layers=others)
        _change(writer, f"{_EACH_EDGE} SET n.layer = $retired + n.layer", edges)
    return _Retired(nodes, edges)


def _find_retired(writer: Writer) -> _Retired:
    return _Retired(*(_find(writer, f"{each} WHERE {_IS_RETIRED}") for each in (_NODES, _EDGES)))


def _confirm(writer: Writer, version: int | None, *, has_new_tags: bool) -> None:
    """The one transaction after which the commit stands."""
    with writer.transaction() as transaction:
        for pattern in ("(n:Tag)", "(:Tag)-[n:IS_A]->(:Tag)") if has_new_tags else ():
            cypher = f"MATCH {pattern} WHERE n.layer = $new SET n.layer = $layer"
            transaction.run(cypher, new=NEW_TAGS, layer=TAG_LAYER)
        transaction.run(
            f"MATCH {MARKER} SET marker.phase = 'clearing', "
            "marker.format_version = coalesce($version, marker.format_version, $current) "
            "REMOVE marker.added, marker.outdated",
            version=version,
            current=FORMAT_VERSION,
        )


def _clear(writer: Writer, retired: _Retired) -> None:
    if retired.nodes:
        _copy_additions(writer, retired.nodes)
        _move_foreign_edges(writer, retired.nodes)
    # Without the old Layer nodes, our edges could no longer be told from other people's.
    writer.write(f"MATCH {MARKER} SET marker.phase = 'deleting'")
    _delete_retired(writer, retired)


def _delete_retired(writer: Writer, retired: _Retired) -> None:
    _change(writer, f"{_EACH_EDGE} DELETE n", retired.edges)
    _delete_nodes(writer, retired.nodes)
    _index_vectors(writer)
    writer.write(f"MATCH {MARKER} REMOVE marker.phase")


def _delete_nodes(writer: Writer, nodes: list[str]) -> None:
    """A node may have more edges than fit a transaction, so those go first."""
    for batch in _slices(nodes, NODE_BATCH):
        at_nodes = f"{_EACH_NODE} MATCH (n)-[r]-() WITH DISTINCT r AS n"
        edges = sorted(_find(writer, at_nodes, elements=batch))
        _change(writer, f"{_EACH_EDGE} DELETE n", edges)
        _change(writer, f"{_EACH_NODE} DETACH DELETE n", batch)


def _copy_additions(writer: Writer, retired: list[str]) -> None:
    """Labels and properties that someone gave our nodes go to the nodes that replace them."""
    declared = {label: [*properties, POINT_PROPERTY] for label, properties in NODES.items()}
    additions = (
        f"{_EACH_NODE} WITH n, [l IN labels(n) WHERE l IN keys($declared)][0] AS label "
        "WITH n, label, [k IN keys(n) WHERE NOT k IN $declared[label]] AS added, "
        "[l IN labels(n) WHERE l <> label AND NOT l STARTS WITH 'Embedding_'] AS marks "
        "WHERE size(added) + size(marks) > 0"
    )
    for batch in _slices(retired, EDGE_BATCH):
        found = f"{additions} RETURN label, collect(elementId(n))"
        for label, elements in writer.server.read(found, elements=batch, declared=declared):
            copy = (
                f"{additions} MATCH {_heir(label)} SET heir:$(marks) "
                "FOREACH (k IN added | SET heir[k] = n[k])"
            )
            _change(writer, copy, elements, declared=declared)


def _heir(label: str) -> str:
    return f"(heir:`{label}` {{id: substring(n.id, size($retired))}})"


def _move_foreign_edges(writer: Writer, retired: list[str]) -> None:
    cypher = f"{_EACH_NODE} {_FOREIGN_EDGES} RETURN DISTINCT elementId(n), labels(n)"
    held: dict[str, list[str]] = {}
    ours = _our_layers(writer)
    for batch in _slices(retired, EDGE_BATCH):
        for element, labels in writer.server.read(cypher, elements=batch, ours=ours):
            held.setdefault(next(label for label in labels if label in NODES), []).append(element)
    for label, elements in held.items():
        for old, new in (("(n)-[r]->(other)", "-[{}]->"), ("(n)<-[r]-(other)", "<-[{}]-")):
            move = (
                f"{_EACH_NODE} MATCH {_heir(label)} "
                f"MATCH {old} WHERE {_IS_FOREIGN} "
                f"CREATE (heir){new.format('copy:$(type(r))')}(other) "
                "SET copy = properties(r) DELETE r"
            )
            _change(writer, move, elements, ours=ours)


def _undo(writer: Writer, added: list[str]) -> None:
    new_edges = f"{_EDGES} WHERE n.layer IN $layers AND {_OUR_ENDS} AND NOT {_AT_RETIRED}"
    new_nodes = f"{_NODES} WHERE n.layer IN $layers AND NOT n:GraphInfo"
    _change(writer, f"{_EACH_EDGE} DELETE n", _find(writer, new_edges, layers=added))
    _delete_nodes(writer, _find(writer, new_nodes, layers=added))
    # From here on, rows under those layers' names are the old ones again.
    writer.write(f"MATCH {MARKER} REMOVE marker.added")
    layer, key = (f"n.{name} = substring(n.{name}, size($retired))" for name in ("layer", "id"))
    retired = _find_retired(writer)
    _change(writer, f"{_EACH_EDGE} SET {layer}", retired.edges)
    _change(writer, f"{_EACH_NODE} SET {layer}, {key}", retired.nodes)
    writer.write(
        f"MATCH {MARKER} REMOVE marker.phase "
        "WITH marker WHERE marker.format_version IS NULL DELETE marker"
    )


def _create_indexes(writer: Writer) -> None:
    """After the rows: building an index at once is much faster than keeping it up row by row."""
    shown = writer.server.read(
        "SHOW INDEXES YIELD labelsOrTypes, properties, type, owningConstraint "
        "WHERE size(properties) = 1 AND (type = 'POINT' OR owningConstraint IS NOT NULL) "
        "RETURN labelsOrTypes[0], properties[0]"
    )
    if statements := neo4j_schema.missing({(label, name) for label, name in shown}):
        with writer.transaction() as transaction:
            for statement in statements:
                transaction.run(statement)


def _index_vectors(writer: Writer) -> None:
    found = writer.server.read(
        "MATCH (l:Layer {layer: $catalog}) WITH collect(l.id) AS layers "
        "MATCH (n:Embedding) WHERE n.layer IN layers "
        "WITH n.layer AS layer, collect(n)[0] AS one RETURN layer, coalesce(size(one.vector), 0)",
        catalog=CATALOG_LAYER,
    )
    dimensions = {row[0]: row[1] for row in found}
    sizes = {neo4j_schema.vector_index(layer): size for layer, size in dimensions.items()}
    wanted = neo4j_schema.vector_indexes(dimensions)
    for name, options in writer.server.read(
        "SHOW VECTOR INDEXES YIELD name, options WHERE name STARTS WITH $ours RETURN *",
        ours=VECTOR_INDEX_PREFIX,
    ):
        if name in wanted and options["indexConfig"].get("vector.dimensions") == sizes[name]:
            del wanted[name]
        else:
            writer.write("DROP INDEX $name", name=name)
    for statement in wanted.values():
        writer.write(statement)
    for [name] in writer.server.read(
        "SHOW INDEXES YIELD name, state "
        "WHERE name STARTS WITH 'urbankg_' AND state = 'POPULATING' RETURN name"
    ):
        writer.server.read("CALL db.awaitIndex($name, $seconds)", name=name, seconds=INDEX_SECONDS)


def _find(writer: Writer, match: str, **parameters: Any) -> list[str]:
    """Element ids. They travel in chunks, since a record costs far more than a value."""
    chunks = writer.server.read(
        f"{match} WITH collect(n) AS found UNWIND range(0, size(found), {EDGE_BATCH}) AS start "
        f"RETURN [n IN found[start..start + {EDGE_BATCH}] | elementId(n)]",
        retired=RETIRED,
        **parameters,
    )
    return [element for [chunk] in chunks for element in chunk]


def _change(writer: Writer, cypher: str, elements: list[str], **parameters: Any) -> None:
    for batch in _slices(elements, NODE_BATCH):
        writer.write(cypher, elements=batch, retired=RETIRED, **parameters)


def _slices(elements: list[str], size: int) -> Iterable[list[str]]:
    return (elements[start : start + size] for start in range(0, len(elements), size))
