import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from tests.support import built_once, urbankg
from tests.villages import FARM, SHOPS, TRAIL, simulate, write_osm
from urbankg import KnowledgeGraph
from urbankg.errors import InputError
from urbankg.files import output_folder, replacing


def load(kg, folder, villages):
    with kg.transaction():
        kg.ingest_osm(write_osm(villages, folder / "villages.osm"))
        kg.regions("clusters")
    return kg


@pytest.fixture
def villages(copy_of, tmp_path_factory):
    def build(folder):
        load(KnowledgeGraph(folder / "graph"), folder, simulate(36))

    return copy_of(built_once(tmp_path_factory, "villages", build) / "graph")


def test_planted_kinds_of_place_come_back_as_topics_in_the_graph(db, tmp_path):
    kg = load(KnowledgeGraph(db), tmp_path, simulate(36))
    assert len(kg.topics()) == 3
    about = kg.query(
        "MATCH (t:Topic)-[a:ABOUT]->(g:Tag) WHERE a.weight > 0.05 RETURN t.id AS t, g.id AS tag"
    )
    found = {frozenset(tags) for _, tags in about.groupby("t")["tag"]}
    assert found == {frozenset(SHOPS), frozenset(TRAIL), frozenset(FARM)}
    totals = kg.query("MATCH (r:Region)-[h:HAS_TOPIC]->(:Topic) RETURN r.id, sum(h.weight) AS w")
    assert totals["w"].tolist() == pytest.approx([1] * 36)
    assert kg.region_topics()["topic"].value_counts().tolist() == [12, 12, 12]


@pytest.mark.parametrize("method", ["lda", "w2v-svd"])
def test_street_furniture_names_no_topic(kg, tmp_path, method):
    villages = simulate(36, pois=24)
    for village in villages:
        village.tags[:12] = ["amenity=bench", "amenity=waste_basket"] * 6
    words = load(kg, tmp_path, villages).topics(method, n_topics=3)["words"].str.lower()
    assert words.str.contains("bakery").any()
    assert not words.str.contains("bench|waste").any()


def test_both_methods_report_the_same_comparison(villages):
    lda, svd = (villages.topics(method, n_topics=3) for method in ("LDA", "w2v-svd"))
    assert lda.attrs["coherence"] == svd.attrs["coherence"]
    assert lda["coherence"].mean() == pytest.approx(lda.attrs["coherence"]["lda"])
    assert svd["coherence"].mean() == pytest.approx(lda.attrs["coherence"]["w2v-svd"])


def test_the_command_writes_a_map_for_each_topic_and_clears_its_old_ones(villages, tmp_path):
    maps = tmp_path / "out" / "topic_maps"
    maps.mkdir(parents=True)
    with (
        output_folder(maps.parent, "topics") as earlier,
        replacing(earlier / "topic_maps/topic_009.png") as file,
    ):
        file.write_text("an earlier map")
    (maps / "mine.png").touch()
    options = ["--topics", 2, "--space", "word2vec", "--format", "json"]
    done = urbankg("topics", "--db", villages.db, "--out", maps.parent, *options)
    assert [row["rank"] for row in json.loads(done.stdout)] == [1, 2]
    assert {path.name for path in maps.iterdir()} == {"topic_001.png", "topic_002.png", "mine.png"}
    assert len(pd.read_csv(maps.parent / "topics.csv")) == 2
    regions = gpd.read_file(maps.parent / "topic_regions.gpkg")
    assert np.allclose(regions["topic_1"] + regions["topic_2"], 1)


def test_regions_without_pois_have_no_topic(villages):
    cells = villages.regions("grid:300")
    villages.topics(n_topics=3)
    filled = villages.query(
        "MATCH (:POI)-[:IN_REGION]->(r:Region {layer: 'grid:300'}) RETURN DISTINCT r.key AS key"
    )
    weights = villages.region_topics()
    assert len(weights) == len(cells) > len(filled)
    assert set(weights.dropna().index) == set(filled["key"])


def test_a_stored_embedding_can_be_the_space(villages):
    villages.embed("cooccurrence", name="mine")
    stored, fresh = (villages.topics("w2v-svd", space=name) for name in ("mine", "cooccurrence"))
    assert stored["weight"].tolist() == pytest.approx(fresh["weight"].tolist())
    villages.embed("tfidf")
    with pytest.raises(InputError, match="no vectors for tags"):
        villages.topics(space="tfidf")


def test_one_huge_cluster_has_one_topic_and_refuses_more(kg, tmp_path):
    load(kg, tmp_path, simulate(1))
    assert len(kg.topics()) == 1
    with pytest.raises(InputError, match="Ask for 1 or fewer"):
        kg.topics(n_topics=5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "lsa"}, "Did you mean lda"),
        ({"n_topics": 0}, "from 1 to 200"),
        ({"space": "glove"}, "Unknown tag space"),
        ({"level": 4}, "1, 2 or 3"),
        ({"region_set": "wards"}, "Unknown region set"),
    ],
)
def test_bad_options_are_named(villages, options, cause):
    with pytest.raises(InputError, match=cause):
        villages.topics(**options)
