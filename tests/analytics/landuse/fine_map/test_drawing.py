"""The fine map of made-up towns, with made-up models whose right answer is known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pytest
import shapely

from tests.towns import Town, square
from urbankg.analytics.landuse.fine_map import faces, pieces, sheets
from urbankg.analytics.landuse.fine_map.drawing import draw_patches
from urbankg.errors import TooFewLabelsError
from urbankg.geometry import Plane, shapes_of
from urbankg.kg.evidence import Evidence
from urbankg.kg.labels import LabelSet
from urbankg.kg.mapped_area import MappedArea

CLASSES = ["residential", "natural", "industrial"]
TAGS = {"residential": "residential", "natural": "forest", "industrial": "industrial"}
LAND = shapely.box(-500, -400, 500, 400)


@dataclass
class Model:
    plane: Plane
    scores: Any
    classes = CLASSES
    asked = 0

    def probabilities(self, xy):
        self.asked += len(xy)
        odds = np.exp(np.column_stack(np.broadcast_arrays(*self.scores(*xy.T), xy[:, 0])[:3]))
        return odds / odds.sum(axis=1, keepdims=True)


@dataclass
class Drawn:
    patches: pl.DataFrame
    degrees: np.ndarray
    metres: np.ndarray
    asked: int

    def of(self, **wanted):
        return shapely.union_all(
            self.metres[self.patches.with_row_index().filter(**wanted)["index"]]
        )


@pytest.fixture
def draw(kg, tmp_path):
    def run(town, scores, land=LAND, plane=Plane(6.1, 50.8)):  # noqa: B008
        if town:
            town.node(0, 0, natural="tree")
            kg.ingest_osm(town.write(tmp_path / "town.osm"))
        model = Model(plane, scores)
        with kg.reading() as graph:
            try:
                labels = LabelSet.read(graph)
            except TooFewLabelsError:
                labels = None
            evidence = Evidence(graph, hide_labels=False)
            patches = pl.concat(draw_patches(model, evidence, labels, MappedArea(land, plane))[1])
        shapes = shapes_of(patches)
        return Drawn(patches, shapes, plane.to_metres(shapes), model.asked)

    return run


def waves(x, y):
    return 3 * np.sin(x / 70), 3 * np.cos(y / 90 + x / 200), 0.5


def jumbled_town(seed, lon=6.1):
    """Parcels that overlap, nest, touch and leave thin gaps, among roads and houses."""
    random, town, parcels = np.random.default_rng(seed), Town(lon, 50.8), []
    for _ in range(14):
        x, y = random.integers([-550, -450], [450, 350]).tolist()
        side, gap = random.uniform(15, 220), random.choice([0, 0.1, 2, 7])
        turned = shapely.affinity.rotate(shapely.Polygon(square(x, y, side)), random.uniform(0, 90))
        for ring in (
            square(x, y, side + 1),
            square(x + side + 1 + gap, y, side + 2),
            turned.exterior.coords[:],
        ):
            name = str(random.choice(CLASSES))
            town.way(ring, landuse=TAGS[name])
            parcels.append((shapely.Polygon(ring), name))
    for _ in range(8):
        town.way(list(map(tuple, random.uniform(-600, 600, (4, 2)))), highway="residential")
    for x, y in random.uniform(-400, 400, (60, 2)):
        town.way(square(x, y, random.uniform(8, 40)), building="yes")
    return town, parcels


@pytest.mark.parametrize(("seed", "lon"), [(1, 6.1), (2, 6.1), (3, -70.0), (4, 180.0)])
def test_polygons_fit_exactly_and_keep_the_known_outlines(draw, seed, lon):
    town, parcels = jumbled_town(seed, lon)
    drawn = draw(town, waves, plane=Plane(lon, 50.8))
    assert shapely.is_valid(drawn.degrees).all()
    assert shapely.coverage_is_valid(drawn.degrees)
    whole = shapely.union_all(drawn.degrees)
    assert (whole.geom_type, len(whole.interiors)) == ("Polygon", 0)
    assert drawn.patches["area"].sum() == pytest.approx(LAND.area, rel=1e-4)

    expected, free = dict.fromkeys(CLASSES, shapely.Polygon()), LAND
    for polygon, name in sorted(parcels, key=lambda parcel: parcel[0].area):
        expected[name], free = expected[name] | (polygon & free), free - polygon
    for name, known in expected.items():
        observed = drawn.of(land_use=name, source="observed")
        assert (observed ^ known).area < 0.003 * known.area
    is_observed = drawn.patches["source"] == "observed"
    assert (is_observed == (drawn.patches["confidence"] == 100)).all()

    # Where the model is sure over some distance, the map says the same.
    x, y = np.random.default_rng(0).uniform([-500, -400], [500, 400], (3000, 2)).T
    first, second, _ = waves(x, y)
    sure = (first - np.maximum(second, 0.5) > 2.4) & shapely.contains_xy(free, x, y)
    assert shapely.contains_xy(drawn.of(land_use="residential"), x[sure], y[sure]).mean() > 0.95


def test_tiles_leave_no_trace(draw, monkeypatch):
    whole = draw(jumbled_town(5)[0], waves)
    monkeypatch.setattr(pieces, "TILE", 2 * pieces.SQUARE)
    monkeypatch.setattr(faces, "SEGMENTS_A_TILE", 60)
    tiled = draw(None, waves)
    assert shapely.coverage_is_valid(tiled.degrees)
    assert tiled.asked == whole.asked
    assert sorted(tiled.patches["land_use", "confidence"].rows()) == sorted(
        whole.patches["land_use", "confidence"].rows()
    )
    for name in CLASSES:
        assert (tiled.of(land_use=name) ^ whole.of(land_use=name)).area < 20


@pytest.mark.parametrize("lon", [6.1, 180.0])
def test_sheets_fit_together_and_keep_the_classes(draw, monkeypatch, lon):
    whole = draw(jumbled_town(5, lon)[0], waves, plane=Plane(lon, 50.8))
    monkeypatch.setattr(sheets, "MAX_CELLS", 1500)
    cut = draw(None, waves, plane=Plane(lon, 50.8))
    assert cut.patches.height > whole.patches.height
    union = shapely.union_all(cut.degrees)
    assert (union.geom_type, len(union.interiors)) == ("Polygon", 0)
    assert union.area == pytest.approx(shapely.area(cut.degrees).sum(), rel=1e-9)
    assert cut.patches["area"].sum() == pytest.approx(LAND.area, rel=1e-4)
    assert (cut.of(source="observed") ^ whole.of(source="observed")).area < 1e-4 * LAND.area
    for name in CLASSES:  # less than half a cell along the 3.4 km of seams
        assert (cut.of(land_use=name) ^ whole.of(land_use=name)).area < 5 * 3400


def test_an_edge_follows_the_road_beside_it(draw):
    town, road = Town(), [(-103, -450), (7, 20), (-46, 450)]
    town.way(road, highway="primary")

    def scores(x, y):
        return (np.interp(y, *np.transpose(road)[::-1]) + 12 - x) / 40, 0, -9

    west = shapely.Polygon([*road, (-600, 450), (-600, -450)]) & LAND
    # The model's own edge lies 12 m from the road, for 800 m.
    assert (draw(town, scores).of(land_use="residential") ^ west).area < 0.5 * 800


def test_an_edge_goes_around_buildings(draw):
    town = Town()
    halls = [square(x, y, 64) for x, y in ((-45, -300), (-20, -30), (-50, 220))]
    for hall in halls:
        town.way(hall, building="warehouse")
    works = draw(town, lambda x, y: (0, -9, x / 50)).of(land_use="industrial")
    inside = shapely.area(shapely.intersection(works, shapely.polygons(halls))) / 64**2
    assert inside.round(2).tolist() == [0, 1, 0]


def test_noise_leaves_no_specks_and_lowers_the_confidence(draw):
    town, random = Town().streets(800, 100), np.random.default_rng(0)
    for x, y in random.uniform(-400, 400, (500, 2)):
        town.way(square(x, y, 9), building="house")
    drawn = draw(town, lambda x, y: (1 + random.normal(0, 1, len(x)), 0, 0))
    others = shapely.get_parts(LAND - drawn.of(land_use="residential").buffer(0.1))
    assert drawn.of(land_use="residential").area > 0.85 * LAND.area
    assert (shapely.area(others) > 900).all()
    mean = np.average(drawn.patches["confidence"], weights=drawn.patches["area"])
    assert 50 < mean < 62  # the model's own mean for that class is 56


def test_empty_country_costs_little(draw):
    islands = shapely.box(0, 0, 6000, 6000) | shapely.box(90_000, 0, 90_015, 15)
    drawn = draw(Town(), lambda x, y: (0, 2, 0), islands)
    assert drawn.patches["land_use", "confidence"].rows() == [("natural", 79)] * 2
    assert drawn.asked < 3000  # of 360,000 cells


def test_land_that_is_all_known_needs_no_model(draw):
    town = Town()
    town.way(square(-600, -600, 1200), landuse="forest")
    drawn = draw(town, waves)
    assert (drawn.patches["land_use", "source"].rows(), drawn.asked) == (
        [("natural", "observed")],
        0,
    )
