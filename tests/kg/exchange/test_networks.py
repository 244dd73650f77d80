import json
from collections import Counter

import networkx as nx
import pytest
import shapely

from tests.kg.sample import AWKWARD, commit_places, fill
from urbankg.errors import InputError


def test_networkx_has_every_node_and_edge_but_the_bookkeeping(db, kg):
    counts = fill(kg).info()
    network = kg.to_networkx()
    del counts["nodes"]["Attachment"]
    assert Counter(label for _, label in network.nodes(data="label")) == counts["nodes"]
    assert Counter(kind for *_, kind in network.edges(data="type")) == counts["edges"]
    assert network.nodes["POI:poi/1"]["geometry"] == shapely.box(6.08, 50.77, 6.1, 50.78)
    assert network.nodes["POI:poi/三"].keys() == {"id", "layer", "label"}
    assert network["POI:poi/1"]["POI:poi/三"][0]["score"] == 0.1 + 0.2


def test_networkx_reads_the_same_graph_from_our_graphml(kg, tmp_path):
    def as_text(value):
        if isinstance(value, shapely.Geometry):
            return shapely.to_wkt(value, rounding_precision=-1)
        return value.isoformat() if hasattr(value, "isoformat") else value

    fill(kg).export(tmp_path / "graph.GraphML")
    read = nx.read_graphml(tmp_path / "graph.GraphML", force_multigraph=True)
    network = kg.to_networkx()
    assert read.is_directed()
    assert read.nodes.keys() == network.nodes.keys()
    assert read.nodes["POI:poi/1"]["name"] == AWKWARD
    for key, attributes in network.nodes.items():
        assert read.nodes[key].keys() == attributes.keys()
        for name, value in attributes.items():
            if isinstance(value, list):
                assert json.loads(read.nodes[key][name]) == pytest.approx(value)
            elif name in ("started", "ended"):
                assert read.nodes[key][name].startswith(as_text(value))
            else:
                assert read.nodes[key][name] == as_text(value)
    edges = [
        Counter((s, t, *sorted(data.items())) for s, t, data in graph.edges(data=True))
        for graph in (read, network)
    ]
    assert edges[0] == edges[1]


def test_characters_that_xml_cannot_hold_do_not_break_the_file(kg, tmp_path):
    commit_places(kg, names=('"/><node id="x', "bell\x07\r"))
    kg.export(tmp_path / "graph.graphml")
    names = nx.get_node_attributes(nx.read_graphml(tmp_path / "graph.graphml"), "name")
    assert sorted(names.values()) == ['"/><node id="x', "bell\ufffd\r"]


def test_the_network_can_be_cut_to_some_labels(helsinki):
    network = helsinki.to_networkx("region")
    assert nx.is_strongly_connected(network)
    assert max(degree for _, degree in network.out_degree) == 6  # hexagons
    with pytest.raises(InputError, match="Did you mean Region"):
        helsinki.to_networkx(["Regions"])


def test_pykeen_reads_the_triples(helsinki, tmp_path):
    from pykeen.triples import TriplesFactory

    summary = helsinki.export(tmp_path / "triples.tsv")
    triples = TriplesFactory.from_path(tmp_path / "triples.tsv").triples
    assert len(triples) == summary["triples"]
    assert (triples[:, 1] == "nearby").sum() == helsinki.info()["edges"]["NEARBY"]
    assert not any(relation.startswith("landuse=resid") for relation in triples[:, 1])
