import tempfile

import numpy as np
import polars as pl

from tests.kg import sample
from tests.kg.sample import assert_same, commit_places, contents
from urbankg import KnowledgeGraph
from urbankg.kg.embedded import draft
from urbankg.kg.layers import Kind, Layer

IN_REGION = ("POI", "IN_REGION", "Region")


def test_every_type_survives_the_way_through_files(kg, tmp_path, monkeypatch):
    def fill(graph):
        return commit_places(commit_places(sample.fill(graph)), names=("c", "d"))

    expected = contents(fill(KnowledgeGraph(tmp_path / "direct")))
    (odd := tmp_path / "Jo's [temp] *").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(odd))
        patch.setattr("urbankg.kg.embedded.batches.LARGE_ROWS", 0)
        patch.setattr(draft, "copy", draft.copy_through_file)
        fill(kg)
    assert_same(contents(kg), expected)
    assert not any(odd.iterdir())


def test_edges_to_few_nodes_get_the_memory_that_they_need(kg, monkeypatch):
    """They need more than the smallest pool, which here is as small beside them as a country's."""
    pois, regions = (pl.select(id=pl.int_range(count).cast(pl.String)) for count in (2000, 400))
    rows = np.arange(pois.height * regions.height)
    edges = pl.select(source=pois["id"][rows // 400], target=regions["id"][rows % 400])
    monkeypatch.setattr(draft, "_SMALLEST_RESERVE", 128 << 20)
    monkeypatch.setattr(draft, "SMALL_BYTES", 1 << 20)
    monkeypatch.setattr(draft, "LEAST_COPY_ROWS", 1)
    monkeypatch.setattr("urbankg.kg.staging.PART_ROWS", 20_000)
    copies, copy = [], draft.copy_through_file
    monkeypatch.setattr(draft, "copy_through_file", lambda *it: (copies.append(it), copy(*it)))
    with kg.exclusive() as graph:
        nodes = {"POI": pois, "Region": regions}
        graph.put(
            Layer("links~" + 8 * "long name", Kind.TOPICS), nodes=nodes, edges={IN_REGION: edges}
        )
        graph.commit()
    assert len(copies) == draft.MOST_COPIES
    assert kg.info()["edges"]["IN_REGION"] == edges.height
