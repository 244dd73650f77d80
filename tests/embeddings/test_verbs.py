import io
import json
import os
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image
from sklearn.metrics.pairwise import cosine_similarity

from tests.support import urbankg
from urbankg import KnowledgeGraph
from urbankg.embeddings.methods import embed
from urbankg.embeddings.stored import vectors_for
from urbankg.errors import InputError
from urbankg.kg.evidence import Evidence

QUICK = {
    "cooccurrence": {},
    "word2vec": {"epochs": 1, "dimensions": 8},
    "tfidf": {},
    "kr-ear": {"epochs": 1, "dimensions": 8},
    "pykeen:TransE": {"epochs": 1, "dimensions": 8},
}


def layers(kg):
    with kg.reading() as graph:
        return set(graph.layers)


def test_embeddings_live_side_by_side_and_come_back_by_id(helsinki):
    with helsinki.transaction():
        made = {name: helsinki.embed(name, **QUICK[name]) for name in ("tfidf", "kr-ear")}
        made["blocks"] = helsinki.embed(
            "word2vec", name="blocks", corpus="blocks", objects="pois,buildings,roads", epochs=1
        )
    for name, vectors in made.items():
        pd.testing.assert_frame_equal(helsinki.embedding(name), vectors)
    rows = helsinki.query(
        "MATCH (r:Region)-[:HAS_EMBEDDING]->(e:Embedding {layer: 'kr-ear'}) "
        "RETURN r.key AS key, e.vector AS vector ORDER BY key"
    )
    assert list(rows["key"]) == list(made["kr-ear"].index)
    np.testing.assert_allclose(np.stack(rows["vector"]), made["kr-ear"])
    tags = helsinki.embedding("blocks", tags=True)
    assert {"amenity=cafe", "building=yes", "highway=footway"} <= set(tags.index)


@pytest.mark.parametrize("db", ["neo4j"], indirect=True)
def test_the_same_seed_gives_the_same_vectors_on_each_store_in_another_process(
    helsinki, db, _helsinki_folder
):
    script = (
        "import json, sys, urbankg\n"
        "kg = urbankg.KnowledgeGraph(sys.argv[1])\n"
        "with kg.transaction():\n"
        "    for method, options in json.loads(sys.argv[2]).items():\n"
        "        kg.embed(method, seed=7, **options)"
    )
    command = [sys.executable, "-c", script, str(helsinki.db), json.dumps(QUICK)]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONHASHSEED": "1"})
    with KnowledgeGraph(_helsinki_folder).reading() as graph:
        for method, options in QUICK.items():
            here = embed(Evidence(graph), "h3:10", method, seed=7, **options).regions
            np.testing.assert_array_equal(helsinki.embedding(method), here.matrix)
        other_seed = embed(Evidence(graph), "h3:10", "kr-ear", **QUICK["kr-ear"]).regions
    assert not np.allclose(helsinki.embedding("kr-ear"), other_seed.matrix)


def test_new_regions_join_a_stored_model_that_stays_as_it_is(helsinki):
    old = helsinki.embed("kr-ear", epochs=8, dimensions=16, evaluate=True)
    assert old.attrs["links"]["unknown"] == 0
    assert old.attrs["links"]["hits@10"] > 0.7
    cells = helsinki.embedding("kr-ear", shapes=True)[["geometry"]]
    moved = cells.index[5::20]
    cells.loc[moved, "geometry"] = shapely.buffer(cells.geometry[moved].to_numpy(), 1e-7)
    helsinki.regions(cells.reset_index(), name="plan")
    new = helsinki.embed("kr-ear", extend="kr-ear")
    assert new.attrs == {"embedding": "kr-ear-plan", "new regions": len(moved)}
    pd.testing.assert_frame_equal(helsinki.embedding("kr-ear"), old)
    pd.testing.assert_frame_equal(new.drop(moved), old.drop(moved))
    closest = old.index[cosine_similarity(new.loc[moved], old).argmax(axis=1)]
    assert (closest == moved).mean() > 0.7


def test_a_model_gets_no_vectors_that_saw_its_labels(helsinki, tmp_path):
    zones = [shapely.box(24.94, 60.165, 24.945, 60.17), shapely.box(24.945, 60.165, 24.95, 60.17)]
    gpd.GeoDataFrame({"class": ["a", "b"]}, geometry=zones, crs=4326).to_file(tmp_path / "z.gpkg")
    with helsinki.transaction() as graph:
        osm = graph.label_set().name
        helsinki.ingest_landuse(tmp_path / "z.gpkg")
        mine, default = helsinki.embed("tfidf", name="mine", level=1), helsinki.embed("tfidf")
        np.testing.assert_array_equal(vectors_for(Evidence(graph), "h3:10", "mine").matrix, mine)
        blind = Evidence(graph, labels=osm)
        with pytest.raises(InputError, match="counts objects that supply these labels"):
            vectors_for(blind, "h3:10", "mine")
        assert vectors_for(blind, "h3:10", "tfidf").matrix.shape[1] < default.shape[1]


