"""Commits that are cut off, and writers that meet."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import polars as pl
import pytest

from tests.kg.sample import assert_same, commit_places, contents, fill, put_places
from tests.neo4j_server import ThrowAwayServer
from tests.support import ROOT
from urbankg import KnowledgeGraph
from urbankg.errors import StoreError
from urbankg.kg.layers import Kind, Layer
from urbankg.kg.neo4j import load as neo4j_load
from urbankg.kg.neo4j import store as neo4j_store
from urbankg.kg.neo4j.lock import Writer

SAME_AS = ("POI", "SAME_AS", "POI")
KILLED_IN_THE_LOAD = """
import os, signal, sys
from tests.kg.sample import commit_places
from urbankg import KnowledgeGraph
from urbankg.kg.neo4j import load as neo4j_load

neo4j_load._add_stored_ends = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
commit_places(KnowledgeGraph(sys.argv[1]), names=("b", "c", "d"))
"""


@pytest.fixture
def kg(empty_neo4j, monkeypatch):
    monkeypatch.setattr(neo4j_store, "PATIENCE_SECONDS", 0)
    return KnowledgeGraph(empty_neo4j)


def stored(server):
    """All that is in the database, past the filters of urbankg's reads."""
    nodes = server.run("MATCH (n) RETURN labels(n), n {.*, revision: null, priority: null}")
    edges = server.run("MATCH (s)-[r]->(t) RETURN s.id, type(r), t.id, r.layer, r.score")
    return sorted(repr((labels, sorted(n.items()))) for labels, n in nodes), sorted(
        map(repr, edges)
    )


def commit_city(kg, *names):
    """Replaces a layer of nodes, a layer of edges between nodes that stay, and some tags."""
    with kg.exclusive() as graph:
        if "other" not in graph.layers:
            put_places(graph, "other", ("x", "y"))
        put_places(graph, "shops", names)
        link = pl.DataFrame({"source": ["other/x"], "target": ["other/y"], "score": len(names)})
        graph.put(Layer("matches", Kind.LINKS), edges={SAME_AS: link})
        hierarchy = pl.DataFrame({"source": names, "target": "shop"})
        graph.set_tags(pl.DataFrame({"id": ["shop", *names]}), hierarchy)
        graph.commit()
    return kg


@contextmanager
def dead_after(transactions):
    """From then on nothing is committed, as after a kill."""
    real, begun = Writer.transaction, count()

    def transaction(writer):
        if next(begun) >= transactions:
            raise ConnectionResetError
        return real(writer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Writer, "transaction", transaction)
        yield


def test_a_commit_cut_off_after_any_transaction_is_undone_or_finished(kg, neo4j_server):
    old = contents(commit_city(kg, "a", "b")), stored(neo4j_server)
    new = contents(commit_city(kg, "b", "c", "d")), stored(neo4j_server)
    outcomes = []
    for transactions in count(1):
        commit_city(kg, "a", "b")
        try:
            with dead_after(transactions):
                commit_city(kg, "b", "c", "d")
            break
        except StoreError as error:
            assert "run this again" in str(error)
        with pytest.raises(StoreError, match=r"incomplete.*run the interrupted command again"):
            kg.info()
        # The recovery is cut off as well, ever later, until one gets through.
        for further in count(1):
            try:
                with dead_after(further), kg.exclusive():
                    break
            except StoreError:
                pass
        outcomes.append([old[1], new[1]].index(stored(neo4j_server)))
        assert kg.query("MATCH (p:POI) RETURN p.id").shape[0] == 4 + outcomes[-1]
    assert outcomes == sorted(outcomes)
    assert outcomes.count(0) >= 8 and outcomes.count(1) >= 3
    assert stored(neo4j_server) == new[1]


def test_a_first_load_that_is_cut_off_leaves_no_graph(kg, neo4j_server):
    with dead_after(4), pytest.raises(StoreError):
        commit_city(kg, "a")
    with kg.exclusive() as graph:
        assert graph.layers == {}
    assert stored(neo4j_server) == ([], [])


