"""Every kind of region, and the ground that they cover."""

from itertools import pairwise

import h3
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from tests.support import helsinki_extract
from tests.towns import GEOD, Town, market_town
from urbankg.errors import InputError
from urbankg.geometry import areas
from urbankg.ingest.linking.derived import update_derived_layers
from urbankg.ingest.regions.blocks import LEVELS, nested_blocks, road_blocks
from urbankg.ingest.regions.sets import Spec, parse_spec
from urbankg.kg.mapped_area import mapped_area


@pytest.fixture
def staged(kg, tmp_path):
    """Loads a town or a file into an open transaction, which is never committed."""
    with kg.transaction() as graph:

        def load(source):
            kg.ingest_osm(source.write(tmp_path / "a.osm") if isinstance(source, Town) else source)
            return graph

        yield load
        graph.roll_back()


def assert_blocks_nest_and_cover(graph):
    area, levels = mapped_area(graph), nested_blocks(graph)
    assert shapely.equals_exact(road_blocks(graph, 2), levels[1]).all()
    levels = [area.plane.to_metres(blocks) for blocks in levels]
    for blocks, level in zip(levels, LEVELS, strict=True):
        assert shapely.is_valid(blocks).all()
        assert shapely.coverage_is_valid(blocks)
        union = shapely.coverage_union_all(blocks)
        assert shapely.area(blocks).sum() == pytest.approx(area.shape.area, rel=1e-6)
        assert union.symmetric_difference(area.shape).area < 1e-6 * area.shape.area
        assert np.mean(shapely.area(blocks) < level.min_area) < 0.05  # islets have no neighbour
        assert shapely.area(blocks).max() < 2.5 * level.cut_side**2
    for coarse, fine in pairwise(levels):
        parent, child = shapely.STRtree(fine).query(shapely.buffer(coarse, 0.01), "contains")
        assert sorted(child) == list(range(len(fine)))
        assert len(set(parent)) == len(coarse)
    assert len(levels[0]) < len(levels[2]) < len(levels[3])


def test_helsinkis_blocks_nest_and_cover_without_gaps_or_overlaps(staged):
    assert_blocks_nest_and_cover(staged(helsinki_extract()))


@pytest.mark.parametrize("city", ["aachen", "newport"])
def test_real_blocks_nest_and_cover_without_gaps_or_overlaps(staged, shared, city):
    assert_blocks_nest_and_cover(staged(shared / f"data/osm/{city}.osm.pbf"))


def test_blocks_do_not_depend_on_the_partitions(staged, monkeypatch):
    graph = staged(helsinki_extract())
    monkeypatch.setattr("urbankg.ingest.regions.blocks.PARTITION_BLOCKS", 10**9)
    whole = road_blocks(graph, 4)
    monkeypatch.setattr("urbankg.ingest.regions.blocks.PARTITION_BLOCKS", 5)
    in_parts = road_blocks(graph, 4)
    assert shapely.coverage_is_valid(in_parts)
    assert np.sort(areas(in_parts)) == pytest.approx(np.sort(areas(whole)), rel=1e-4, abs=0.1)


def test_a_dual_carriageway_is_shared_among_the_blocks_beside_it(kg, staged):
    town = Town().streets(size=1800)
    for y in (0, 15):
        town.way([(-900, y), (900, y)], highway="primary")
    graph = staged(town)
    west, south, east, north = shapely.bounds(
        mapped_area(graph).plane.to_metres(road_blocks(graph, 3))
    ).T
    inner = (west > west.min() + 50) & (east < east.max() - 50)
    inner &= (south > south.min() + 50) & (north < north.max() - 50)
    assert inner.sum() >= 7 * 8
    assert (east - west)[inner].max() < 400