def test_similar_needs_no_stored_embedding_and_stores_none(helsinki):
    before = layers(helsinki)
    near_cafes = helsinki.similar("amenity=cafe", count=5)
    assert "amenity=restaurant" in near_cafes.index
    assert near_cafes.equals(helsinki.similar(" Cafe", count=5))
    busiest = helsinki.query(
        "MATCH (:POI)-[:IN_REGION]->(r:Region) RETURN r.key AS key, count(*) AS n "
        "ORDER BY n DESC, key LIMIT 1"
    )["key"][0]
    assert len(helsinki.similar(busiest)) == 10
    assert layers(helsinki) == before

    vectors = helsinki.embed("cooccurrence")
    cosines = pd.Series(cosine_similarity(vectors.loc[[busiest]], vectors)[0], vectors.index)
    expected = cosines.drop(busiest).nlargest(3)
    assert helsinki.similar(busiest, count=3)["similarity"].to_dict() == pytest.approx(
        expected.to_dict(), abs=1e-4
    )
    assert helsinki.similar(vectors.index[~vectors.any(axis=1)][0]).empty


def test_the_commands(helsinki, tmp_path):
    db = ["--db", helsinki.db]
    files = tmp_path / "regions.gpkg", tmp_path / "tags.csv", tmp_path / "tags.png"
    done = urbankg("embed", "--dimensions", 12, "--out", files[0], "--tags-out", files[1], *db)
    assert "embedding: cooccurrence\n" in done.stdout
    written = gpd.read_file(files[0]).set_index("id").drop(columns="geometry")
    np.testing.assert_allclose(written, helsinki.embedding("cooccurrence"))
    assert pd.read_csv(files[1], index_col="id").loc["amenity=cafe"].shape == (12,)

    both = ["--beside", helsinki.db, "--picture", files[2], "--format", "csv"]
    table = pd.read_csv(io.StringIO(urbankg("similar", "cafe", "pub", *both, *db).stdout))
    assert table.shape == (10, 4)
    assert list(table.iloc[5:, 3]) == list(helsinki.similar("pub", count=5).index)
    assert len(Image.open(files[2]).getcolors(10**6)) > 100


def test_bad_input_names_the_near_matches_and_stores_nothing(helsinki):
    region = helsinki.embed("tfidf").index[0]
    before = layers(helsinki)
    learn, similar = helsinki.embed, helsinki.similar
    for call, message in [
        (lambda: learn("wordvec"), "Did you mean word2vec"),
        (lambda: learn("krear"), "Did you mean kr-ear"),
        (lambda: learn("pykeen:Rotat"), "Unknown PyKEEN model 'Rotat'. Did you mean RotatE"),
        (lambda: learn("kr-ear", triples="poi,roads"), "Did you mean road"),
        (lambda: learn("tfidf", epochs=3), "tfidf has no option --epochs"),
        (lambda: learn("word2vec", corpus="block"), "Did you mean blocks"),
        (lambda: learn(level=4), "level must be 1, 2 or 3"),
        (lambda: learn(dimensions=10**6), "at most 4096"),
        (lambda: learn(radius=-1), "--radius must be above 0"),
        (lambda: learn(region_set="h3:9"), "Did you mean h3:10"),
        (lambda: learn(name="h3:10"), "not free"),
        (lambda: learn("kr-ear", extend="tfidf"), "holds no model"),
        (lambda: learn("kr-ear", extend="tfidf", epochs=2), "keeps the stored model"),
        (lambda: learn("pykeen:ComplEx", learning_rate=1e30, epochs=2), "diverged"),
        (lambda: similar("caffe"), "Did you mean amenity=cafe"),
        (lambda: similar(region[:-1]), region),
        (lambda: similar(region, embedding="tfid"), "Did you mean tfidf"),
        (lambda: similar("cafe", embedding="tfidf"), "no vectors for tags"),
        (lambda: similar("yes"), "names several tags"),
        (lambda: similar("cafe", count=0), "--count must be above 0"),
        (lambda: helsinki.similar_in_cities(["cafe", "pubb"]), "Did you mean amenity=pub"),
        (lambda: helsinki.plot_tags("tags.bmp"), "Use .png"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert layers(helsinki) == before
