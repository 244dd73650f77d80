"""A graph as its tables: one for each label, and one for each type of edge between two labels."""

from collections.abc import Collection, Iterator

import polars as pl

from urbankg.kg.graph import Graph
from urbankg.kg.schema import CATALOG_LAYER, EDGES, NODES, Edge, conform
from urbankg.progress import track

TableName = str | Edge
Table = tuple[TableName, pl.DataFrame]


def read_tables(graph: Graph, labels: Collection[str] = NODES) -> Iterator[Table]:
    """One at a time, nodes before edges, without the empty ones and in a fixed order of rows."""
    filled = set()
    for label in track([label for label in NODES if label in labels], "Reading nodes"):
        if (rows := _nodes(graph, label)).height:
            filled.add(label)
            yield label, rows
    possible = [edge for edge in EDGES if {edge.source, edge.target} <= filled]
    for edge in track(possible, "Reading edges"):
        if (rows := graph.edges(edge, None)).height:
            yield edge, rows.sort(rows.columns)


def file_stem(name: TableName) -> str:
    """
    >>> file_stem("POI"), file_stem(Edge("POI", "HAS_TAG", "Tag"))
    ('POI', 'POI-HAS_TAG-Tag')
    """
    return "-".join(name) if isinstance(name, Edge) else name


def totals(heights: dict[TableName, int]) -> dict[str, int]:
    """As `info` counts: without the catalog's own nodes."""
    edges = sum(height for name, height in heights.items() if isinstance(name, Edge))
    catalog_nodes = heights.get("GraphInfo", 0) + heights.get("Layer", 0)
    return {"nodes": sum(heights.values()) - edges - catalog_nodes, "edges": edges}


def _nodes(graph: Graph, label: str) -> pl.DataFrame:
    if (rows := graph.catalog_rows().get(label)) is None:
        return graph.nodes(label)
    return conform(rows, NODES[label]).with_columns(layer=pl.lit(CATALOG_LAYER))