@pytest.mark.parametrize(("lon", "lat"), [(6.1, 50.8), (180, -16.8), (-70.9, -53.2)])
@pytest.mark.parametrize("spec", ["blocks:3", "h3:10", "grid:150", "tiles:17"])
def test_every_kind_covers_the_town_anywhere(kg, staged, spec, lon, lat):
    graph = staged(market_town(lon, lat))
    regions = kg.regions(spec)
    shapes = shapely.orient_polygons(regions.geometry.to_numpy())
    true_areas = [GEOD.geometry_area_perimeter(shape)[0] for shape in shapes]
    assert regions["area"].tolist() == pytest.approx(true_areas, rel=1e-3)
    assert 600**2 < regions["area"].sum() < 1300**2
    update_derived_layers(graph)
    for label in ("POI", "Building"):
        linked = graph.edges((label, "IN_REGION", "Region"))["source"]
        assert linked.equals(graph.nodes(label)["id"], check_names=False)
    overlaps = graph.edges(("Region", "OVERLAPS", "Parcel"), ["area"])
    assert overlaps["area"].sum() == pytest.approx(380**2, rel=1e-3)
    assert graph.edges(("Region", "NEARBY", "Region"))["source"].n_unique() == len(regions)
    keys = graph.nodes("Region")["key"]
    if spec == "blocks:3":
        assert len(regions) == 9
    if spec == "grid:150":
        assert true_areas == pytest.approx([150**2] * len(regions), rel=1e-4)
    if spec == "h3:10":
        assert h3.latlng_to_cell(lat, lon, 10) in keys
    if spec == "tiles:17":
        row = (1 - np.arcsinh(np.tan(np.radians(lat))) / np.pi) / 2
        assert f"17/{int((lon + 180) % 360 / 360 * 2**17)}/{int(row * 2**17)}" in keys


def test_h3_cells_are_those_that_the_library_finds(kg, staged):
    area = mapped_area(staged(helsinki_extract()))
    outline = h3.geo_to_h3shape(area.plane.to_degrees(area.shape))
    cells = h3.h3shape_to_cells_experimental(outline, 11, contain="overlap")
    assert sorted(kg.regions("h3:11").index) == sorted(cells)


def test_one_poi_without_roads_gets_an_h3_cell(kg, staged):
    town = Town()
    town.node(0, 0, amenity="cafe")
    staged(town)
    assert h3.latlng_to_cell(50.8, 6.1, 9) in set(kg.regions().index)
    with pytest.raises(InputError, match="need roads"):
        kg.regions("blocks")


def test_regions_need_a_source(kg):
    with pytest.raises(InputError, match="Ingest a source first"):
        kg.regions("grid")


def test_users_polygons_keep_their_ids(db, kg, tmp_path):
    town = market_town()
    wards = town.polygons(
        [(-90, -90, 180), (110, -90, 180)], code=["007", "東/1"], Name=["A", None]
    )
    wards.to_crs(25832).to_file(tmp_path / "wards.gpkg")
    with kg.transaction():
        kg.ingest_osm(town.write(tmp_path / "town.osm"))
        kg.regions(tmp_path / "wards.gpkg", id="code")
    houses = "MATCH (:Building)-[:IN_REGION]->(r) RETURN r.id AS a, r.key AS b, count(*) AS n"
    assert sorted(kg.query(houses).to_numpy().tolist()) == [
        ["wards/007", "007", 1],
        ["wards/東/1", "東/1", 1],
    ]


def test_an_option_of_another_kind_of_regions_is_refused(kg):
    with pytest.raises(InputError, match="eps does not apply"):
        kg.regions("h3:9", eps=50)


RANGES = {"blocks": (1, 4), "h3": (0, 15), "grid": (1, 10**6), "tiles": (2, 24)}
KINDS = st.sampled_from(sorted(RANGES))
SPACE = st.text(" \t", max_size=2)


@given(KINDS, st.integers(-3, 30) | st.integers(), st.booleans(), SPACE, SPACE)
def test_a_spec_is_read_back_or_refused_by_its_range(kind, size, upper, a, b):
    text = f"{a}{kind.upper() if upper else kind}{b}:{a}{size}{b}"
    if RANGES[kind][0] <= size <= RANGES[kind][1]:
        assert parse_spec(text) == parse_spec(str(parse_spec(text))) == Spec(kind, size)
    else:
        with pytest.raises(InputError, match="takes a whole number"):
            parse_spec(text)


@given(st.text() | st.builds("{}:{}".format, KINDS, st.text()))
def test_any_text_is_a_spec_or_a_path_or_refused(text):
    try:
        spec = parse_spec(text)
    except InputError as error:
        assert repr(text) in str(error)
    else:
        assert spec is None or parse_spec(str(spec)) == spec
