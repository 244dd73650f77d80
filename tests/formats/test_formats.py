"""What format version 1 stored must open, whole, in every release. Never remake the samples."""

import dataclasses
import json
import lzma
import os
from pathlib import Path

import pandas as pd
import pytest

from tests.formats import pin
from urbankg import InputError, KnowledgeGraph, StoreError
from urbankg.analytics.landuse import model_file
from urbankg.kg.schema import FORMAT_VERSION

SAMPLES = Path(__file__).parent / "1"


@pytest.fixture
def stored(tmp_path):
    (tmp_path / "graph").mkdir()
    content = lzma.decompress((SAMPLES / "graph.lbug.xz").read_bytes())
    (tmp_path / "graph" / "graph.lbug").write_bytes(content)
    return KnowledgeGraph(tmp_path / "graph")


def assert_shares(table, name):
    expected = pd.read_csv(SAMPLES / f"{name}.csv", index_col="id")
    pd.testing.assert_frame_equal(
        table[expected.columns], expected, atol=1e-4, check_index_type=False
    )


def test_a_stored_graph_opens_whole_and_moves_to_either_store(stored, db, tmp_path):
    expected = json.loads((SAMPLES / "info.json").read_text())
    assert stored.info() == expected
    assert_shares(stored.predict(), "predictions")
    assert stored.explain(stored.predict().index[0])["reasons"]
    stored.export(tmp_path / "export")
    copy = KnowledgeGraph(db if "://" in db else tmp_path / "copy")
    copy.import_graph(tmp_path / "export")
    assert copy.info()["format_version"] == FORMAT_VERSION  # an import writes, and so migrates
    assert copy.info()["nodes"] == expected["nodes"]
    assert copy.info()["edges"] == expected["edges"]
    assert_shares(copy.predict(), "predictions")


@pytest.mark.parametrize("name", ["auto", "fc-ldl", "random-forest"])
def test_a_stored_model_predicts_what_it_did(stored, tmp_path, name):
    (tmp_path / "model").write_bytes(lzma.decompress((SAMPLES / f"{name}.model.xz").read_bytes()))
    assert_shares(stored.predict(from_model=tmp_path / "model", force=True), name)


def test_a_newer_graph_is_refused_and_left_untouched(stored):
    stored.query("MATCH (n:GraphInfo) SET n.format_version = 99", write=True)
    before = (stored.db / "graph.lbug").read_bytes()
    for verb in (stored.info, stored.regions):
        with pytest.raises(StoreError, match="format version 99"):
            verb()
    assert (stored.db / "graph.lbug").read_bytes() == before


def test_a_newer_model_is_refused(stored, tmp_path, monkeypatch):
    data = lzma.decompress((SAMPLES / "auto.model.xz").read_bytes())
    model = dataclasses.replace(model_file.Model.from_bytes(data, "sample"), kind="future")
    with monkeypatch.context() as later:
        later.setattr(model_file, "FORMAT_VERSION", 3)
        (tmp_path / "model").write_bytes(model.to_bytes())
    with pytest.raises(InputError, match="format version 3"):
        stored.predict(from_model=tmp_path / "model")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_schema_only_grows_and_only_with_a_new_format_version(version):
    record = pin.FOLDER / str(version) / "schema.json"
    if not record.exists():
        reason = f"format {version} is not pinned: run `python -m tests.formats.pin`"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    pinned, now = json.loads(record.read_text()), pin.declared()
    if version == FORMAT_VERSION:
        assert now == pinned, "raise FORMAT_VERSION, and see kg/migrations.py"
    for table, columns in pinned.items():
        assert columns.items() <= now[table].items(), f"{table} needs a migration of its own"
