"""A small graph that fills every table and property of the schema, with awkward values."""

from datetime import datetime

import polars as pl
import shapely
from polars.testing import assert_frame_equal

from urbankg.kg import schema
from urbankg.kg.layers import Kind, Layer
from urbankg.kg.schema import EDGES, NODES

AWKWARD = "Café \"北京\" 'x', a;b\\n\n\ttab <&> 🏙 "
VALUES = {
    schema.TEXT: [AWKWARD, "", None],
    schema.REAL: [0.1 + 0.2, -1e-300, None],
    schema.WHOLE: [2**53 + 1, -1, None],
    schema.FLAG: [True, False, None],
    schema.BYTES: [shapely.box(6.08, 50.77, 6.1, 50.78).wkb, shapely.Point(-1, 0).wkb, None],
    schema.TIME: [datetime(2024, 2, 29, 23, 59, 59, 999_999), datetime(1969, 1, 1), None],
    schema.TEXTS: [[AWKWARD, "b"], [], None],
    schema.VECTOR: [[0.1, -2.5, 3e-9], [1.0, 0.0, 0.0], [0.0, 0.0, 0.0]],
}
OWN_TABLES = ("GraphInfo", "Layer", "Tag")


def _filled(properties, **keys):
    values = {name: VALUES[dtype] for name, dtype in properties.items() if name != "layer"}
    return pl.DataFrame(values | keys, {name: properties[name] for name in values})


def _ids(label):
    return [f"{label.lower()}/{key}" for key in ("1", "two words", "三")]


def fill(kg):
    nodes = {label: _filled(NODES[label], id=_ids(label)) for label in NODES}
    edges = {
        edge: _filled(EDGES[edge], source=_ids(edge.source), target=_ids(edge.target)[::-1])
        for edge in EDGES
    }
    with kg.exclusive() as graph:
        graph.set_tags(nodes["Tag"], edges.pop(("Tag", "IS_A", "Tag")))
        graph.put(
            Layer("all `of' it", Kind.TOPICS, settings={"note": AWKWARD}),
            nodes={label: rows for label, rows in nodes.items() if label not in OWN_TABLES},
            edges=edges,
        )
        graph.commit()
    return kg


def contents(kg):
    """Every row that a reader gets, by table."""
    with kg.reading() as graph:
        tables = {label: graph.nodes(label) for label in NODES}
        possible = [e for e in EDGES if tables[e.source].height and tables[e.target].height]
        tables |= {edge: graph.edges(edge, None) for edge in possible}
        return graph.layers, {name: rows for name, rows in tables.items() if rows.height}


def assert_same(found, expected):
    assert found[0] == expected[0]
    assert found[1].keys() == expected[1].keys()
    for name, rows in expected[1].items():
        assert_frame_equal(found[1][name], rows, check_exact=True)


def put_places(graph, layer="shops", names=("a", "b"), **columns):
    """Stage a chain of POIs."""
    ids = [f"{layer}/{name}" for name in names]
    graph.put(
        Layer(layer, Kind.POIS),
        nodes={"POI": pl.DataFrame({"id": ids, "name": names, "lon": 6.1, "lat": 50.7} | columns)},
        edges={("POI", "SAME_AS", "POI"): pl.DataFrame({"source": ids[1:], "target": ids[:-1]})},
    )


def commit_places(kg, *arguments, **options):
    with kg.exclusive() as graph:
        put_places(graph, *arguments, **options)
        graph.commit()
    return kg
