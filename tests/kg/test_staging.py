import errno
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pyogrio
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st

from tests.kg.sample import assert_same, contents, fill
from tests.support import helsinki_extract
from urbankg import KnowledgeGraph
from urbankg.analytics.landuse.study_area import StudyArea
from urbankg.boxes import grown, meeting
from urbankg.geometry import wrap
from urbankg.kg import staging
from urbankg.kg.staging import Rows, Staging
from urbankg.report.pages import gazetteer


@pytest.fixture
def as_a_country(monkeypatch, tmp_path):
    """Call it to send every table to disk and through many batches. It returns their folder."""

    def shrink(rows):
        for name, value in {
            "kg.staging.MEMORY_BYTES": 0,
            "kg.staging.PART_ROWS": rows,
            "kg.staging.BATCH_BYTES": 1,
            "kg.embedded.draft.SMALL_BYTES": 200_000,
            "analytics.features.stored_points.MAX_HELD_POINTS": 0,
            "ingest.osm.reader._BATCH_BYTES": 200_000,
            "ingest.osm.places.BATCH_OBJECTS": 1500,
        }.items():
            monkeypatch.setattr(f"urbankg.{name}", value)
        (tmp_path / "tmp").mkdir()
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
        return tmp_path / "tmp"

    return shrink


@given(st.lists(st.lists(st.text(max_size=20), max_size=9), max_size=6), st.integers(1, 400))
def test_rows_come_back_in_order_from_memory_and_disk(tables, size):
    with pytest.MonkeyPatch.context() as patch, closing(Staging()) as store:
        patch.setattr(staging, "MEMORY_BYTES", 200)
        patch.setattr(staging, "PART_ROWS", 4)
        rows = Rows.concat(store.keep(pl.DataFrame({"a": a}, {"a": pl.String})) for a in tables)
        expected = [text for table in tables for text in table]
        assert rows.height == len(expected)
        assert [text for batch in rows.batches(size) for text in batch["a"]] == expected


@given(st.integers(0, 99), st.sampled_from([6.0, 179.9]))
def test_a_box_needs_few_partitions_and_misses_no_row(seed, west):
    random = np.random.default_rng(seed)
    x, y = random.uniform([west, 50], [west + 0.2, 50.2], (2000, 2)).T
    places = pl.DataFrame({"number": range(2000), "lon": wrap(x), "lat": y})
    left, bottom = random.uniform([west, 50], [west + 0.18, 50.18])
    box = left, bottom, left + 0.02, bottom + 0.02
    with pytest.MonkeyPatch.context() as patch, closing(Staging()) as store:
        patch.setattr(staging, "MEMORY_BYTES", 0)
        patch.setattr(staging, "PART_ROWS", 80)
        rows = store.by_place(store.keep(places))
        assert rows.collect().sort("number").equals(places)
        near = rows.near(box)
        found = near.collect().filter(meeting(box, places.columns))["number"]
    inside = (x >= left) & (x <= box[2]) & (y >= bottom) & (y <= box[3])
    assert sorted(found) == np.flatnonzero(inside).tolist()
    assert near.height < 0.4 * places.height


def test_a_stored_table_is_fetched_once_for_all_its_partitions(helsinki, as_a_country, monkeypatch):
    with helsinki.reading() as graph:
        whole = graph.nodes("POI", ["lon", "lat"])
        tags = graph.edges(("POI", "HAS_TAG", "Tag"))
        scratch = as_a_country(300)
        asked, query = [], graph.store.query

        def in_small_batches(cypher, parameters):
            asked.append(cypher)
            return map(
                pl.DataFrame.to_arrow, pl.DataFrame(query(cypher, parameters)).iter_slices(500)
            )

        monkeypatch.setattr(graph.store, "query_batches", in_small_batches)
        for lon, lat in whole["lon", "lat"].sample(3, seed=0).rows():
            near = graph.nodes("POI", ["lon", "lat"], near=grown((lon, lat, lon, lat), 100))
            around = whole.filter((pl.col("lon") - lon).abs() + (pl.col("lat") - lat).abs() < 5e-4)
            assert {*around["id"]} <= {*near["id"]} and near.height < whole.height / 4
            own = tags.filter(pl.col("source").is_in(near["id"].implode()))
            assert graph.edges(("POI", "HAS_TAG", "Tag"), of=near).equals(own)
    assert len(asked) == 2
    assert not [*scratch.iterdir()]