def test_ctrl_c_undoes_the_load_at_once(kg, neo4j_server, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    commit_places(kg)
    before = stored(neo4j_server)
    monkeypatch.setattr(neo4j_load, "_add_stored_ends", interrupt)
    with pytest.raises(KeyboardInterrupt):
        commit_places(kg, names=("c", "d"))
    assert stored(neo4j_server) == before


def test_edges_are_not_lost_with_nodes_that_go_during_a_load(kg, neo4j_server, monkeypatch):
    def delete(*_):
        neo4j_server.run("MATCH (n:POI) DELETE n")

    monkeypatch.setattr(neo4j_load, "_add_stored_ends", delete)
    with pytest.raises(StoreError, match="deleted nodes while they were loaded"):
        commit_places(kg)


def test_a_killed_client_leaves_no_lock_and_a_second_run_gives_a_clean_graph(kg, neo4j_server):
    commit_places(kg, names=("b", "c", "d"))
    clean = stored(neo4j_server)
    commit_places(kg)
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_IN_THE_LOAD, kg.db], cwd=ROOT, check=False
    )
    assert killed.returncode == -signal.SIGKILL
    with pytest.raises(StoreError, match="incomplete"):
        kg.query("MATCH (p:POI) RETURN count(p)")
    commit_places(kg, names=("b", "c", "d"))
    assert stored(neo4j_server) == clean


def test_writers_that_start_together_do_not_interleave(kg):
    def write(layer):
        try:
            commit_places(KnowledgeGraph(kg.db), layer)
        except StoreError as error:
            assert "Another process is writing" in str(error)
            return None
        return layer

    with ThreadPoolExecutor(3) as pool:
        written = set(filter(None, pool.map(write, ["one", "two", "three"])))
    layers, tables = contents(kg)
    assert written and set(layers) == written
    assert sorted(tables["POI"]["layer"]) == sorted([*written] * 2)
    assert sorted(layer.priority for layer in layers.values()) == [1, 2, 3][: len(written)]


def test_a_writer_that_has_lost_its_lock_commits_nothing(kg, neo4j_server):
    before = contents(commit_places(kg))
    with kg.exclusive() as graph:
        [[held]] = neo4j_server.run(
            "SHOW TRANSACTIONS YIELD transactionId, metaData WHERE metaData.urbankg = 'writer' "
            "RETURN transactionId"
        )
        neo4j_server.run("TERMINATE TRANSACTION $held", held=held)
        put_places(graph, "late")
        with pytest.raises(StoreError):
            graph.commit()
    assert_same(contents(kg), before)


def test_bulk_import_and_a_server_killed_in_a_load(java_and_maven, tmp_path, monkeypatch):
    """Each needs a server of its own, and starting one is slow, so they share it."""
    source = fill(KnowledgeGraph(tmp_path / "graph"))
    source.export(tmp_path / "files", format="neo4j-admin")

    def as_imported(graph):
        layers, tables = contents(graph)
        filled = pl.when(pl.col("synonyms").list.len() > 0).then("synonyms")  # no empty list
        return layers, tables | {"Tag": tables["Tag"].with_columns(filled)}

    server = ThrowAwayServer(tmp_path / "server")
    loaded = server.script("load", tmp_path / "files")
    assert loaded.returncode == 0, loaded.stderr
    server.log_in(monkeypatch)
    server.start()
    try:
        kg = KnowledgeGraph(server.address)
        assert_same(contents(kg), as_imported(source))
        ours = "SHOW INDEXES YIELD name, type WHERE name STARTS WITH 'urbankg' RETURN DISTINCT type"
        assert sorted(server.run(ours)) == [["POINT"], ["RANGE"], ["VECTOR"]]
        points = "MATCH (p:POI) WHERE p.location.y = p.lat AND p.location.x = p.lon RETURN count(p)"
        assert server.run(points) == [[2]]

        with monkeypatch.context() as patch, pytest.raises(StoreError, match="run this again"):
            patch.setattr(neo4j_load, "_add_stored_ends", lambda *_: server.kill())
            commit_places(kg)
        server.start()
        kg = KnowledgeGraph(server.address)
        with pytest.raises(StoreError, match="incomplete"):
            kg.info()
        assert_same(contents(commit_places(kg)), as_imported(commit_places(source)))
    finally:
        server.driver.close()
        stopped = server.script("stop")
    assert stopped.returncode == 0
    with pytest.raises(StoreError, match="No Neo4j server answers"):
        kg.info()


def test_an_edit_cut_off_after_any_transaction_leaves_no_stale_result(kg):
    for transactions in count(1):
        with commit_places(kg).exclusive() as graph:
            graph.put(Layer("result", Kind.TOPICS), nodes={"Topic": pl.DataFrame({"id": ["t"]})})
            graph.commit()
        try:
            with dead_after(transactions):
                kg.query("MATCH (p:POI) SET p.lat = 1.0", write=True)
            break
        except StoreError:
            with pytest.raises(StoreError, match="incomplete"):
                kg.info()
        with kg.exclusive() as graph:
            assert graph.nodes("POI")["lat"].to_list() == [1, 1]
            assert "result" not in graph.layers
        assert kg.query("MATCH (t:Topic) RETURN t").empty
    assert transactions > 3
