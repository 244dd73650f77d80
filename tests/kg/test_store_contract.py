"""What both stores promise. Every test runs on each."""

import math
from contextlib import closing
from datetime import datetime

import polars as pl
import pytest

from tests.kg import sample
from tests.kg.sample import assert_same, commit_places, contents, put_places
from urbankg import KnowledgeGraph
from urbankg.errors import StoreError
from urbankg.kg.connect import open_store
from urbankg.kg.cypher import queries
from urbankg.kg.layers import Kind, Layer
from urbankg.kg.schema import EDGES, FORMAT_VERSION, NODES, Edge, conform
from urbankg.kg.store import Change

SAME_AS = ("POI", "SAME_AS", "POI")


@pytest.fixture
def graph_at(db):
    return KnowledgeGraph(db)


def ask(kg, cypher, parameters=None, **options):
    with closing(open_store(kg.db, write=False)) as store:
        return store.ask(cypher, parameters, **options)


def edit(kg, cypher, parameters=None):
    with closing(open_store(kg.db, write=True)) as store, store.edit(cypher, parameters) as answer:
        return answer


def totals(kg):
    """Counted without any filter, so that leftovers show."""
    patterns = ("(n)", "()-[n]->()")
    return [ask(kg, f"MATCH {pattern} RETURN count(n)").rows[0][0] for pattern in patterns]


def test_a_reader_is_told_that_there_is_no_graph_and_a_writer_finds_it_empty(graph_at):
    with graph_at.exclusive() as graph:
        assert graph.layers == {}
        assert graph.nodes("POI").is_empty()
    with pytest.raises(StoreError, match="There is no graph"):
        graph_at.info()


def test_every_table_and_type_comes_back_as_it_went_in(graph_at):
    layers, tables = contents(sample.fill(graph_at))
    assert [layer.settings for layer in layers.values()] == [{"note": sample.AWKWARD}]
    assert tables.keys() == {*NODES, *EDGES} - {"GraphInfo", "Layer"}
    for name, rows in tables.items():
        for column in rows.drop("id", "layer", "source", "target", strict=False):
            expected = pl.Series(sample.VALUES[column.dtype], dtype=column.dtype)
            assert column.to_list() == expected.to_list(), (name, column.name)
    assert totals(graph_at) == [3 * (len(NODES) - 2) + 2, 3 * len(EDGES)]


def test_batches_hold_what_one_table_does(graph_at, monkeypatch):
    _, tables = contents(sample.fill(graph_at))
    monkeypatch.setattr("urbankg.kg.embedded.batches.LARGE_ROWS", 0)
    monkeypatch.setattr("urbankg.kg.neo4j.values.CHUNK_ROWS", 1)
    monkeypatch.setattr("urbankg.kg.neo4j.store.CHUNK_ROWS", 1)
    for module in ("embedded.batches", "neo4j.store"):
        monkeypatch.setattr(f"urbankg.kg.{module}.BATCH_ROWS", 2)
    with closing(open_store(graph_at.db, write=False)) as store:
        for name in ("POI", "Tag", "Embedding", "Session", Edge("Topic", "ABOUT", "Tag")):
            rows = tables[name]  # among them are all types
            read = queries.read_nodes if name in NODES else queries.read_edges
            cypher = read(name, rows.columns)
            batches = list(store.query_batches(cypher, {"layers": [rows["layer"][0]]}))
            assert [batch.num_rows for batch in batches] == [2, 1]
            found = pl.concat(conform(pl.DataFrame(batch), rows.schema) for batch in batches)
            assert found.sort(rows.columns[:2]).equals(rows), name
        assert not list(store.query_batches(cypher, {"layers": ["absent"]}))


def test_nan_is_stored_as_null(graph_at):
    commit_places(graph_at, area=[math.nan, 2.0])
    assert ask(graph_at, "MATCH (p:POI) WHERE p.area IS NULL RETURN p.name").rows == [["a"]]


