import json

import geopandas as gpd
import polars as pl
import pytest

from tests.kg.sample import assert_same, commit_places, contents, fill
from tests.support import urbankg
from urbankg import KnowledgeGraph
from urbankg.errors import InputError, StoreError


@pytest.fixture
def export(tmp_path):
    commit_places(KnowledgeGraph(tmp_path / "source")).export(tmp_path / "export")
    return tmp_path / "export"


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_graph_moves_to_either_store_and_back_without_loss(db, kg, tmp_path):
    source = fill(KnowledgeGraph(tmp_path / "source"))
    source.export(tmp_path / "there")
    kg.import_graph(tmp_path / "there")
    assert_same(contents(kg), contents(source))
    kg.export(tmp_path / "back")
    assert files_in(tmp_path / "back") == files_in(tmp_path / "there")


def test_another_graph_goes_only_with_replace_and_then_leaves_nothing(db, kg, export):
    before = contents(fill(kg))
    with pytest.raises(InputError, match="--replace"):
        kg.import_graph(export)
    assert_same(contents(kg), before)
    assert kg.import_graph(export, replace=True) == {"layers": 1, "nodes": 2, "edges": 1}
    assert kg.query("MATCH (n) RETURN count(n) AS n")["n"].item() == 2 + 2


def test_importing_twice_is_harmless_but_an_edit_is_not_lost(kg, export):
    with kg.exclusive():
        assert kg.import_graph(export) == kg.import_graph(export / "urbankg.json")
        assert kg.info()["nodes"] == {"POI": 2}
    kg.query("MATCH (p:POI {name: 'a'}) SET p.name = 'edited'", write=True)
    with pytest.raises(InputError, match="another graph"):
        kg.import_graph(export)


def test_a_graph_without_layers_moves_too(kg, tmp_path):
    commit_places(kg).drop("shops")
    kg.export(tmp_path / "export")
    other = KnowledgeGraph(tmp_path / "other")
    assert other.import_graph(tmp_path / "export") == {"layers": 0, "nodes": 0, "edges": 0}


def test_a_city_moves_by_the_command_line_and_its_shapes_are_geoparquet(helsinki, tmp_path):
    urbankg("export", "--out", tmp_path / "export", "--db", helsinki.db)
    urbankg("import", tmp_path / "export", "--db", tmp_path / "copy")
    assert_same(contents(KnowledgeGraph(tmp_path / "copy")), contents(helsinki))
    regions = gpd.read_parquet(tmp_path / "export" / "Region.parquet")
    assert regions.to_crs(3067).area.to_numpy() == pytest.approx(regions["area"], rel=0.01)


def test_an_export_replaces_only_an_earlier_export(kg, export, monkeypatch):
    commit_places(kg, names=("only",)).export(export)
    assert not (export / "POI-SAME_AS-POI.parquet").exists()
    (export / "notes.txt").write_text("mine")
    before = files_in(export)
    for target, cause in [
        (export, "notes.txt"),
        (export / "POI.parquet", "is a file"),
        (kg.db, "no part of an export"),
        (export.with_suffix(".csv"), "names no format"),
    ]:
        with pytest.raises(InputError, match=cause):
            kg.export(target)
    assert files_in(export) == before


def test_a_failed_export_leaves_the_earlier_one(kg, export, monkeypatch):
    before = files_in(export), set(export.parent.iterdir()) | {kg.db}
    commit_places(kg, "other")
    monkeypatch.setattr("urbankg.kg.graph.Graph.edges", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        kg.export(export)
    assert (files_in(export), set(export.parent.iterdir())) == before


def edit(change):
    return lambda path: change(pl.read_parquet(path.read_bytes())).write_parquet(path)


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[data.index(b"shops/a") + 6] ^= 0x20
    path.write_bytes(data)


def manifest_with(**entries):
    return lambda path: path.write_text(json.dumps(json.loads(path.read_text()) | entries))


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("urbankg.json", lambda path: path.unlink(), "not a Parquet export"),
        ("urbankg.json", lambda path: path.write_text("[" * 100_000), "not a Parquet export"),
        ("urbankg.json", manifest_with(format="neo4j-admin"), "not a Parquet export"),
        ("urbankg.json", manifest_with(format_version=99), "version 99"),
        ("urbankg.json", manifest_with(files=["../POI.parquet"]), "no table of a graph"),
        ("POI.parquet", lambda path: path.unlink(), "POI.parquet is missing"),
        ("POI.parquet", lambda path: path.write_bytes(b""), "POI.parquet cannot"),
        ("POI.parquet", lambda path: path.write_bytes(path.read_bytes()[:-9]), "POI.parquet can"),
        ("POI.parquet", flip_a_byte, "checksum"),
        ("POI.parquet", edit(lambda rows: rows.with_columns(lon=pl.lit("east"))), "POI.parquet"),
        ("POI.parquet", edit(lambda rows: rows.with_columns(stars=5)), "stars"),
        ("POI.parquet", edit(lambda rows: pl.concat([rows, rows])), "repeated"),
        ("POI.parquet", edit(lambda rows: rows.head(1)), "source, 'shops/b', is not in"),
        ("POI.parquet", edit(lambda rows: rows.drop("layer")), "layer, None, is not in"),
        ("Layer.parquet", edit(lambda rows: rows.with_columns(kind=pl.lit("?"))), "Layer.parquet"),
    ],
)
def test_a_damaged_export_is_refused_before_any_write(kg, export, file, damage, cause):
    damage(export / file)
    with pytest.raises((InputError, StoreError), match=cause):
        kg.import_graph(export)
    assert not kg.db.exists()
