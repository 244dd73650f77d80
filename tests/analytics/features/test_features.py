import numpy as np
import polars as pl
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from urbankg.analytics.evaluation.folds import Folds, spatial_folds
from urbankg.analytics.features import FeatureExtractor, extractor
from urbankg.analytics.features.nearness import nearness_of
from urbankg.analytics.features.sampling import points_along, points_in
from urbankg.analytics.features.source import WeightedPoints
from urbankg.analytics.landuse.neighbours import NearbyLabels
from urbankg.analytics.landuse.study_area import StudyArea


def test_the_kernel_is_two_tents_on_a_lattice():
    random = np.random.default_rng(0)
    xy, points = random.uniform(-300, 300, (50, 2)), random.uniform(-300, 300, (20, 2))
    amounts = random.random((50, 3)).astype(np.float32)
    nodes = np.stack(np.meshgrid(*2 * [np.arange(-400, 401, 100)]), axis=-1).reshape(-1, 2)

    def tents(places):
        return np.maximum(1 - np.abs(places[:, None] - nodes) / 100, 0).prod(axis=-1)

    found = extractor.smoothed(points, WeightedPoints(xy, sparse.csr_array(amounts)), 100)
    assert found == pytest.approx(tents(points) @ tents(xy).T @ amounts, abs=1e-4)


def test_partitions_give_the_same_features_as_one_piece(helsinki, monkeypatch):
    with helsinki.reading() as graph:
        task = StudyArea(graph)
        whole = FeatureExtractor(task.evidence, task.plane)
    points = np.random.default_rng(0).uniform(-4000, 4000, (300, 2))
    expected = whole.at(points)
    monkeypatch.setattr(extractor, "PARTITION_POINTS", 40)
    assert expected.any()
    np.testing.assert_allclose(whole.at(points), expected, atol=1e-5)


@given(st.integers(0, 99), st.sampled_from([0, 1, 5, 40, 3000]))
def test_nearness_is_that_of_comparing_all_pairs(seed, count):
    random = np.random.default_rng(seed)
    points, things = random.uniform(-2000, 2000, (400, 2)), random.normal(0, 1200, (count, 2))
    metres = cdist(points, things).min(axis=1, initial=1000)
    assert nearness_of(points, [things])[0] == pytest.approx(np.log(1010 / (metres + 10)), abs=1e-4)


def test_nearness_falls_with_the_distance_to_the_nearest_poi(helsinki):
    with helsinki.reading() as graph:
        task = StudyArea(graph)
        measured = FeatureExtractor(task.evidence, task.plane, groups=["pois"])
        pois = task.evidence.places("POI", ["lon", "lat", "area"])
    outside = np.array([[1200.0, 0], [0, -1300], [5000, 5000]])
    metres = np.minimum(cdist(outside, task.plane.xy(pois)).min(axis=1), 1000)
    column = [str(feature) for feature in measured.features].index("POIs: nearness")
    assert measured.at(outside)[:, column] == pytest.approx(np.log(1010 / (metres + 10)), abs=0.1)


@given(st.floats(1, 3000), st.floats(1, 3000), st.floats(0, 90))
def test_every_polygon_gets_points_inside_it(width, height, angle):
    shape = shapely.affinity.rotate(shapely.box(0, 0, width, height), angle)
    points, owner = points_in(np.array([shape, shapely.box(0, 0, 700, 700)]), 70, most=200)
    assert shapely.intersects_xy(shape, *points[owner == 0].T).all()
    assert (owner == 0).any()
    assert (owner == 1).sum() == 100


def test_points_along_lines_match_shapely():
    lines = shapely.from_wkt(["LINESTRING (0 0, 30 0, 30 45)", "LINESTRING (100 100, 100 110)"])
    points, line, stretch = points_along(lines, 25)
    expected = shapely.line_interpolate_point(lines[[0, 0, 0, 1]], [12.5, 37.5, 62.5, 5])
    assert points == pytest.approx(shapely.get_coordinates(expected))
    assert (line.tolist(), stretch.tolist()) == ([0, 0, 0, 1], [25, 25, 25, 10])


@given(st.floats(0.003, 3), st.integers(20, 300), st.integers(0, 9))
def test_folds_hold_out_whole_blocks_and_each_has_labels(span, count, seed):
    random = np.random.default_rng(seed)
    places = pl.DataFrame(
        {"lon": random.uniform(0, span, 600), "lat": random.uniform(0, span, 600)}
    )
    labelled = places["lon"].rank().to_numpy() <= count  # along one edge only
    folds = spatial_folds(places, labelled, seed=seed)
    assert set(folds.fold[labelled]) == set(range(5))
    assert len({*zip(folds.block, folds.fold, strict=True)}) == len(set(folds.block))


def test_nearby_labels_leave_out_the_own_block_and_the_hidden_fold():
    xy = np.array([[0.0, 0], [10, 0], [300, 0], [0, 600]])
    folds = Folds(np.array([0, 0, 1, 2]), np.array([0, 0, 1, 2]), 3, 300)
    nearby = NearbyLabels(xy, np.eye(4), folds, 100)
    first = np.array([0])
    assert nearby.around(first)[0, 0] == pytest.approx([0, 0, np.exp(-2), np.exp(-4)])
    assert nearby.around(first, 1)[0, 0] == pytest.approx([0, 0, 0, np.exp(-4)])
