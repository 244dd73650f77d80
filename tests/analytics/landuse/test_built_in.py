"""The default model where labels are patchy or absent."""

import tomllib
from importlib.resources import files

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from tests.support import urbankg
from tests.towns import Town, square
from urbankg import InputError, KnowledgeGraph
from urbankg.analytics.features import FeatureExtractor
from urbankg.analytics.features import extractor as features
from urbankg.analytics.features.source import WeightedPoints
from urbankg.analytics.landuse.built_in import building, training
from urbankg.analytics.landuse.built_in.examples import read_examples
from urbankg.analytics.landuse.built_in.model import CLASSES, MAP, READS, read_shipped
from urbankg.analytics.landuse.model_file import Model
from urbankg.analytics.landuse.spots.trust import Trust
from urbankg.analytics.landuse.study_area import StudyArea
from urbankg.kg.evidence import Evidence

HOMES, PARKS = CLASSES.index("residential"), CLASSES.index("recreation")


@pytest.fixture(autouse=True)
def _short_local_training(monkeypatch):
    monkeypatch.setattr("urbankg.analytics.landuse.spots.training.STEPS", 100)


def suburb(*, lawns=False):
    """Houses in the west and sheds in the east, all of no stated kind; perhaps with lawns drawn."""
    town = Town()
    for at in range(-400, 401, 100):
        town.way([(x, at) for x in range(-600, 1, 100)], highway="residential", name=f"Row {at}")
    for at in range(-600, 1, 100):
        town.way([(at, y) for y in range(-400, 401, 100)], highway="residential")
    for x in range(-585, 0, 25):
        for y in range(-385, 400, 50):
            town.way(square(x, y, 11), building="yes")
    for at in range(-400, 401, 200):
        town.way([(x, at) for x in range(0, 1001, 200)], highway="service")
    for x in range(200, 1001, 200):
        town.way([(x, y) for y in range(-400, 401, 200)], highway="service")
        for y in range(-400, 400, 200):
            town.way(square(x - 150, y + 50, 100), building="yes")
    town.way([(200, -390), (1000, -390)], railway="rail", service="spur")
    for x in range(-600, 0, 100) if lawns else ():
        for y in range(-400, 400, 100):
            town.way(square(x + 5, y + 30, 25), leisure="park")
    return town


def mapped(town, folder):
    kg = KnowledgeGraph(folder / "graph")
    with kg.transaction():
        kg.ingest_osm(town.write(folder / "town.osm"))
        kg.regions("grid:200")
    return kg


def west_and_east(table):
    lon = table.bounds[["minx", "maxx"]].mean(axis=1)
    inside = table["mapped"] > 0.9
    return table[inside & (lon < 6.099)], table[inside & (lon > 6.104)]


@pytest.mark.parametrize("lawns", [False, True])
def test_housing_and_works_are_found_though_no_label_names_them(tmp_path, lawns):
    kg = mapped(suburb(lawns=lawns), tmp_path)
    table, metrics = kg.predict(), kg.evaluate()
    west, east = west_and_east(table)
    assert set(west["dominant"]) == {"residential"}
    assert east["dominant"].mode()[0] == "industrial"
    assert table["error_bound"].between(0.01, 1).all()
    assert 0.5 < metrics["expected_accuracy"] < 1
    assert "kl" not in metrics
    assert "residential" not in metrics["weak_classes"]
    assert kg.explain(west.index[0])["reasons"]
    if not lawns:  # doubt is no mix
        assert (west["share_residential"] < 0.99).all()
        assert (west["mix"] == 0).all()


def test_a_filled_in_survey_teaches_the_ground_around_it(tmp_path):
    kg = mapped(suburb(), tmp_path)
    before = west_and_east(kg.predict())
    urbankg("survey", "--count", "12", "--out", file := tmp_path / "survey.csv", "--db", kg.db)
    places = pd.read_csv(file, dtype={"class": str})
    in_east = places["lon"] > 6.1
    assert len(places) == 12
    assert in_east.sum() > 8  # the model is sure of the houses
    assert places["reason"].str.startswith("May be ").all()
    places.loc[in_east, "class"] = "retail"
    places.to_csv(file, index=False)
    kg.ingest_corrections(file)
    west, east = west_and_east(kg.predict())
    assert east["share_retail"].mean() > before[1]["share_retail"].mean() + 0.2
    assert set(west["dominant"]) == {"residential"}
    with pytest.raises(InputError, match="from 1 to 1,000"):
        kg.survey(0)


