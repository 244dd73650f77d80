import json
import re
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
import shapely
from PIL import Image
from typer.testing import CliRunner

from benchmarks.planted_targets import score_targets
from tests.tile_logs import tile_at, view, write
from urbankg import KnowledgeGraph
from urbankg.analytics.interests.attractions import read_attractions
from urbankg.analytics.interests.check import split_users
from urbankg.analytics.interests.surroundings import surroundings_of
from urbankg.analytics.interests.vector_cover import COVERS, vector_cover
from urbankg.cli import app
from urbankg.errors import InputError
from urbankg.files import home, output_folder
from urbankg.kg.evidence import Evidence

STEP = 0.01  # degrees; the town is 10 steps wide, at the equator
PLANTED = {
    "river.example": ["waterway=river"],
    "kids.example": ["amenity=school", "amenity=pharmacy"],
    "care.example": ["amenity=clinic", "amenity=pharmacy"],
    "trips.example": ["tourism=museum"],
}


def urbankg(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def town_file(path):
    """Scattered POIs with a bench beside each museum, a river, a wood, a road and a sea."""
    chance, nodes, ways = np.random.default_rng(0), [], []

    def node(spot, tag=""):
        x, y = np.multiply(spot, STEP)
        nodes.append(f'<node id="{len(nodes) + 1}" lon="{x:.7f}" lat="{y:.7f}">{tag}</node>')
        return len(nodes)

    def tagged(word):
        return '<tag k="{}" v="{}"/>'.format(*word.split("="))

    others = ["amenity=cafe", "shop=bakery", "amenity=bench", "shop=florist"] * 4
    for word in ["amenity=school", "amenity=pharmacy", "amenity=clinic", "tourism=museum", *others]:
        for spot in chance.uniform(0, 10, (12, 2)):
            node(spot, tagged(word))
            if word == "tourism=museum":
                node(spot + 0.01, tagged("amenity=bench"))
    for word, corners in {
        "waterway=river": [(0, 2), (5, 4), (10, 3)],
        "natural=wood": [(1, 7), (2, 7), (2, 8), (1, 8), (1, 7)],
        "highway=primary": [(0, 7.5), (10, 7.5)],
        "natural=coastline": [(10.5, 0), (10.5, 10)],
    }.items():
        ids = {corner: node(corner) for corner in dict.fromkeys(corners)}
        members = "".join(f'<nd ref="{ids[corner]}"/>' for corner in corners)
        ways.append(f'<way id="{len(ways) + 1}">{members}{tagged(word)}</way>')
    return write(path, ['<osm version="0.6">', *nodes, *ways, "</osm>"])


@pytest.fixture(scope="module")
def _town_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    KnowledgeGraph(folder / "graph").ingest_osm(town_file(folder / "town.osm"))
    return folder


@pytest.fixture
def town(_town_folder, tmp_path):
    return KnowledgeGraph(shutil.copytree(_town_folder / "graph", tmp_path / "town"))


def test_planted_interests_are_found_and_nothing_private_is_kept(town, tmp_path):
    truth = town.simulate_logs(tmp_path / "a.log.gz", interests=PLANTED, sessions=300)
    assert truth["interest"].isna().mean() == pytest.approx(1 / 3, abs=0.04)
    town.ingest_logs(tmp_path / "a.log.gz")
    with town.reading() as graph:
        assert score_targets(graph, truth)["f1"] > 0.85
    out = tmp_path / "out"
    found = town.interests(out=out, dimensions=16, topics=4)

    listed = json.loads((out / "interests.json").read_text())
    assert {name: set(own) for name, own in listed.items()} == {
        name: set(own) for name, own in PLANTED.items()
    }
    trips = found.loc["trips.example"].set_index("type")["explained"]
    assert trips["tourism=museum"] == pytest.approx(2 / 3, abs=0.12)
    assert "amenity=bench" not in pd.read_csv(out / "topics.csv")["type"].tolist()
    scores = pd.read_csv(out / "check.csv").set_index(["method", "features", "level"])
    assert len(scores) == 2 + 5 * 2 * 3
    assert scores.loc[("lift", "both", 2), "accuracy"] > 0.85
    assert scores["auroc"].xs("majority").item() == 0.5
    topics = pd.read_csv(out / "topics.csv").query("domain == 'river.example' and topic == 1")
    assert topics.query("method == 'w2v-svd'")["score"].is_monotonic_decreasing
    assert set(pd.read_csv(out / "coherence.csv")["top_t"]) == set(range(2, 11))
    covers = pd.read_csv(out / "land_cover.csv", index_col="domain")
    assert list(covers.sum(axis=1)) == pytest.approx([1] * 4)
    assert pd.read_parquet(out / "sessions.parquet").shape == (300, 3 + len(COVERS) + 16)
    stored = town.query(
        "MATCH (:Domain)-[:HAS_TOPIC]->(t:Topic) RETURN t.method AS method, count(*) AS topics"
    )
    assert dict(stored.itertuples(index=False)) == {"lda": 16, "w2v-svd": 16}

    key = (home("keys") / "visitors.key").read_bytes().strip()
    private = re.compile(rb"198\.18\.\d|SIMULATED|key=|Mozilla|" + key)
    for path in [*out.iterdir(), *town.db.iterdir()]:
        assert not private.search(path.read_bytes()), path
    with town.reading() as graph:
        for data in graph.nodes("Attachment")["data"]:
            assert not private.search(pl.read_parquet(data).write_csv().encode())


def test_one_domain_from_the_command_line(db, _town_folder, tmp_path):
    kg, log, out = KnowledgeGraph(db), tmp_path / "a.log", tmp_path / "out"
    kg.ingest_osm(_town_folder / "town.osm")
    kg.simulate_logs(log, interests={"a.org": ["amenity=school"]}, sessions=30)
    assert "sessions: 30" in urbankg("ingest", "logs", log, "--db", db).stdout
    with output_folder(out, "interests") as earlier:
        write(earlier / "check.csv", ["from an earlier run"])
    options = "--space", "cooccurrence", "--format", "json", "--out", out, "--db", db
    first = json.loads(urbankg("interests", *options).stdout)[0]
    assert (first["type"], first["lift_domains"]) == ("amenity=school", None)
    with Image.open(out / "demand.png") as picture:
        assert picture.width > 1000
    assert not (out / "check.csv").exists()
    kg.ingest_logs(log, name="more")
    with kg.reading() as graph:
        assert "interests" not in graph.layers


def test_aimless_users_have_no_interest(helsinki, tmp_path):
    helsinki.simulate_logs(tmp_path / "a.log", sessions=80, noise=1)
    helsinki.ingest_logs(tmp_path / "a.log")
    assert helsinki.interests(check=False, space="cooccurrence", topics=2, out=tmp_path / "o").empty
    assert [*json.loads((tmp_path / "o/interests.json").read_text()).values()] == [[]] * 4


def test_counts_alone_give_the_lift_against_the_map(town, tmp_path):
    with town.reading() as graph:
        attractions = read_attractions(Evidence(graph, hide_labels=False))
    schools = attractions.filter(pl.col("word_2") == "amenity=school")["lon", "lat"].rows()
    rows = [(17, *tile_at(*spot, 17), 50) for spot in schools] + [(0, 0, 0, 10**6)]
    town.ingest_logs(pd.DataFrame(rows, columns=["z", "x", "y", "count"]))
    first = town.interests(out=tmp_path / "out").iloc[0]
    assert first["type"] == "amenity=school"
    assert first["lift"] == pytest.approx(first["share"] / (12 / attractions["mass"].sum()))
    assert (tmp_path / "out/demand.png").exists()


def test_the_nearest_things_and_a_footprint(town):
    with town.reading() as graph:
        attractions = read_attractions(Evidence(graph, hide_labels=False))
    visits = pl.DataFrame(
        {
            "tile": ["large", "wood", "river"],
            "lon": [0.05, 0.015, 0.025],
            "lat": [0.05, 0.075, 0.03],
        }
        | {"width": [9000.0, 300, 300], "west": 0.03, "east": 0.09, "south": 0.05, "north": 0.09}
    )
    near = surroundings_of(visits, attractions, neighbours=4, radius=2000)[2]
    counts = pd.DataFrame(near.counts.toarray(), visits["tile"].to_list(), near.words)
    pois = attractions.filter(pl.col("feature").is_null()).to_pandas()
    inside = pois[pois["lon"].between(0.03, 0.09) & pois["lat"].between(0.05, 0.09)]
    mix = 4 * inside["word_2"].value_counts(normalize=True)
    assert counts.loc["large", mix.index].to_numpy() == pytest.approx(mix.to_numpy())
    for (tile, *spot), word in zip(
        visits["tile", "lon", "lat"][1:].rows(), ["natural=wood", "waterway=river"], strict=True
    ):
        order = np.hypot(*(pois[["lon", "lat"]].to_numpy() - spot).T).argsort()
        expected = pois["word_2"].iloc[order[:3]].value_counts().to_dict() | {word: 1}
        assert counts.loc[tile][lambda row: row > 0].to_dict() == expected


def test_shares_from_polygons_roads_and_the_coast(town):
    boxes = np.array([[1.5, 7, 2.5, 8], [10.25, 5, 11.25, 6]]) * STEP
    tiles = pl.DataFrame(boxes, ["west", "south", "east", "north"], orient="row")
    with town.reading() as graph:
        wooded, coastal = (
            dict(zip(COVERS, row, strict=True))
            for row in vector_cover(Evidence(graph, hide_labels=False), tiles)
        )
    road = 9 / 1106  # metres, across a box that is 0.01° high
    assert wooded["primary road"] == pytest.approx(road, rel=0.03)
    assert (wooded["forest"], wooded["land"]) == pytest.approx([(1 - road) / 2] * 2, abs=1e-3)
    assert (coastal["water"], coastal["land"]) == (0.75, 0.25)


def test_shares_on_a_real_map_agree_with_exact_overlays(helsinki, tmp_path):
    helsinki.ingest_logs(write(tmp_path / "log", view(24.9450, 60.1700, 16, 0)))
    share = helsinki.ingest_tiles()["mean shares"]["building"]
    with helsinki.reading() as graph:
        tile = shapely.from_wkb(graph.nodes("Tile", layers=["ground"])["geometry"].item())
        buildings = shapely.union_all(shapely.from_wkb(graph.nodes("Building")["geometry"]))
    assert share == pytest.approx(tile.intersection(buildings).area / tile.area, abs=0.06)


def test_images_of_another_zoom_stand_in(town, tmp_path):
    x, y = tile_at(0.05, 0.05, 15)
    (tmp_path / f"tiles/15/{x}").mkdir(parents=True)
    Image.new("RGB", (256, 256), "#c8facc").save(tmp_path / f"tiles/15/{x}/{y}.png")
    town.ingest_logs(write(tmp_path / "log", view(0.05, 0.05, 17, 0)))
    town.ingest_tiles(tmp_path / "tiles")
    town.interests(space="cooccurrence")
    covers = town.query("MATCH (:Domain)-[s:HAS_COVER]->(c:Cover) RETURN c.name AS c, s.share AS s")
    assert covers.to_numpy().tolist() == [["park", 1]]


def test_no_user_is_on_both_sides():
    chance = np.random.default_rng(0)
    sessions = pl.DataFrame(
        {"visitor": chance.integers(0, 60, 500), "domain": chance.choice(list("abc"), 500)}
    )
    train, test = (sessions[rows] for rows in split_users(sessions, seed=0))
    assert set(train["visitor"]).isdisjoint(test["visitor"])
    assert train.height + test.height == 500
    assert 0.2 < test.height / 500 < 0.45


def test_what_is_missing_is_named(town, kg, tmp_path):
    with pytest.raises(InputError, match="ingest logs"):
        town.interests()
    with pytest.raises(InputError, match="Did you mean amenity=school"):
        town.simulate_logs(tmp_path / "a.log", interests={"a": ["amenity=shool"]})
    kg.ingest_logs(write(tmp_path / "log", view(100, 30, 16, 0)))
    with pytest.raises(InputError, match="no POIs"):
        kg.interests()
    kg.ingest_osm(town_file(tmp_path / "town.osm"))
    with pytest.raises(InputError, match="outside the graph's area"):
        kg.interests()


def test_a_seed_repeats_its_log(helsinki, tmp_path):
    urbankg(
        "simulate", "--out", tmp_path / "a.log", "--sessions", 12, "--noise", 0, "--db", helsinki.db
    )
    truth = helsinki.simulate_logs(tmp_path / "b.log", sessions=12, noise=0)
    assert (tmp_path / "a.log").read_bytes() == (tmp_path / "b.log").read_bytes()
    assert truth["domain"].nunique() == 4
