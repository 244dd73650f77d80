"""A table read in tiny batches must give what it gives in one."""

import gzip
import logging
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from urbankg.errors import InputError
from urbankg.ingest.pois.categories import HAS_CATEGORY
from urbankg.ingest.pois.layer import put_pois
from urbankg.ingest.tables.load_report import LoadReport
from urbankg.ingest.tables.reader import read_batches, read_table
from urbankg.kg.embedded.store import EmbeddedStore
from urbankg.kg.graph import Graph

COUNT = 120
OPTIONS = dict.fromkeys(("categories", "category", "name_column", "id_column"))


def shrink(monkeypatch, block=400):
    for name, value in {
        "ingest.tables.text.BLOCK_BYTES": block,
        "ingest.tables.text._GUESS_BYTES": 10 * block,
        "ingest.tables.quotes.LOOKAHEAD_BYTES": block,
        "ingest.tables.delimited.SAMPLE_BYTES": 4 * block,
        "ingest.tables.reader.PARQUET_ROWS": block // 30,
        "ingest.tables.batches.BATCH_BYTES": 8 * block,
        "kg.staging.MEMORY_BYTES": 0,
    }.items():
        monkeypatch.setattr(f"urbankg.{name}", value)


def shops():
    """What only some batches show: repeats, strays, a second town, gaps and rare spellings."""
    at = np.arange(COUNT)
    rows = pd.DataFrame({"id": at.astype(str), "name": [f"Shop {n}" for n in at]})
    rows["category"] = np.where(at < 30, "CAFE", np.where(at % 3, "Cafe", "Bank|Zzz"))
    rows["lon"], rows["lat"] = 6.08 + at % 11 / 1000, 50.77 + at / 1000
    rows.loc[[3, 40, 41, 77, 90, 91, 118], ["lon", "lat"]] = 50.8, 6.08
    rows.loc[[5, 100], "lon"] = 16.08
    rows.loc[50:69, ["lon", "lat"]] = np.nan
    rows.loc[110], rows.loc[111, "id"], rows.loc[112, "id"] = rows.loc[1], "2", None
    rows.loc[110, "category"], rows.loc[115, "name"] = "Bakery", "Café Müller, Bäckerstraße"
    return rows


def two_towns():
    at = np.arange(4 * COUNT)
    return pd.DataFrame({"lon": np.where(at % 20, 6.08, 16.08), "lat": 50.77 + at / 1e5})


def shapes():
    rows = shops()
    points = gpd.GeoSeries.from_xy(rows.pop("lon"), rows.pop("lat"), crs=4326)
    points[50:70], points[80] = None, shapely.box(6.08, 50.77, 6.081, 50.771)
    return gpd.GeoDataFrame(rows, geometry=points)


def pairs():
    rows = shops()
    return rows.assign(place=rows.pop("lat").astype(str) + ", " + rows.pop("lon").astype(str))


def csv(rows, encoding="utf-8", **options):
    return rows.to_csv(index=False, **options).encode(encoding)


def nested(rows):
    return rows.assign(names=[f"{{'primary': '{name}'}}" for name in rows.pop("name")])


FILES = {
    "plain.csv": lambda: csv(shops()),
    "packed.csv.gz": lambda: gzip.compress(csv(shops())),
    "no-ids.csv": lambda: csv(shops().drop(columns="id")),
    "late-code-page.csv": lambda: csv(shops(), "cp1252", sep=";", decimal=","),
    "utf-16.csv": lambda: csv(shops(), "utf-16", sep="\t", lineterminator="\r\n"),
    "old-mac.csv": lambda: csv(shops(), lineterminator="\r"),
    "wide-commas.csv": lambda: csv(shops(), sep="，"),
    "title.csv": lambda: b"Shops\n\n" + csv(shops()) + b"\n" + csv(shops()),
    "lines.csv": lambda: csv(shops().assign(name='One\n"two", x\n\nthree')),
    "strays.csv": lambda: csv(shops()).replace(b"Shop 9", b'"Shop 9'),
    "escapes.csv": lambda: csv(shops(), quoting=1).replace(b"Shop 9", b'Shop \\"9\\"'),
    "untitled.csv": lambda: csv(shops().assign(a=None, b=shops()["name"][115:])).replace(
        b"lat,a,b", b"lat,,"
    ),
    "two-towns.csv": lambda: csv(two_towns()),
    "wkt.csv": lambda: csv(shapes()),
    "pairs.csv": lambda: csv(pairs()),
    "nested.csv": lambda: csv(nested(shops())),
    "osm.csv": lambda: csv(shops().drop(columns="category").assign(shop="tea")),
    "plain.parquet": lambda: shops().to_parquet(row_group_size=50),
}


