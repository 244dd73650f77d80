"""The same commands leave the same graph in a folder and on a server."""

import json

import geopandas as gpd
from geopandas.testing import assert_geodataframe_equal

from tests.kg.sample import assert_same, contents
from tests.support import urbankg
from urbankg import KnowledgeGraph
from urbankg.kg.neo4j.load import NODE_BATCH

CENTRE = "6.07,50.765,6.1,50.785"


def test_run_on_aachen_gives_the_same_counts_and_predictions(shared, empty_neo4j, tmp_path):
    aachen, counts, regions = shared / "data/osm/aachen.osm.pbf", [], []
    for out, db in ((tmp_path / "a", tmp_path / "a" / "graph"), (tmp_path / "b", empty_neo4j)):
        urbankg("run", aachen, "--boundary", CENTRE, "--out", out, "--db", db)
        info = json.loads(urbankg("info", "--format", "json", "--db", db).stdout)
        counts.append((info["nodes"], info["edges"]))
        regions.append(gpd.read_file(out / "regions.gpkg", layer=0))
    assert counts[0] == counts[1]
    assert max(counts[0][0].values()) > NODE_BATCH
    assert counts[0][1]["PREDICTED"] >= len(regions[0]) > 100
    assert_geodataframe_equal(*regions)
    shares = [table.filter(like="share_").to_numpy() for table in regions]
    assert (shares[0] == shares[1]).all()
    KnowledgeGraph(empty_neo4j).export(tmp_path / "export")
    back = KnowledgeGraph(tmp_path / "back")
    back.import_graph(tmp_path / "export")
    assert back.info() == info
    assert_same(contents(back), contents(KnowledgeGraph(empty_neo4j)))