def test_a_country_gets_the_outputs_of_a_city(as_a_country, monkeypatch, tmp_path):
    def outputs(name):
        result = KnowledgeGraph().run(helsinki_extract(), out=tmp_path / name, regions="h3:10")
        with rasterio.open(tmp_path / name / "landuse.tif") as raster:
            cells = raster.read(1)
        patches = pyogrio.read_dataframe(tmp_path / name / "landuse.gpkg", "landuse")
        return result.regions, cells, patches.groupby("source")["hectares"].sum(), len(patches)

    regions, cells, hectares, count = outputs("city")
    as_a_country(2500)
    monkeypatch.setattr(staging, "PART_BYTES", 200_000)
    monkeypatch.setattr("urbankg.analytics.landuse.fine_map.sheets.MAX_CELLS", 8000)
    found = outputs("country")
    for column in ("coverage", "mapped"):
        assert found[0][column].to_numpy() == pytest.approx(regions[column].to_numpy())
    assert (found[0]["share_residential"] - regions["share_residential"]).abs().mean() < 0.02
    assert ((found[1] > 0) == (cells > 0)).mean() > 0.999
    assert (found[1] == cells).mean() > 0.95
    assert found[2].to_numpy() == pytest.approx(hectares.to_numpy(), rel=1e-3)
    assert found[3] > count  # sheets cut some


def test_a_short_gazetteer_counts_the_places_that_it_leaves_out(helsinki, monkeypatch):
    def listed():
        with helsinki.reading() as graph:
            found = gazetteer.gazetteer(graph, 25, gazetteer.Scope.PUBLIC)
        return found["ids"].values, {tag["id"]: tag["count"] for tag in found["tags"].values}

    ids, counts = listed()
    monkeypatch.setitem(gazetteer.MAX_PLACES, gazetteer.Scope.PUBLIC, 600)
    few, few_counts = listed()
    assert few == ids[:600]
    assert len(few_counts) > 20 and few_counts.items() <= counts.items()


def test_a_city_staged_on_disk_gives_the_same_graph(_helsinki_folder, as_a_country, db, kg):
    expected = contents(KnowledgeGraph(_helsinki_folder))
    scratch = as_a_country(2000)
    with kg.transaction():
        kg.ingest_osm(helsinki_extract())
        kg.regions("h3:10")
        assert len([*scratch.glob("*/*")]) > 20
    assert_same(contents(kg), expected)
    assert not [*scratch.iterdir()]


def test_features_from_disk_are_the_same(helsinki, as_a_country):
    def features():
        with helsinki.reading() as graph:
            area = StudyArea(graph)
            return area.extractor().at(area.plane.xy(area.regions))

    expected = features()
    as_a_country(2000)
    assert features() == pytest.approx(expected, abs=1e-5)  # sums in another order


def test_every_type_survives_the_disk(as_a_country, kg, tmp_path):
    expected = contents(fill(KnowledgeGraph(tmp_path / "other")))
    as_a_country(2)
    assert_same(contents(fill(kg)), expected)


def test_a_full_scratch_disk_changes_nothing(helsinki, as_a_country, monkeypatch):
    def full(path, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    before, scratch = contents(helsinki), as_a_country(2000)
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(OSError, match="No space"):
        helsinki.regions("grid:200")
    assert_same(contents(helsinki), before)
    assert not [*scratch.iterdir()]
