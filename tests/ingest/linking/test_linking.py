"""Links against hand calculations and brute force, in any order and any partitions."""

import importlib.util
import itertools

import geopandas as gpd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shapely
from polars.testing import assert_frame_equal

from tests.kg.sample import assert_same, contents
from tests.support import helsinki_extract
from tests.towns import Town, market_town, square
from urbankg import InputError, KnowledgeGraph
from urbankg.geometry import Plane, shapes_of
from urbankg.ingest.linking import links as linking
from urbankg.ingest.linking.derived import update_derived_layers
from urbankg.kg.labels import LabelSet
from urbankg.kg.views.districts import region_districts


def test_links_match_a_hand_calculation(kg, tmp_path):
    town = market_town()
    own = town.polygons([(-150, -150, 150), (0, -150, 150), (210, 210, 50)], id=list("abc"))
    with kg.transaction() as graph:
        kg.ingest_osm(town.write(tmp_path / "town.osm"))
        kg.regions(own, name="r")
        update_derived_layers(graph)
        names = dict(graph.nodes("District", ["name"]).iter_rows())
        assert graph.edges(("Region", "NEARBY", "Region")).rows() == [
            ("r/a", "r/b"),
            ("r/b", "r/a"),
        ]
        roads = graph.edges(("Region", "HAS_ROAD", "Road"), ["length"])
        assert roads["source"].to_list() == ["r/a", "r/a", "r/b", "r/b"]
        assert roads["length"].to_list() == pytest.approx([150] * 4, abs=0.3)
        # The park lies on the housing, and being smaller it takes that ground.
        overlaps = graph.edges(("Region", "OVERLAPS", "Parcel"), ["area"])["area"].to_list()
        assert overlaps == pytest.approx([150**2 - 2500, 2500, 90 * 150 - 2500, 2500], rel=1e-3)
        within = graph.edges(("Region", "BELONGS_TO", "District"))["target"]
        assert [names[district] for district in within] == ["Town"] * 3
        ((inner, outer),) = graph.edges(("District", "BELONGS_TO", "District")).rows()
        assert (names[inner], names[outer]) == ("Town", "County")


def test_places_reach_districts_by_their_own_point_and_regions_by_area(kg, db, tmp_path):
    town = Town().streets()
    for x in (-30, -10, 40):
        town.node(x, 0, amenity="school", name=str(x))
    town.way(square(20, 20, 10), building="yes")
    for name, level, outline in (
        ("West", 8, [(-400, -400), (0, -400), (0, 400), (-400, 400), (-400, -400)]),
        ("North", 8, square(0, 10, 390)),
        ("Isle", 4, square(-900, -900, 1800)),
    ):
        tags = {"boundary": "administrative", "admin_level": str(level), "name": name}
        town.area([town.way(outline, **tags)], **tags)  # the ring repeats its relation's tags
    with kg.transaction():
        kg.ingest_osm(town.write(tmp_path / "town.osm"))
        kg.ingest_pois(
            pd.DataFrame({"lon": [6.099], "lat": 50.8, "category": "bar", "name": "Bar"})
        )
        kg.regions(town.polygons([(-40, -35, 100)]), name="r")

    def ask(pattern, value="n.name"):
        return sorted(
            kg.query(f"MATCH {pattern}(d:District) RETURN d.name, {value}").values.tolist()
        )

    within = [["Isle", "40"], ["West", "-10"], ["West", "-30"], ["West", "Bar"]]
    assert ask("(n:POI)-[:BELONGS_TO]->") == within
    assert ask("(n:Building)-[:BELONGS_TO]->", "1 AS one") == [["North", 1]]
    areas = dict(ask("(:Region)-[n:OVERLAPS]->", "n.area"))
    assert areas == pytest.approx({"Isle": 10_000, "West": 4000, "North": 3300}, rel=1e-3)
    with kg.reading() as graph:
        assert region_districts(graph, "r").to_list() == ["West"]
        assert graph.nodes("District").height == 3


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"WD22CD": ["E0501", "E0502"], "LAD22NM": "Leeds", "WD22NM": ["Otley", "Moor"]}, "Otley"),
        (
            {"NAME_0": "Malta", "GID_2": ["MLT.1_1", "MLT.2_1"], "NAME_2": ["Mdina", "Rabat"]},
            "Mdina",
        ),
        ({"gemeinde": ["Vaduz", "Schaan"], "bfs": ["7001", "7005"]}, "Vaduz"),
        ({"postcode": ["52062", "52064"]}, "52062"),
        ({"ward": ["Otley", "Moor"], "councillor": ["Ann", "Bo"]}, None),
    ],
)
def test_the_districts_column_of_names_is_found_or_asked_for(kg, columns, expected):
    wards = Town().polygons([(0, 0, 100), (100, 0, 100)], **columns)
    with kg.transaction() as graph:
        if expected:
            kg.ingest_districts(wards)
            assert graph.nodes("District")["name"][0] == expected
        else:
            with pytest.raises(InputError, match=r"--name-column one of ward \('Otley'\)"):
                kg.ingest_districts(wards)
        graph.roll_back()


