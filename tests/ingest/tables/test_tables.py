import gzip
import json
import zipfile
from compression import zstd

import geopandas as gpd
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from urbankg.errors import InputError
from urbankg.ingest.tables.coordinates import locate
from urbankg.ingest.tables.reader import read_table
from urbankg.ingest.tables.sheets import read_delimited
from urbankg.ingest.tables.table import as_numbers, usual_spelling

HEADER = ["id", "name", "lon", "lat"]
ROWS = [
    ["007", "Café Müller", "6.0839", "50.7753"],
    ["008", "NA", "6.0851", "50.7761"],
    ["009", "Smith, Jones; Co", "6.0862", "50.7749"],
]
EXPECTED = [(key, name, float(lon), float(lat)) for key, name, lon, lat in ROWS]


def seen(source, **options):
    table = read_table(source, **options)
    found = locate(table)
    texts = (table.text(table.find(name)) for name in ("id", "name"))
    return list(zip(*texts, found.lon.round(6), found.lat.round(6), strict=True))


def table_of(data):
    [table] = read_delimited([data], "a.csv")
    return table


def frame():
    return pd.DataFrame(EXPECTED, columns=HEADER)


def points():
    rows = frame()
    shapes = gpd.points_from_xy(rows.pop("lon"), rows.pop("lat"))
    return gpd.GeoDataFrame(rows, geometry=shapes, crs=4326)


WRITERS = {
    "a.csv": lambda path: frame().to_csv(path, index=False),
    "a.tsv": lambda path: frame().to_csv(path, sep="\t", index=False),
    "a.csv.gz": lambda path: frame().to_csv(path, index=False),
    "a.csv.zst": lambda path: path.write_bytes(zstd.compress(frame().to_csv().encode())),
    "a.xlsx": lambda path: frame().to_excel(path, index=False),
    "a.json": lambda path: frame().to_json(path, orient="records"),
    "a.jsonl": lambda path: frame().to_json(path, orient="records", lines=True),
    "a.parquet": lambda path: frame().to_parquet(path),
    "geo.parquet": lambda path: points().to_crs(25832).to_parquet(path),
    "a.geojson": lambda path: points().to_file(path),
    "a.gpkg": lambda path: points().to_crs(3857).to_file(path),
    "a.shp": lambda path: points().to_crs(25832).to_file(path),
    "a.shp.zip": lambda path: points().to_file(path, driver="ESRI Shapefile"),
    "wkt.csv": lambda path: points().to_csv(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert seen(tmp_path / name) == EXPECTED


def test_frames_give_the_same_rows():
    assert seen(frame()) == seen(points().to_crs(3857).set_index("id")) == EXPECTED


def untidy_grid(decimal):
    body = [[*row[:2], *(cell.replace(".", decimal) for cell in row[2:])] for row in ROWS]
    return [["Shops, 2024"], [], [name.upper() for name in HEADER], body[0], [], *body[1:], []]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("separator", "decimal"), [(",", "."), (";", ","), ("\t", ","), ("|", ".")]
)
def test_text_as_people_save_it(separator, decimal, encoding, tmp_path):
    quoted = (
        [f'"{cell}"' if separator in cell else cell for cell in row] for row in untidy_grid(decimal)
    )
    (tmp_path / "a.csv").write_bytes("\r\n".join(map(separator.join, quoted)).encode(encoding))
    assert seen(tmp_path / "a.csv") == EXPECTED
    assert read_table(tmp_path / "a.csv").row_numbers.to_list() == [4, 6, 7]


def test_a_workbook_as_people_save_it(tmp_path):
    book = openpyxl.Workbook()
    for row in untidy_grid(","):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert seen(tmp_path / "a.xlsx") == EXPECTED


def test_gbk_is_recognised_and_a_stated_encoding_wins(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes("名称,类别\n西安市中心医院,医疗\n钟楼饭店,酒店\n".encode("gbk"))
    assert read_table(path).rows["名称"].to_list() == ["西安市中心医院", "钟楼饭店"]
    path.write_bytes("name,kind\nŁódź,x\n".encode("cp1250"))
    assert read_table(path, encoding="cp1250").rows["name"][0] == "Łódź"


def test_utf8_with_rare_characters_is_not_taken_for_a_code_page(tmp_path):
    points().assign(name="睹崔废睛睹崔废睛睹崔废").to_file(tmp_path / "a.geojson")
    assert seen(tmp_path / "a.geojson")[0][1] == "睹崔废睛睹崔废睛睹崔废"


def test_split_accents_hard_spaces_and_wide_digits():
    rows = frame().astype(str)
    rows.loc[0, ["name", "lon"]] = "Cafe\u0301\xa0Mu\u0308ller", "６.０８３９"
    assert seen(rows) == EXPECTED


def test_several_layers_are_listed_and_one_can_be_chosen(tmp_path):
    points().to_file(tmp_path / "a.gpkg", layer="shops")
    points().head(1).to_file(tmp_path / "a.gpkg", layer="banks")
    with pytest.raises(InputError, match=r"several layers: shops, banks.*--layer"):
        read_table(tmp_path / "a.gpkg")
    assert seen(tmp_path / "a.gpkg", layer="banks") == EXPECTED[:1]


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.gpkg", "a.json", "a.shp.zip"])
def test_a_truncated_file_is_named(name, tmp_path):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=name):
        read_table(path)


def test_archives_that_unpack_too_far_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("urbankg.ingest.tables.archives.FREE_BYTES", 1 << 20)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", bytes(1 << 24))
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(bytes(1 << 24)))
    for name in ("a.zip", "a.csv.gz"):
        with pytest.raises(InputError, match="unpacks to over 200 times"):
            read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", "[" * 100_000 + "]" * 100_000, "nested over"),
        ("a.json", '{"name":' * 50 + "1" + "}" * 50, "nested over"),
        ("a.json", json.dumps([{f"k{n}": 1} for n in range(6000)]), "over 5000 fields"),
        ("a.csv", "id;wkt\n1;" + "GEOMETRYCOLLECTION(" * 100_000 + ")" * 100_000, "nested over"),
        ("a.csv", "id;wkb\n1;" + "010700000001000000" * 100_000, "nested over"),
    ],
    ids=["lists", "objects", "fields", "wkt", "wkb"],
)
def test_deep_or_wide_input_is_refused(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        seen(tmp_path / name)


def test_oversized_text_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(3 << 30)
    with pytest.raises(InputError, match="over 2 GB"):
        read_table(tmp_path / "a.csv")


def test_a_stray_cell_at_the_end_of_a_sheet_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "name", "oops"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="stray cells"):
        read_table(tmp_path / "a.xlsx")