@pytest.fixture
def load(tmp_path, caplog):
    """The batches counted, and all that a load gives. Nothing is committed."""

    def load(path):
        caplog.clear()
        with (
            caplog.at_level(logging.INFO),
            closing(EmbeddedStore(tmp_path / "graph", write=True)) as store,
            read_batches(path) as batches,
        ):
            graph, report = Graph(store), LoadReport("shops")
            summary = put_pois(graph, report, [batches], **OPTIONS)
            tables = graph.nodes("POI"), graph.edges(HAS_CATEGORY, ["rank"]), report.rejects()
            graph.roll_back()
            found = summary, [*caplog.messages], [rows.to_dicts() for rows in tables]
            return sum(1 for _ in batches), found

    return load


@pytest.mark.parametrize("name", [*FILES, "geo.parquet"])
def test_pois_rejects_and_messages_are_the_same(name, load, tmp_path, monkeypatch):
    path = tmp_path / name
    path.write_bytes(FILES[name]()) if name in FILES else shapes().to_crs(3857).to_parquet(path)
    one, expected = load(path)
    shrink(monkeypatch)
    many, found = load(path)
    assert one == 1 < many
    assert found == expected
    assert found[0]["counts"]["POI"] > COUNT / 2


@pytest.mark.parametrize(
    "name", ["baidu_xian_gbk.csv", "nyc_facilities.csv", "overture_us.parquet"]
)
def test_real_files_are_judged_alike_from_a_sample(name, load, shared, monkeypatch):
    _, expected = load(shared / "data/poi" / name)
    shrink(monkeypatch, 50_000)
    monkeypatch.setattr("urbankg.ingest.tables.batches.SAMPLE_ROWS", 1500)
    many, found = load(shared / "data/poi" / name)
    assert many > 1
    assert found == expected


def test_a_sample_shows_a_column_that_is_rarely_filled(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_bytes(csv(two_towns().assign(name=pd.Series({477: "Late"}))))
    shrink(monkeypatch)
    monkeypatch.setattr("urbankg.ingest.tables.batches.SAMPLE_ROWS", 10)
    with read_batches(tmp_path / "a.csv") as batches:
        assert batches.sample.rows.height < batches.height / 2
        assert {batch.first_cells("name").item() for batch in batches} == {"Late"}


def test_the_parts_of_a_parquet_folder_take_the_columns_of_the_first(tmp_path):
    pd.DataFrame({"id": ["a"], "name": ["A"]}).to_parquet(tmp_path / "1.parquet")
    pd.DataFrame({"other": [0], "id": [2]}).to_parquet(tmp_path / "2.parquet")
    table = read_table(tmp_path)
    assert (table.rows.rows(), [*table.row_numbers]) == ([("a", "A"), ("2", None)], [1, 2])


def test_a_late_fault_is_named_by_its_row_in_the_file(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_bytes(csv(shops()) + b"1,2,3,4,5,6\n")
    shrink(monkeypatch)
    with pytest.raises(InputError, match=f"row {COUNT + 2} has 6 cells"):
        read_table(tmp_path / "a.csv")


def test_a_stated_utf16_needs_no_byte_order_mark(tmp_path):
    (tmp_path / "a.csv").write_bytes(csv(shops(), "utf-16-le"))
    assert read_table(tmp_path / "a.csv", encoding="utf-16").rows.height == COUNT


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_bytes(b"a,b\n" + b"1," * (1 << 20))
    shrink(monkeypatch, 1 << 18)
    monkeypatch.setattr("urbankg.ingest.tables.text.MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(InputError, match="a line of over 1 MB"):
        read_table(tmp_path / "a.csv")