def test_replacing_a_layer_leaves_nothing_of_it_and_all_of_the_others(graph_at):
    commit_places(graph_at, "shops", ("a", "b", "c"))
    commit_places(graph_at, "other", ("x", "y"))
    commit_places(graph_at, "shops", ("b", "d"))
    _, tables = contents(graph_at)
    assert tables["POI"]["id"].to_list() == ["other/x", "other/y", "shops/b", "shops/d"]
    assert tables[SAME_AS]["source"].to_list() == ["other/y", "shops/d"]
    assert totals(graph_at) == [4 + 3, 2]


def test_a_layer_of_edges_goes_alone_and_edges_go_with_their_nodes(graph_at):
    commit_places(commit_places(graph_at, "one", ("a",)), "two", ("b",))
    for score in (0.5, 0.9):
        with graph_at.exclusive() as graph:
            link = pl.DataFrame({"source": ["two/b"], "target": ["one/a"], "score": [score]})
            graph.put(Layer("matches", Kind.LINKS), edges={SAME_AS: link})
            graph.commit()
    assert ask(graph_at, "MATCH ()-[r:SAME_AS]->() RETURN r.score").rows == [[0.9]]
    with graph_at.exclusive() as graph:
        graph.drop("one")
        graph.commit()
    assert totals(graph_at) == [1 + 3, 0]


def test_shared_tags_are_added_and_removed_one_by_one(graph_at):
    def set_tags(*values):
        hierarchy = pl.DataFrame({"source": values, "target": "shop"})
        with graph_at.exclusive() as graph:
            put_places(graph)
            graph.set_tags(pl.DataFrame({"id": ["shop", *values]}), hierarchy)
            graph.commit()

    set_tags("shop=a", "shop=b")
    set_tags("shop=b", "shop=c")
    found = ask(graph_at, "MATCH (t:Tag)-[r:IS_A]->() RETURN t.id, t.layer, r.layer ORDER BY t.id")
    assert found.rows == [["shop=b", "tags", "tags"], ["shop=c", "tags", "tags"]]
    assert totals(graph_at) == [2 + 3 + 2, 1 + 2]


@pytest.mark.parametrize("fault", ["repeated id", "loose edge"])
def test_a_commit_that_fails_changes_nothing(graph_at, fault):
    before = contents(commit_places(graph_at))
    with graph_at.exclusive() as graph:
        put_places(graph, names=("c", "c") if fault == "repeated id" else ("c", "d"))
        if fault == "loose edge":
            loose = pl.DataFrame({"source": ["shops/c"], "target": ["shops/a"]})
            graph.put(Layer("matches", Kind.LINKS), edges={SAME_AS: loose})
        with pytest.raises(StoreError):
            graph.commit()
    assert_same(contents(graph_at), before)
    assert totals(graph_at) == [2 + 2, 1]


def test_a_writer_keeps_others_out_across_its_commits(graph_at):
    with graph_at.exclusive() as graph:
        for layer in ("one", "two"):
            put_places(graph, layer)
            graph.commit()
        with pytest.raises(StoreError, match="Another process is writing"):
            open_store(graph_at.db, write=True)
        assert KnowledgeGraph(graph_at.db).info()["nodes"]["POI"] == 4
    commit_places(graph_at, "three")


@pytest.mark.parametrize("large_rows", [0, 100])
def test_a_reader_never_mixes_two_commits(graph_at, large_rows, monkeypatch):
    monkeypatch.setattr("urbankg.kg.embedded.batches.LARGE_ROWS", large_rows)
    commit_places(graph_at)
    with KnowledgeGraph(graph_at.db).reading() as graph:
        commit_places(graph_at, names=("c",))
        try:
            assert graph.nodes("POI")["name"].to_list() == ["a", "b"]
        except StoreError as error:
            assert "changed while it was being read" in str(error)


def test_a_newer_format_is_refused(graph_at):
    commit_places(graph_at)
    edit(graph_at, "MATCH (n:GraphInfo) SET n.format_version = $v", {"v": 99})
    for write in (False, True):
        with pytest.raises(StoreError, match=f"version 99.*up to {FORMAT_VERSION}"):
            open_store(graph_at.db, write=write)