def test_a_point_on_a_border_joins_one_region_and_overlapping_regions_share_theirs(kg):
    boxes = [shapely.box(6, 50, 6.01, 50.01), shapely.box(6.01, 50, 6.02, 50.01)]
    boxes.append(shapely.box(6.012, 50, 6.03, 50.01))
    pois = pd.DataFrame({"id": ["p", "q"], "lon": [6.01, 6.015], "lat": 50.005, "category": "cafe"})
    with kg.transaction() as graph:
        kg.ingest_pois(pois, name="x")
        kg.regions(gpd.GeoDataFrame({"id": list("abc")}, geometry=boxes, crs=4326), name="r")
        update_derived_layers(graph)
        links = graph.edges(("POI", "IN_REGION", "Region")).rows()
    assert links == [("x/p", "r/a"), ("x/q", "r/b"), ("x/q", "r/c")]


def test_helsinkis_links_match_brute_force(helsinki):
    with helsinki.reading() as graph:
        regions, roads, pois = (graph.nodes(label) for label in ("Region", "Road", "POI"))
        located = graph.edges(("POI", "IN_REGION", "Region"))
        along = graph.edges(("Region", "HAS_ROAD", "Road"), ["length"])
    points = shapely.points(pois["lon"], pois["lat"])
    poi, region = np.nonzero(shapely.within(points[:, None], shapes_of(regions)))
    assert located.rows() == list(zip(pois["id"][poi], regions["id"][region], strict=True))
    cells, lines = (Plane.of(regions).to_metres(shapes_of(rows)) for rows in (regions, roads))
    region, road = shapely.STRtree(lines).query(cells, "intersects")
    metres = shapely.length(shapely.intersection(cells[region], lines[road]))
    true = pl.DataFrame({"source": regions["id"][region], "target": roads["id"][road], "m": metres})
    both = along.join(true, on=["source", "target"], how="full").fill_null(0)
    error = (both["length"] - both["m"]).abs()
    assert error.quantile(0.98) < 0.5
    assert both["length"].sum() == pytest.approx(both["m"].sum(), rel=0.005)


@pytest.mark.parametrize("spec", ["blocks:4", "h3:10"])
def test_partitions_of_any_size_give_the_same_links(tmp_path, monkeypatch, spec):
    found = []
    for size in (7, 10**6):
        monkeypatch.setattr(linking, "PARTITION_REGIONS", size)
        kg = KnowledgeGraph(tmp_path / str(size))
        with kg.transaction():
            kg.ingest_osm(helsinki_extract())
            kg.regions(spec)
        found.append(contents(kg))
    assert_same(*found)


@pytest.mark.parametrize("regions", ["own", "grid:150"])
def test_the_order_of_ingestion_and_of_rows_does_not_matter(tmp_path, regions):
    town = market_town()
    lon, lat = town.degrees([(x, x / 2) for x in range(-280, 300, 70)])
    shops = pd.DataFrame({"id": range(9), "lon": lon, "lat": lat, "category": "bakery"})
    squares = [(-250, -250, 300), (-50, -50, 300), (60, -280, 99)]
    zones = town.polygons(squares, id=list("abc"), **{"class": ["retail", "civic", "retail"]})
    source = town.write(tmp_path / "town.osm")
    steps = [
        lambda kg, order: kg.ingest_pois(shops[::order], name="shops"),
        lambda kg, order: kg.regions(zones[::order] if regions == "own" else regions, name="r"),
        lambda kg, order: kg.ingest_landuse(zones[::order], name="zones"),
        lambda kg, order: kg.ingest_osm(source),
    ]
    found = []
    for number, order in enumerate([(0, 1, 2, 3), (3, 2, 1, 0), (2, 1, 3, 0)]):
        kg = KnowledgeGraph(tmp_path / str(number))
        for step in order:
            steps[step](kg, (-1) ** number)
        found.append(contents(kg)[1])
    for one, other in itertools.pairwise(found):
        assert one.keys() == other.keys()
        for name in one.keys() - {"Layer"}:
            assert_frame_equal(one[name], other[name])


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # the judge leaves a file open
@pytest.mark.parametrize("city", ["aachen", "liechtenstein"])
def test_observed_shares_agree_with_the_judge(kg, shared, city):
    module = importlib.util.spec_from_file_location("judge", shared / "judge/judge.py")
    judge = importlib.util.module_from_spec(module)
    module.loader.exec_module(judge)
    extract = shared / f"data/osm/{city}.osm.pbf"
    with kg.transaction() as graph:
        kg.ingest_osm(extract)
        regions = kg.regions("h3:9")
        update_derived_layers(graph)
        labels = LabelSet.read(graph)
        observed = labels.observed(graph, "h3:9").in_classes(labels.classes, list(judge.CLASSES))
        graph.roll_back()
    expected = judge.shares(regions.reset_index(), judge.read_parcels(extract)).to_numpy()
    assert expected.sum(axis=1).mean() > 0.4
    assert np.abs(observed.shares * observed.coverage[:, None] - expected).max() < 0.01


def test_liechtensteins_places_lie_in_their_municipalities(kg, shared):
    with kg.transaction() as graph:
        kg.ingest_osm(shared / "data/osm/liechtenstein_2015.osm.pbf")
        update_derived_layers(graph)
        pois, districts = graph.nodes("POI"), graph.nodes("District").filter(pl.col("level") == 8)
        edges = graph.edges(("POI", "BELONGS_TO", "District"))
        graph.roll_back()
    inside = shapely.contains_xy(shapes_of(districts)[:, None], pois["lon", "lat"].to_numpy())
    district, poi = np.nonzero(inside)
    assert districts.height == districts["name"].n_unique() == 11
    assert edges.rows() == sorted(zip(pois["id"][poi], districts["id"][district], strict=True))
