"""Moving the graph to and from files."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from urbankg.api.handle import GraphHandle
from urbankg.errors import InputError
from urbankg.files import PathLike, replacing
from urbankg.kg.exchange.tables import Table, TableName, read_tables, totals
from urbankg.kg.graph import Graph
from urbankg.kg.schema import FORMAT_VERSION, NODES
from urbankg.options import one_of, refuse
from urbankg.progress import notice

if TYPE_CHECKING:
    import networkx as nx

FORMATS = ("parquet", "neo4j-admin", "graphml", "triples")
_FORMAT_OF_SUFFIX = {".parquet": "parquet", ".graphml": "graphml", ".tsv": "triples"}


def export(
    kg: GraphHandle,
    out: PathLike,
    *,
    format: str | None = None,
    nodes: str | Iterable[str] | None = None,
    region_set: str | None = None,
    labels: str | None = None,
) -> dict[str, Any]:
    """Write the graph as `parquet` or `neo4j-admin` (folders), `graphml` or `triples`.

    Without `format`, .graphml and .tsv name theirs, and a folder is Parquet, which
    `import_graph` reads. GraphML can be cut to the labels in `nodes`. Triples are those that
    embeddings of `region_set` learn from, without the objects that supply `labels`.
    """
    from urbankg.kg.exchange import neo4j_admin, networks, parquet

    target = Path(out).expanduser()
    format = _format_of(target, format)
    if format != "graphml":
        refuse("applies to GraphML only", nodes=nodes)
    if format == "triples":
        return _export_triples(kg, target, region_set, labels)
    if region_set or labels:
        raise InputError("--set and --labels apply to triples only. Leave them out.")
    write = {
        "parquet": parquet.write_parquet,
        "neo4j-admin": neo4j_admin.write_import_files,
        "graphml": networks.write_graphml,
    }[format]
    wanted = networks.network_labels(nodes) if format == "graphml" else NODES
    heights: dict[TableName, int] = {}

    def counted(tables: Iterable[Table]) -> Iterator[Table]:
        for name, rows in tables:
            heights[name] = rows.height
            yield name, rows

    with kg.reading() as graph:
        write(counted(read_tables(graph, wanted)), target)
    return {"out": str(out), "format": format, **totals(heights)}


def import_graph(kg: GraphHandle, source: PathLike, *, replace: bool = False) -> dict[str, Any]:
    """Make a Parquet export this graph. Only `replace` lets it take another graph's place."""
    from urbankg.kg.exchange import parquet

    if kg._depth:
        raise InputError("An import commits on its own. Call it outside transaction().")
    tables = parquet.read_parquet(source)
    with kg.exclusive() as graph:
        if replace or not graph.layers:
            parquet.restore(graph, tables)
            kg._open = Graph(graph.store)
            if kg._open.format_version < FORMAT_VERSION:
                with kg.transaction():
                    pass  # which migrates it
        elif parquet.holds(graph, tables):
            notice("The graph already equals this export.")
        else:
            raise InputError(
                f"There is another graph at {kg.db}. Nothing was changed. Give --db a new "
                "path, or add --replace to delete that graph and put this one in its place."
            )
    heights = {name: rows.height for name, rows in tables.items()}
    return {"layers": heights.get("Layer", 0), **totals(heights)}


def to_networkx(kg: GraphHandle, nodes: str | Iterable[str] | None = None) -> nx.MultiDiGraph:
    """The nodes with these labels (default: all) and the edges among them.

    A node's key is like `POI:node/1`, and its attributes are its properties and `label`.
    An edge has its properties and `type`. Geometries are shapely's.
    """
    from urbankg.kg.exchange import networks

    wanted = networks.network_labels(nodes)
    with kg.reading() as graph:
        return networks.to_networkx(read_tables(graph, wanted))


def _export_triples(
    kg: GraphHandle, target: Path, region_set: str | None, labels: str | None
) -> dict[str, Any]:
    from urbankg.embeddings.triples import read_triples
    from urbankg.kg.evidence import Evidence

    with kg.reading() as graph:
        regions = graph.region_set(region_set).name
        triples = read_triples(Evidence(graph, labels=labels), regions).plain()
    with replacing(target) as scratch:
        triples.write_csv(scratch, separator="\t", include_header=False)
    return {"out": str(target), "format": "triples", "triples": triples.height}


def _format_of(target: Path, given: str | None) -> str:
    if given is not None:
        return one_of("format", given, FORMATS)
    suffix = target.suffix.lower()
    if suffix[1:].isalpha() and suffix not in _FORMAT_OF_SUFFIX and not target.is_dir():
        raise InputError(
            f"{target} names no format. End it in .graphml or .tsv, give a folder for Parquet, "
            f"or choose with --format from {', '.join(FORMATS)}."
        )
    return _FORMAT_OF_SUFFIX.get(suffix, "parquet")