def test_a_commit_stands_only_if_what_reads_meanwhile_succeeds(graph_at):
    def fail():
        raise KeyError("meanwhile")

    before, seen = contents(commit_places(graph_at)), []
    with graph_at.exclusive() as graph:
        put_places(graph, "more")
        with pytest.raises(KeyError, match="meanwhile"):
            graph.commit(fail)
    assert_same(contents(graph_at), before)
    with graph_at.exclusive() as graph:
        put_places(graph, "more")
        graph.commit(lambda: seen.extend(graph.nodes("POI")["id"]))
    assert seen == ["more/a", "more/b", "shops/a", "shops/b"]
    assert contents(graph_at)[1]["POI"]["id"].to_list() == seen


def test_an_empty_change_is_harmless(graph_at):
    before = contents(commit_places(graph_at))
    with closing(open_store(graph_at.db, write=True)) as store:
        store.commit(Change())
    assert_same(contents(graph_at), before)


def test_nodes_edges_and_paths_are_plain_values(graph_at):
    commit_places(graph_at)
    a, b = (
        {"_label": "POI", "id": f"shops/{name}", "layer": "shops", "name": name}
        | {"lon": 6.1, "lat": 50.7}
        for name in "ab"
    )
    ends = {
        "_source": {"_label": "POI", "id": b["id"]},
        "_target": {"_label": "POI", "id": a["id"]},
    }
    edge = {"_type": "SAME_AS", "layer": "shops"}
    answer = ask(graph_at, "MATCH p = (s:POI)-[r:SAME_AS]->(t:POI) RETURN s, r, p")
    assert answer.columns == ["s", "r", "p"]
    assert answer.rows == [[b, edge | ends, {"_nodes": [b, a], "_edges": [edge | ends]}]]
    alone = ask(graph_at, "MATCH ()-[r:SAME_AS]->() RETURN r")
    assert alone.rows == [[edge | {"_source": None, "_target": None}]]
    info = {"_label": "GraphInfo", "id": "urbankg", "layer": "catalog"}
    info["format_version"] = FORMAT_VERSION
    assert ask(graph_at, "MATCH (n:GraphInfo) RETURN n").rows == [[info]]


def test_parameters_stay_data(graph_at):
    commit_places(graph_at)
    values = {"text": "'}) DETACH DELETE n //", "at": datetime(2024, 5, 1, 12), "list": [1, 2]}
    answer = ask(graph_at, "RETURN $text AS t, $at AS a, $list AS l", values)
    assert answer.rows == [list(values.values())]


def test_answers_stop_at_the_row_limit_and_keep_their_columns(graph_at):
    commit_places(graph_at, names=tuple("abc"))
    cypher = "MATCH (p:POI) RETURN p.name AS name ORDER BY name"
    cut, whole = ask(graph_at, cypher, max_rows=2), ask(graph_at, cypher, max_rows=3)
    assert (cut.rows, cut.truncated) == ([["a"], ["b"]], True)
    assert (len(whole.rows), whole.truncated) == (3, False)
    assert ask(graph_at, "MATCH (r:Road) RETURN r.name AS name").columns == ["name"]


def test_a_slow_query_is_stopped(graph_at):
    commit_places(graph_at, names=tuple(map(str, range(300))))
    endless = (
        "MATCH (a:POI), (b:POI), (c:POI), (d:POI), (e:POI) "
        "WHERE a.lon + b.lon + c.lon + d.lon + e.lon < 0 RETURN count(*)"
    )
    with pytest.raises(StoreError, match=r"stopped at the limit of 0\.3 s"):
        ask(graph_at, endless, timeout=0.3)


def test_a_syntax_error_shows_its_place(graph_at):
    commit_places(graph_at)
    with pytest.raises(StoreError, match=r"(?s)line 1, column 14.*\^"):
        ask(graph_at, "MATCH (p:POI RETURN p")


def test_only_a_writing_query_changes_the_graph(graph_at):
    commit_places(graph_at)
    rename = "MATCH (p:POI {name: 'a'}) SET p.name = 'z'"
    names = "MATCH (p:POI) RETURN p.name ORDER BY p.name"
    with pytest.raises(StoreError):
        ask(graph_at, rename)
    assert ask(graph_at, names).rows == [["a"], ["b"]]
    edit(graph_at, rename)
    assert ask(graph_at, names).rows == [["b"], ["z"]]
