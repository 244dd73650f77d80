import re
import shutil
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import polars as pl
import pyproj
import pytest
import shapely

from tests.feeds import FILES, write_feed
from tests.support import ROOT, built_once
from urbankg import KnowledgeGraph
from urbankg.api.evidence import ingest_transit
from urbankg.kg.cookbook import questions
from urbankg.kg.layers import Kind, Layer


def build(helsinki, folder):
    """With two nested districts, a second region set, a made-up feed and simulated predictions."""
    kg = KnowledgeGraph(shutil.copytree(helsinki, folder / "graph"))
    outlines = [shapely.box(24, 60, 26, 61), shapely.box(24.5, 60.1, 24.944, 60.5)]
    districts = gpd.GeoDataFrame({"name": ["All", "West"]}, geometry=outlines, crs=4326)
    with kg.transaction() as graph:
        kg.ingest_districts(districts, name="wards")
        stops = (
            FILES["stops"]
            .replace("50.8,6.1", "60.17,24.94")
            .replace("50.802,6.102", "60.175,24.95")
        )
        ingest_transit(kg, write_feed(kg.db.parent / "feed.zip", stops=stops))
        kg.regions("grid:500", activate=False)
        regions = graph.nodes("Region", (), layers=["h3:10"]).select(source="id")
        pairs = regions.join(graph.nodes("LandUse", ()).select(target="id"), how="cross")
        weight = pl.lit(np.random.default_rng(0).random(pairs.height))
        shares = pairs.with_columns(w=weight).with_columns(
            share=pl.col("w") / pl.sum("w").over("source")
        )
        mixes = shares.group_by(id="source").agg(mix=pl.max("share"), activity_mix=pl.min("share"))
        graph.put(
            Layer("simulated", Kind.PREDICTIONS, ("h3:10",)),
            nodes={"Prediction": mixes},
            edges={
                ("Region", "PREDICTED", "LandUse"): shares.drop("w"),
                ("Region", "HAS_PREDICTION", "Prediction"): regions.with_columns(target="source"),
            },
        )


@pytest.fixture(scope="module")
def city(_helsinki_folder, tmp_path_factory):
    folder = built_once(tmp_path_factory, "cookbook", partial(build, _helsinki_folder))
    return KnowledgeGraph(folder / "graph")


def answer(kg, beginning):
    [cypher] = [cypher for title, cypher in questions() if title.startswith(beginning)]
    return kg.query(cypher)


def test_the_docs_show_questions_as_they_are():
    page = (ROOT / "docs" / "cookbook.md").read_text()
    shown = re.findall(r"### (.*?)\n\n```cypher\n(.*?)\n```", page, re.DOTALL)
    assert len(shown) == page.count("```cypher") == 8
    assert set(shown) < set(map(tuple, questions()))


@pytest.mark.parametrize("title", [title for title, _ in questions()])
def test_each_question_has_an_answer(city, title):
    assert len(answer(city, title))


def test_both_stores_give_the_same_answers(city, empty_neo4j, tmp_path):
    city.export(tmp_path / "export")
    server = KnowledgeGraph(empty_neo4j)
    server.import_graph(tmp_path / "export")
    assert server.info() == city.info()
    for title, cypher in questions():
        pd.testing.assert_frame_equal(server.query(cypher), city.query(cypher), obj=title)


def test_distances_agree_with_geodesics(city):
    def tagged(tag):
        cypher = "MATCH (p:POI)-[:HAS_TAG]->(:Tag {id: $tag}) RETURN p.id, p.lon, p.lat"
        return city.query(cypher, {"tag": tag}).values

    geod, pharmacies = pyproj.Geod(ellps="WGS84"), tagged("amenity=pharmacy")
    nearest = {
        key: min(geod.inv(lon, lat, x, y)[2] for _, x, y in pharmacies)
        for key, lon, lat in tagged("shop=supermarket")
    }
    for row in answer(city, "How far is each supermarket").itertuples():
        assert row.metres == pytest.approx(nearest[row.id], rel=0.005, abs=1)


def test_housing_far_from_frequent_stops_agrees_with_geodesics(city):
    places = city.query("MATCH (r:Region) RETURN r.id AS id, r.lon, r.lat").set_index("id")
    geod = pyproj.Geod(ellps="WGS84")
    for row in answer(city, "Which housing is over 500 m").itertuples():
        stops = (24.94, 60.17), (24.95, 60.175)
        nearest = min(geod.inv(*places.loc[row.region], *stop)[2] for stop in stops)
        assert 500 < row.metres == pytest.approx(nearest, rel=0.005, abs=1)


def test_totals_count_the_active_regions_once(city):
    area = city.query("MATCH (r:Region {layer: 'h3:10'}) RETURN sum(r.area) AS a")["a"].item()
    predicted = answer(city, "How many hectares of each land use does the model")
    assert predicted["hectares"].sum() == pytest.approx(area / 1e4, abs=0.1)
    places = answer(city, "How many places does each district").set_index("district")["places"]
    assert 0 < places["West"] < places["All"] == city.info()["nodes"]["POI"]