def test_shops_under_flats_count_as_visiting(tmp_path):
    town = suburb()
    town.way(square(2000, 0, 20), building="apartments", **{"building:levels": "3"})
    town.node(2005, 5, shop="bakery")
    town.node(2015, 15, amenity="cafe")
    kg = mapped(town, tmp_path)
    kg.regions(town.polygons([(1950, -50, 100), (-600, -400, 600)], id=["flats", "houses"]))
    flats = kg.predict().loc["flats"]
    # Of 1,200 m² of floor, each POI takes 120.
    assert flats[["living", "working", "visiting"]].tolist() == pytest.approx(
        [0.8, 0, 0.2], abs=0.01
    )
    assert flats["activity_mix"] == pytest.approx(0.455, abs=0.01)


def test_too_few_labels_of_ones_own_give_the_built_in_map_with_a_note(tmp_path):
    town = suburb()
    zones = town.polygons([(-600, -400, 200), (400, 0, 200)], zone=["R1", "M2"])
    zones.to_file(tmp_path / "zones.gpkg")
    done = KnowledgeGraph().run(
        town.write(tmp_path / "town.osm"), landuse=tmp_path / "zones.gpkg", out=tmp_path / "out"
    )
    assert "not yours" in done.metrics["note"]
    assert "residential" in set(done.regions["dominant"])


def test_labels_that_copy_openstreetmap_hide_its_land_use(helsinki):
    with helsinki.reading() as graph:
        labels = StudyArea(graph).labels
    copies = gpd.GeoDataFrame(
        {"class": labels.shares.argmax(axis=1)}, geometry=labels.shapes, crs=4326
    )
    grid = helsinki.regions("h3:10").assign(**{"class": "any"})
    for own, is_evidence in ((grid, True), (copies.to_crs(3067), False)):
        helsinki.ingest_landuse(own, name="own")
        with helsinki.reading() as graph:
            assert Evidence(graph).places("Parcel").is_empty() != is_evidence


def test_a_cut_edge_does_not_look_emptier(helsinki):
    xy = np.indices((200, 400)).reshape(2, -1).T * 10.0 + [5, -2000]
    even = WeightedPoints(xy, sparse.csr_array(np.ones((len(xy), 1), np.float32)))
    points = np.array([[0.0, 0], [60, 0], [1000, 0]])
    found = features.measure(points, even, points[:, 0], [], [], None)
    assert found[:2, 1] == pytest.approx(found[2, 1], abs=0.1)
    with helsinki.reading() as graph:
        area = StudyArea(graph)
        plain, cut = (
            FeatureExtractor(area.evidence, area.plane, groups=["roads"], extent=extent)
            for extent in (None, shapely.box(0, -9000, 9000, 9000))
        )
    column = [*map(str, plain.features)].index("roads and paths: within 120 m")
    amounts = [np.expm1(one.at(np.zeros((1, 2)))[0, column]) for one in (plain, cut)]
    assert amounts[1] == pytest.approx(2 * amounts[0], rel=0.1)


@given(st.integers(0, 1000), st.floats(0, 1))
def test_joined_chances_sum_to_one_and_keep_what_is_not_trusted(seed, trusted):
    random = np.random.default_rng(seed)
    built_in, local = random.dirichlet(np.full(len(CLASSES), 0.3), (2, 20)).astype(np.float32)
    by_class = np.where(np.arange(len(CLASSES)) == HOMES, 0, trusted)
    chances, _ = Trust(by_class, random.random(len(CLASSES)), 2.0).join(built_in, local)
    assert chances.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert (chances[:, HOMES] >= built_in[:, HOMES] - 1e-6).all()


@pytest.mark.parametrize(("drawn", "least", "most"), [(HOMES, 0.9, 1), (PARKS, 0, 0)])
def test_labels_speak_for_housing_only_if_they_name_it(drawn, least, most):
    xy = np.random.default_rng(0).uniform(0, 3000, (2000, 2))
    built_in = np.tile(np.where(np.arange(len(CLASSES)) == HOMES, 0.88, 0.01), (len(xy), 1))
    labels = np.outer(np.arange(len(xy)) % 2, np.arange(len(CLASSES)) == drawn)
    trust = Trust.measure(built_in, labels, np.full(len(xy), 0.45), xy)
    assert least <= trust.by_class[HOMES] <= most


def test_the_shipped_model_is_small_and_is_what_the_code_would_build(helsinki, monkeypatch):
    monkeypatch.setattr(training, "STEPS", 5)
    with helsinki.reading() as graph:
        place = read_examples(graph)
    stated = files("urbankg.ingest.landuse") / "land_use_classes.toml"
    assert sorted(tomllib.loads(stated.read_text(encoding="utf-8"))) == CLASSES
    assert sum(len(read_shipped(name).to_bytes()) for name in READS) < 10e6
    for name in READS:
        built = Model.from_bytes(building.build_model([place, place], name).to_bytes(), name)
        assert built.details["features"] == read_shipped(name).details["features"]
        assert built.details.keys() == read_shipped(name).details.keys()
    assert read_shipped(MAP).details["held_out"]["accuracy"] > 0.6
