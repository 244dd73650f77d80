import json
import sqlite3
from contextlib import closing
from itertools import product
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import rasterio
import shapely
from PIL import Image

from tests.towns import Town, square
from urbankg import KnowledgeGraph
from urbankg.analytics.landuse.fine_map.stored import FineMap
from urbankg.errors import InputError
from urbankg.geometry import shape_columns, unwrap
from urbankg.kg.staging import Rows
from urbankg.report.files import rasters
from urbankg.report.files.districts import hectares, write_districts
from urbankg.report.maps import palette
from urbankg.report.maps.context import Context
from urbankg.report.maps.land_use_map import LandUseMap
from urbankg.report.plots.figures import undrawable

WORKS = '=<b>"works" & $yards$'


def made_up_map(town, squares, classes, confidence):
    shapes = unwrap(town.polygons(squares).geometry.to_numpy(), town.degrees([(0, 0)])[0][0])
    source = np.where(np.equal(confidence, 100), "observed", "predicted")
    columns = pl.DataFrame({"land_use": classes, "source": source, "confidence": confidence})
    rows = shape_columns(shapes).hstack(columns).with_row_index("id")
    return FineMap(sorted(set(classes)), Rows.of(rows))


@pytest.fixture
def quarters(kg, tmp_path):
    """Four squares of 25 ha, which fill the data."""
    town = Town().streets(1000, 100)
    kg.ingest_osm(town.write(tmp_path / "town.osm"))
    squares = [(-500, -500, 500), (0, -500, 500), (-500, 0, 500), (0, 0, 500)]
    return town, made_up_map(town, squares, ["residential"] * 3 + [WORKS], [100, 80, 30, 100])


def test_hectares_by_hand(kg, quarters, tmp_path):
    town, fine = quarters
    wards = town.polygons([(-100, -200, 300), (400, 400, 400)], name=["Centre", "=Edge"])
    kg.ingest_districts(wards, name="wards")
    nested = town.polygons([(-500, -500, 200), (-500, -500, 100)], name=["Large", "Small"])
    kg.ingest_districts(nested, name="zones")
    with kg.reading() as graph:
        write_districts(graph, hectares(graph, fine), tmp_path / "districts.csv")
    table = pd.read_csv(tmp_path / "districts.csv", keep_default_na=False)
    columns = ["level", "district", "class", "hectares", "observed", "predicted", "cut"]
    works, outside = f"'{WORKS}", "Outside the districts"
    assert table[columns].to_numpy().tolist() == [
        ["", "Whole area", works, 25, 25, 0, False],
        ["", "Whole area", "residential", 75, 25, 50, False],
        ["wards", "'=Edge", works, 1, 1, 0, True],
        ["wards", "'=Edge", "No data", 15, 0, 0, True],
        ["wards", "Centre", works, 2, 2, 0, False],
        ["wards", "Centre", "residential", 7, 2, 5, False],
        ["wards", outside, works, 22, 22, 0, False],
        ["wards", outside, "residential", 68, 23, 45, False],
        ["zones", "Large", "residential", 4, 4, 0, False],
        ["zones", "Small", "residential", 1, 1, 0, False],
        ["zones", outside, works, 25, 25, 0, False],
        ["zones", outside, "residential", 71, 21, 50, False],
    ]


def test_the_picture_tells_observed_from_predicted_and_doubtful(kg, quarters, tmp_path):
    metrics = {"expected_accuracy": 0.714, "weak_classes": ["retail"]}
    with kg.reading() as graph:
        picture = LandUseMap(graph, quarters[1], metrics, Context())
    picture.save(tmp_path / "map.png")
    words = " ".join(text.get_text() for text in picture.figure.texts)
    assert "50% of the land is predicted, and about 71% of that" in words
    assert "predictions of: retail" in words
    with Image.open(tmp_path / "map.png") as image:
        pixels = np.asarray(image.convert("RGB"))[::-1]

    def yellow_part(x, y):
        at = picture.axes.transData.transform([x, y]) * picture.dpi / picture.figure.dpi
        column, row = at.astype(int)
        return (pixels[row : row + 50, column : column + 50] == [247, 216, 78]).all(axis=2).mean()

    parts = [yellow_part(x, y) for y in (-250, 250) for x in (-250, 250)]
    assert parts == pytest.approx([1, 0.92, 0.6, 0])


def test_names_that_no_font_can_draw_are_left_out(kg, quarters, tmp_path):
    town, fine = quarters
    town.node(-200, 0, place="village", name="Ness")
    town.node(200, 0, place="village", name="\U00016b00")  # Pahawh Hmong
    kg.ingest_osm(town.write(tmp_path / "town.osm"), name="\U00016b01")
    if not undrawable("\U00016b00"):
        pytest.skip("a font has this script")
    with kg.reading() as graph:
        picture = LandUseMap(graph, fine, {}, Context())
    assert [text.get_text() for text in picture.axes.texts] == ["Ness", "N ↑"]
    assert picture.figure.texts[0].get_text() == "Land use"


@pytest.mark.parametrize(("lon", "lat", "code"), [(180, -17, 32701), (10, 86, None)])
def test_rasters_across_the_antimeridian_and_near_the_pole(tmp_path, lon, lat, code):
    fine = made_up_map(Town(lon, lat), [(-300, 0, 200), (100, 0, 200)], ["a", "b"], [100, 1])
    rasters.write_rasters(fine, rasters.raster_grid(fine, 2), tmp_path, "")
    with rasterio.open(tmp_path / "landuse.tif") as raster:
        assert raster.crs.to_epsg() in (code, code and code + 59)
        assert np.bincount(raster.read(1).ravel())[1:] == pytest.approx([10_000] * 2, rel=0.01)


