import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from tests.rasters import EAST, NORTH, UTM, write_raster
from tests.support import urbankg
from urbankg import InputError, KnowledgeGraph
from urbankg.analytics.estimate.intervals import Intervals
from urbankg.ingest.observations.reading import read_observations

SIDE, CELLS = 12, 144  # a grid of squares of 200 m


def boxes(size, count, shift=0):
    steps = np.arange(count) * size - 1200 + shift
    x, y = (each.ravel() for each in np.meshgrid(EAST + steps, NORTH + steps))
    return gpd.GeoSeries(shapely.box(x, y, x + size, y + size), crs=UTM)


KEYS = [f"c{number:03}" for number in range(CELLS)]
HOUSES = np.random.default_rng(0).integers(1, 30, CELLS)
PEOPLE = np.random.default_rng(1).poisson(10 * HOUSES)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A simulated town, whose squares hold different numbers of like houses."""
    cells = boxes(200, SIDE)
    west, south = np.repeat(cells.bounds[["minx", "miny"]].to_numpy(), HOUSES, axis=0).T
    number = np.concatenate([np.arange(count) for count in HOUSES])
    x, y = west + 5 + number % 6 * 35, south + 5 + number // 6 * 40
    kg = KnowledgeGraph(tmp_path_factory.mktemp("town") / "graph")
    with kg.transaction():
        kg.ingest_buildings(gpd.GeoSeries(shapely.box(x, y, x + 10, y + 10), crs=UTM))
        kg.regions(gpd.GeoDataFrame({"id": KEYS}, geometry=cells), name="cells")
    return kg


@pytest.fixture
def town(built, tmp_path):
    return KnowledgeGraph(shutil.copytree(built.db, tmp_path / "town"))


@pytest.fixture(scope="module")
def observe(built):
    def read(source, **options):
        found = read_observations(graph, "cells", np.ones(CELLS), source, **options)
        return found, np.where(found.parts.sum(axis=0), found.parts.T @ found.values, np.nan)

    with built.reading() as graph:
        yield read


def test_intervals_hold_on_cells_like_the_known_ones(town):
    """One draw leaves 44 cells, whose share varies by 5 points, so several are pooled."""
    held = []
    for seed in range(4):
        known = pd.DataFrame({"Region": KEYS, "people": PEOPLE}).sample(100, random_state=seed)
        unseen = town.estimate(known).assign(truth=PEOPLE).drop(known["Region"])
        held += unseen["truth"].between(unseen["low"], unseen["high"]).to_list()
    assert np.mean(held) >= 0.85


def test_a_count_is_learnt_stored_and_drawn(built, db, tmp_path):
    built.export(tmp_path / "export")
    kg = KnowledgeGraph(db)
    kg.import_graph(tmp_path / "export")
    known = pd.DataFrame({"Region": KEYS, "people": PEOPLE}).sample(100, random_state=0)
    found = kg.estimate(known, out=tmp_path / "people.csv")
    assert found.attrs["r2"] > 0.9 > 0.1 > found.attrs["baselines"]["mean density"]["r2"]
    errors = (found["estimate"] - found["observed"]).dropna()
    assert found.attrs["rmse"] == pytest.approx(np.mean(errors**2) ** 0.5, rel=1e-3)
    unseen = found.assign(truth=PEOPLE).drop(known["Region"])
    assert unseen["observed"].isna().all()
    assert ((unseen["high"] - unseen["low"]) < 0.75 * PEOPLE.mean()).all()
    assert found["reasons"].iloc[HOUSES.argmin()].startswith("building area (-)")
    stored = kg.query(
        "MATCH (r:Region)-[e:ESTIMATED]->(:Quantity {name: 'people'}) RETURN e.value ORDER BY r.id"
    )
    assert stored.iloc[:, 0].to_list() == found["estimate"].to_list()
    assert pd.read_csv(tmp_path / "people.csv")["id"].to_list() == KEYS
    assert (tmp_path / "people.png").read_bytes().startswith(b"\x89PNG")


def test_noise_scores_nothing_even_where_its_raster_is_in_the_graph(town, tmp_path):
    noise = np.random.default_rng(0).normal(size=(SIDE, SIDE)).astype("float32")
    path = write_raster(tmp_path / "noise.tif", noise, west=-1200, north=1200, size=200)
    town.ingest_raster(path)
    done = urbankg("estimate", path, "--db", town.db, "--format", "csv")
    assert "a rate" in done.stderr
    assert float(done.stdout.splitlines()[1].split(",")[1]) < 0.1
    shutil.copy(path, tmp_path / "twin.tif")
    assert town.estimate(tmp_path / "twin.tif").attrs["r2"] > 0.8


def test_large_polygons_keep_their_counts_and_are_what_is_scored(town):
    totals = PEOPLE.reshape(6, 2, 6, 2).sum(axis=(1, 3)).ravel()
    found = town.estimate(gpd.GeoDataFrame({"residents": totals}, geometry=boxes(400, 6)))
    assert (found.attrs["scored_on"], found.attrs["observed"]) == ("polygons", 36)
    shared_out = found["observed"].to_numpy()
    assert shared_out.reshape(6, 2, 6, 2).sum(axis=(1, 3)).ravel() == pytest.approx(
        totals, rel=1e-3
    )
    assert np.corrcoef(shared_out, PEOPLE)[0, 1] > 0.95


def test_counts_are_split_and_rates_are_averaged(observe, tmp_path):
    polygons = gpd.GeoDataFrame(
        {"jobs": 8, "rent": 8}, index=range(144), geometry=boxes(100, 12).values
    )
    cells = np.full((12, 12), 8, "float32")
    for name, expected in (("jobs", 32), ("rent", 8)):
        raster = write_raster(tmp_path / f"{name}.tif", cells, west=-1200, north=0, size=100)
        for source, options in ((polygons, {"column": name}), (raster, {})):
            by_region = observe(source, **options)[1].reshape(SIDE, SIDE)
            assert by_region[:6, :6] == pytest.approx(expected, rel=1e-3)
            assert np.isnan(by_region).sum() == CELLS - 36


def test_cells_without_people_count_zero_among_settled_ones(observe, tmp_path):
    cells = np.full((24, 24), -1, "float32")
    cells[::4, ::4] = 5
    raster = write_raster(tmp_path / "pop.tif", cells, west=-1200, north=1200, size=100, nodata=-1)
    by_region = observe(raster)[1]
    assert np.nansum(by_region) == pytest.approx(36 * 5, rel=1e-3)
    assert (by_region == 0).sum() > 50


def test_points_are_summed_averaged_or_counted(observe):
    points = boxes(200, SIDE).centroid.iloc[[0, 0, 4, 60]].reset_index(drop=True)
    frame = gpd.GeoDataFrame({"price": [2, 4, 5, 6]}, geometry=points)
    chosen = [0, 13, 143]  # two points, none but among them, and none far off
    assert observe(frame)[1][chosen] == pytest.approx([3, np.nan, np.nan], nan_ok=True)
    assert observe(frame, kind="count")[1][chosen] == pytest.approx([6, 0, np.nan], nan_ok=True)
    assert observe(points)[1][chosen] == pytest.approx([2, 0, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("people", ["950", "1,234", "n/a"], [950, 1234, np.nan]),
        ("people", ["950", "1.234", ""], [950, 1234, np.nan]),
        ("rent", ["950", "1.234", "1.234.000"], [950, 1234, 1234000]),
        ("rent", ["9", "1.234", "-"], [9, 1.234, np.nan]),
        ("people", ["9,5", "1,234", "0"], [9.5, 1.234, 0]),
    ],
)
def test_numbers_are_read_as_a_spreadsheet_saves_them(observe, column, cells, expected):
    found = observe(pd.DataFrame({"id": KEYS[:3], column: cells}))[1]
    assert found[:3] == pytest.approx(expected, nan_ok=True)


@given(seed=st.integers(0, 99), power=st.sampled_from([0, 0.5, 1]))
def test_intervals_hold_for_small_and_large_estimates(seed, power):
    random = np.random.default_rng(seed)
    estimated = random.uniform(20, 400, 8000)
    observed = estimated + random.uniform(-0.5, 0.5, 8000) * estimated**power
    low, high = Intervals.fit(observed[:4000], estimated[:4000]).around(estimated[4000:])
    held = (low <= observed[4000:]) & (observed[4000:] <= high)
    for part in (estimated[4000:] < 210, estimated[4000:] >= 210):
        assert held[part].mean() == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"id": KEYS, "n": ["1", "many"] * 72}, {"column": "n"}, "not numeric.*row 2 has 'many'"),
        ({"id": KEYS, "rent": "1,200"}, {}, "'1,200' under 'rent' may have decimals or thousands"),
        ({"id": KEYS, "a": 1, "b": 2}, {}, "several columns of numbers: a, b"),
        ({"id": KEYS, "n": 1}, {"column": "m"}, "Unknown column 'm'"),
        ({"id": KEYS * 2, "n": 1}, {}, "has several rows"),
        ({"id": ["x", "y"], "n": 1}, {}, "region ids, such as 'c000'"),
        ({"id": KEYS[:9], "n": 1}, {}, "known for 9 regions.*needs 10"),
        ({"id": KEYS, "n": -1}, {"kind": "count"}, "negative values"),
        ({"lon": [7.0], "lat": [51.0], "n": 1}, {}, "covers none of the regions"),
    ],
)
def test_bad_numbers_change_nothing(built, tmp_path, table, options, message):
    with pytest.raises(InputError, match=message):
        built.estimate(pd.DataFrame(table), out=tmp_path / "out.csv", **options)
    assert not list(tmp_path.iterdir())
    with built.reading() as graph:
        assert not graph.nodes("Quantity").height