@given(st.floats(-180, 180).map(lambda number: round(number, 6)))
def test_a_decimal_comma_reads_as_a_point(number):
    assert as_numbers(pl.Series([f"{number:.6f}".replace(".", ",")]))[0] == number


@given(st.lists(st.text('ab ,;"\n\t|', min_size=1).map(lambda text: f"x{text}x"), min_size=1))
def test_any_quoted_cell_survives(names):
    text = pd.DataFrame({"name": names, "lon": 1.5, "lat": 2.5}).to_csv(index=False, quoting=2)
    assert table_of(text.encode()).rows["name"].to_list() == names


def test_a_guessed_code_page_is_named_with_a_sample(tmp_path):
    path = tmp_path / "a.csv"
    frame().to_csv(path, index=False, encoding="cp1252")
    assert read_table(path).guessed_encoding.startswith("cp1252, as in 'Café Müller'")
    assert read_table(path, encoding="cp1252").guessed_encoding is None
    frame().to_csv(path, index=False)
    assert read_table(path).guessed_encoding is None


@pytest.mark.parametrize(
    ("name", "encoding", "code_page", "guessed"),
    [("Łąka", "cp1250", 0xC8, False), ("Πάρκο", "cp1253", 0xCB, False)]
    + [("西安市中心医院", "gbk", unstated, True) for unstated in (0, 0x57)],
)
def test_the_code_page_in_a_dbf_header_wins(name, encoding, code_page, guessed, tmp_path):
    points().assign(name=name).to_file(tmp_path / "a.shp", encoding=encoding)
    (tmp_path / "a.cpg").unlink()
    data = (tmp_path / "a.dbf").read_bytes()
    (tmp_path / "a.dbf").write_bytes(data[:29] + bytes([code_page]) + data[30:])
    table = read_table(tmp_path / "a.shp")
    assert (table.rows["name"][0], bool(table.guessed_encoding)) == (name, guessed)


def test_a_row_may_be_longer_than_a_block(monkeypatch):
    monkeypatch.setattr("urbankg.ingest.tables.delimited.BLOCK_BYTES", 64)
    assert table_of(b"a,b\n1,2\n3," + b"x" * 999).rows["b"][1] == "x" * 999


def test_ids_and_classes_as_spreadsheets_alter_them():
    table = read_table(pd.DataFrame({"a": ["10.0", "11.0"], "b": ["1.0", "1.1"]}))
    assert [table.ids(name).to_list() for name in "ab"] == [["10", "11"], ["1.0", "1.1"]]
    assert set(usual_spelling(pl.Series(["Park", "Park", "Park.", "Ｐａｒｋ"]))) == {"Park"}


def test_rows_keep_their_order_and_numbers_across_blocks(monkeypatch):
    monkeypatch.setattr("urbankg.ingest.tables.delimited.BLOCK_BYTES", 64)
    lines = [f'{n},"a\nb",c' + ",," * (n % 7 == 0) if n % 5 else f"{n},a" for n in range(2, 99)]
    table = table_of("\n".join(["row,b,c", *lines]).encode())
    assert table.rows["row"].cast(int).to_list() == table.row_numbers.to_list() == [*range(2, 99)]
