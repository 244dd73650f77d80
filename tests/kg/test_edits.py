"""What a user's writing query keeps, outdates and is refused, alike on both stores."""

import polars as pl
import pytest

from tests.kg.sample import assert_same, commit_places, contents
from tests.support import built_once
from tests.towns import market_town
from urbankg import InputError, KnowledgeGraph, StoreError
from urbankg.kg.layers import Kind, Layer

RESULTS = {"result-grid:200", "result-grid:300"}
ONE_REGION = (
    "MATCH (:POI)-[:IN_REGION]->(r:Region {layer: 'grid:200'}) WITH r ORDER BY r.id LIMIT 1"
)


def build(folder):
    market_town().write(folder / "town.osm")
    kg = KnowledgeGraph(folder / "graph")
    with kg.transaction():
        kg.ingest_osm(folder / "town.osm")
        kg.regions("grid:300")
        kg.regions("grid:200")
    with kg.transaction() as graph:
        for regions in ("grid:200", "grid:300"):
            name = f"result-{regions}"
            ids = graph.nodes("Region", (), layers=[regions])
            graph.put(
                Layer(name, Kind.TOPICS, (regions,)),
                nodes={"Topic": pl.DataFrame({"id": [name], "weight": 1.0})},
                edges={
                    ("Region", "HAS_TOPIC", "Topic"): ids.select(source="id", target=pl.lit(name))
                },
            )


@pytest.fixture
def town(db, copy_of, tmp_path_factory):
    return copy_of(built_once(tmp_path_factory, "town-to-edit", build) / "graph")


def results(kg):
    stored = set(kg.query("MATCH (t:Topic) RETURN t.layer AS layer")["layer"])
    with kg.reading() as graph:
        assert RESULTS & graph.layers.keys() == stored
    return stored


def test_only_what_an_edit_outdates_goes(town):
    for harmless in (
        "MATCH (p:POI {name: 'nowhere'}) DETACH DELETE p",
        "MATCH (t:Topic) SET t.name = 'Nightlife'",
        "MATCH (a:POI), (b:POI) WITH a, b LIMIT 1 CREATE (a)-[:SAME_AS]->(b)",
    ):
        town.query(harmless, write=True)
    assert results(town) == RESULTS

    regions = town.info()["nodes"]["Region"]
    town.query(f"{ONE_REGION} DETACH DELETE r", write=True)
    assert results(town) == {"result-grid:300"}
    assert town.info()["nodes"]["Region"] == regions - 1

    town.query("MATCH (p:POI)-[h:HAS_TAG]->() WITH h LIMIT 1 DELETE h", write=True)
    assert results(town) == set()
    assert town.info()["nodes"]["Region"] == regions - 1


def test_links_follow_a_place_that_moves(town):
    where = (
        "MATCH (p:POI)-[:IN_REGION]->(r:Region {layer: 'grid:200'}) RETURN p, r.id ORDER BY p.id"
    )
    (first, _), *_, (last, region) = town.query(where).to_numpy()
    move = "MATCH (p:POI {id: $id}) SET p.lon = $lon, p.lat = $lat"
    town.query(move, {"id": first["id"], "lon": last["lon"], "lat": last["lat"]}, write=True)
    assert town.query(where)["r.id"][0] == region


def test_an_edit_that_would_break_the_graph_changes_nothing(town):
    before = contents(town)
    for cypher, cause in {
        f"{ONE_REGION} SET r.geometry = NULL": "Every Region node of the layer 'grid:200' needs",
        "CREATE (:POI {id: 'new', layer: 'town'})": "needs lat, lon",
        "MATCH (l:Layer) SET l.settings = 'x'": "only urbankg's commands",
    }.items():
        with pytest.raises(InputError, match=cause):
            town.query(cypher, write=True)
    assert_same(contents(town), before)


def test_deleting_everything_leaves_a_graph_that_loads_again(town, tmp_path):
    town.export(tmp_path / "export")
    town.query("MATCH (n) DETACH DELETE n", write=True)
    assert (town.info()["layers"], town.info()["nodes"]) == ([], {})
    town.import_graph(tmp_path / "export")
    assert results(town) == RESULTS


@pytest.mark.parametrize("layer", ["", ", layer: 'my notes'"])
def test_users_nodes_and_edges_outlive_a_reload_and_block_a_removal(db, layer):
    kg = commit_places(KnowledgeGraph(db))
    kg.query(
        "MATCH (a:POI {name: 'a'}), (b:POI {name: 'b'}) "
        f"CREATE (:POI {{id: 'mine'{layer}}})-[:SAME_AS {{score: 4.0{layer}}}]->(a)"
        f"-[:SAME_AS {{score: 5.0{layer}}}]->(b)",
        write=True,
    )
    mine = "MATCH (s)-[r:SAME_AS]->(t) WHERE r.score > 0 RETURN s.id, t.id ORDER BY r.score"
    expected = [["mine", "shops/a"], ["shops/a", "shops/b"]]
    commit_places(kg, names=("a", "b", "c"))
    assert kg.query(mine).to_numpy().tolist() == expected
    with pytest.raises(StoreError, match=r"'shops/b'.*relationship that urbankg did not make"):
        commit_places(kg, names=("a", "c"))
    assert kg.query(mine).to_numpy().tolist() == expected


def test_a_slow_edit_is_stopped(db):
    kg = commit_places(KnowledgeGraph(db), names=tuple(map(str, range(300))))
    endless = (
        "MATCH (a:POI), (b:POI), (c:POI), (d:POI), (e:POI) "
        "WHERE a.lon + b.lon + c.lon + d.lon + e.lon < 0 SET a.name = 'x'"
    )
    with pytest.raises(StoreError, match=r"stopped at the limit of 0\.3 s"):
        kg.query(endless, write=True, timeout=0.3)