def test_a_large_area_gets_larger_cells_and_says_so(caplog):
    fine = made_up_map(
        Town(), [(-150_000, -150_000, 200), (140_000, 140_000, 200)], ["a", "a"], [9, 9]
    )
    with caplog.at_level("INFO", "urbankg"):
        assert rasters.raster_grid(fine, None).cell == 15
    assert "so the rasters have 15 m" in caplog.text
    assert rasters.raster_grid(fine, 10).cell == 10
    with pytest.raises(InputError, match=r"--resolution of 2\.5 or more"):
        rasters.raster_grid(fine, 1)


def test_the_demo_s_rasters_agree_with_its_polygons(demo):
    patches = gpd.read_file(demo / "landuse.gpkg", layer="landuse")
    assert patches.is_valid.all()
    assert shapely.coverage_is_valid(patches.geometry.to_numpy())
    with rasterio.open(demo / "landuse.tif") as a, rasterio.open(demo / "confidence.tif") as b:
        assert (a.res, a.nodata, a.dtypes, a.crs.to_epsg()) == ((10, 10), 0, ("uint8",), 32635)
        assert a.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (a.transform, a.shape) == (b.transform, b.shape)
        names, colours = ["", *json.loads(a.tags()["CLASSES"])], a.colormap(1)
        codes, confidence = a.read(1).ravel(), b.read(1).ravel()
        x, y = a.xy(*np.indices(a.shape).reshape(2, -1))
        centres = gpd.GeoDataFrame(geometry=gpd.points_from_xy(x, y), crs=a.crs)
    found = centres.sjoin(patches.to_crs(centres.crs), how="left")
    assert found["class"].fillna("").tolist() == [names[code] for code in codes]
    assert found["confidence"].fillna(0).tolist() == confidence.tolist()
    assert patches["hectares"].sum() == pytest.approx(np.count_nonzero(codes) / 100, rel=0.01)

    entries = ElementTree.parse(demo / "landuse.qml").iter("paletteEntry")
    legend = {
        entry.get("label"): (int(entry.get("value")), entry.get("color")) for entry in entries
    }
    assert legend == {n: (names.index(n), palette.LAND_USE[n]) for n in set(patches["class"])}
    assert all(bytes(colours[code][:3]).hex() == colour[1:] for code, colour in legend.values())
    with closing(sqlite3.connect(demo / "landuse.gpkg")) as database:
        [[style]] = database.execute("SELECT styleQML FROM layer_styles WHERE useAsDefault")
    assert {rule.get("value") for rule in ElementTree.fromstring(style).iter("category")} == {
        *legend
    }


def two_halves(kg, folder):
    """Houses in the west and halls in the east, of which the southern ones are labelled."""
    town = Town().streets(800, 100)
    for x, y in product(range(-370, 400, 100), repeat=2):
        town.way(square(x, y, 12 if x < 0 else 45), building="house" if x < 0 else "warehouse")
    town.way([(-400, -400), (0, -400), (0, 100), (-400, 100), (-400, -400)], landuse="residential")
    town.way([(0, -400), (400, -400), (400, 100), (0, 100), (0, -400)], landuse="industrial")
    with kg.transaction():
        kg.ingest_osm(town.write(folder / "town.osm"))
        kg.regions("grid:100")
        return town, kg.train("fc-ldl", features="buildings")


def test_report_follows_the_graph(tmp_path):
    kg = KnowledgeGraph((out := tmp_path / "out") / "graph")
    town, scores = two_halves(kg, tmp_path)
    kg.ingest_districts(town.polygons([(-100, -100, 200)], name=["Centre"]), name="wards")
    done = KnowledgeGraph().report(out=out, title="Town <i>", resolution=4)
    assert done.metrics == scores
    ward = pd.read_csv(out / "districts.csv").query("district == 'Centre'")
    assert ward["hectares"].sum() == pytest.approx(4, abs=0.02)

    fix = town.polygons([(-50, -50, 100)], **{"class": ["cemetery"]})
    fix.to_file(tmp_path / "site visit.gpkg")
    kg.ingest_corrections(tmp_path / "site visit.gpkg")
    kg.report(out=out)
    ward = pd.read_csv(out / "districts.csv").query("district == 'Centre'").set_index("class")
    assert ward.loc["cemetery", "observed"] == 1
    assert "<title>Town &lt;i&gt;: land use" in (out / "report.html").read_text()
    with rasterio.open(out / "landuse.tif") as raster:
        assert raster.res == (4, 4)
        assert raster.tags()["TIFFTAG_COPYRIGHT"].endswith("(ODbL); Corrections: site visit.gpkg")


@pytest.mark.parametrize("resolution", [0, -10, float("nan"), 1e9])
def test_a_senseless_resolution_is_refused_before_any_work(kg, tmp_path, resolution):
    extract = Town().streets().write(tmp_path / "town.osm")
    with pytest.raises(InputError, match="--resolution is the side of a cell"):
        kg.run(extract, out=tmp_path / "out", resolution=resolution)
    assert not (tmp_path / "out").exists()


def test_both_stores_keep_the_fine_map(db, kg, tmp_path):
    two_halves(kg, tmp_path)
    cypher = "MATCH (p:Patch) RETURN p.source AS source, sum(p.area) AS area ORDER BY source"
    with kg.reading() as graph:
        stored = FineMap.read(graph).patches.group_by("source").agg(pl.sum("area")).sort("source")
    assert stored["source"].to_list() == ["observed", "predicted"]
    assert kg.query(cypher)["area"].tolist() == pytest.approx(stored["area"].to_list())
    kg.drop(kg.query("MATCH (p:Prediction) RETURN p.layer AS n LIMIT 1")["n"][0])
    assert kg.query(cypher).empty
