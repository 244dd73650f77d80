"""The graph for network analysis: in NetworkX, or as GraphML.

Ids are unique only within a label (one OSM way may be a POI and a Building), so a node's key is
its label, a colon and its id.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
import shapely

from urbankg.files import replacing
from urbankg.geometry import shapes_of
from urbankg.kg import schema
from urbankg.kg.exchange.tables import Table, TableName
from urbankg.kg.schema import EDGES, NODES, Edge
from urbankg.options import names_in, one_of

if TYPE_CHECKING:
    import networkx as nx

_BOOKKEEPING = ("GraphInfo", "Layer", "Attachment")
_LABELS = [label for label in NODES if label not in _BOOKKEEPING]
_BATCH_ROWS = 50_000
_GRAPHML_TYPES = {schema.REAL: "double", schema.WHOLE: "long", schema.FLAG: "boolean"}
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"} | {
    blank: f"&#{ord(blank)};" for blank in "\t\n\r"
}
_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"


def network_labels(given: str | Iterable[str] | None) -> list[str]:
    """The labels named, in any letter case; by default all but the graph's own bookkeeping."""
    if given is None:
        return _LABELS
    return [one_of("node label", name, _LABELS) for name in names_in(given) or [""]]


def to_networkx(tables: Iterable[Table]) -> nx.MultiDiGraph:
    import networkx as nx

    network = nx.MultiDiGraph()
    for name, rows in tables:
        keys, values = _split(name, rows)
        attributes = _attributes(values)
        if isinstance(name, Edge):
            network.add_edges_from(zip(*keys, attributes, strict=True))
        else:
            network.add_nodes_from(zip(*keys, attributes, strict=True))
    return network


def write_graphml(tables: Iterable[Table], target: Path) -> None:
    """Written table by table: NetworkX's writer needs the whole graph as Python objects."""
    with replacing(target) as scratch, scratch.open("wb") as file:
        file.write(_graphml_head().encode())
        for name, rows in tables:
            for batch in rows.iter_slices(_BATCH_ROWS):
                _elements(name, batch).write_csv(file, include_header=False, quote_style="never")
        file.write(b"</graph>\n</graphml>\n")


def _split(name: TableName, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The keys of a node or of an edge's ends, and the attributes."""
    if isinstance(name, Edge):
        ends = f"{name.source}:" + rows["source"], f"{name.target}:" + rows["target"]
        keys = pl.DataFrame(dict(zip(("source", "target"), ends, strict=True)))
        return keys, rows.drop("source", "target").with_columns(type=pl.lit(name.type))
    return pl.DataFrame({"id": f"{name}:" + rows["id"]}), rows.with_columns(label=pl.lit(name))


def _attributes(values: pl.DataFrame) -> Iterator[dict[str, Any]]:
    columns = values.to_dict(as_series=False)
    if "geometry" in columns:
        columns["geometry"] = shapes_of(values).tolist()
    for row in zip(*columns.values(), strict=True):
        yield {name: value for name, value in zip(columns, row, strict=True) if value is not None}


def _graphml_head() -> str:
    attributes: dict[str, list[schema.Properties]] = {
        "node": [{"label": schema.TEXT}, *(NODES[label] for label in _LABELS)],
        "edge": [{"type": schema.TEXT}, *EDGES.values()],
    }
    keys = {
        f'<key id="{_key(element, name, dtype)}" for="{element}" attr.name="{name}" '
        f'attr.type="{_GRAPHML_TYPES.get(dtype, "string")}"/>\n'
        for element, tables in attributes.items()
        for properties in tables
        for name, dtype in properties.items()
        if element == "node" or name not in ("source", "target")
    }
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
        f'{"".join(sorted(keys))}<graph edgedefault="directed">\n'
    )


def _key(element: str, name: str, dtype: pl.DataType) -> str:
    return f"{element}_{name}_{_GRAPHML_TYPES.get(dtype, 'string')}"


def _elements(name: TableName, rows: pl.DataFrame) -> pl.DataFrame:
    element = "edge" if isinstance(name, Edge) else "node"
    keys, values = _split(name, rows)
    parts = [
        pl.lit(f"<{element}"),
        *(f' {key.name}="' + _xml_text(key) + '"' for key in keys),
        pl.lit(">"),
        *(
            f'<data key="{_key(element, column.name, column.dtype)}">'
            + _xml_text(column)
            + "</data>"
            for column in values
        ),
        pl.lit(f"</{element}>"),
    ]
    return pl.select(pl.concat_str(parts, ignore_nulls=True))


def _xml_text(column: pl.Series) -> pl.Series:
    """GraphML has only scalars: shapes become WKT, lists JSON and times ISO 8601."""
    if column.dtype == schema.BYTES:
        wkt = shapely.to_wkt(shapes_of(column.to_frame()), rounding_precision=-1)
        return pl.Series(wkt.tolist(), dtype=schema.TEXT)
    if column.dtype == schema.TIME:
        return column.dt.to_string("iso:strict")
    if column.dtype in _GRAPHML_TYPES:
        return column.cast(schema.TEXT)
    if isinstance(column.dtype, pl.List):
        wrapped = column.to_frame("v").to_struct().struct.json_encode()
        column = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)
    return column.str.replace_many(_ESCAPES).str.replace_all(_NOT_IN_XML, "\ufffd")
