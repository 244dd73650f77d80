"""Partitions on real Dask workers give what threads give, also when a worker dies."""

import itertools
import socket

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from tests.dask_cluster import dask_cluster
from tests.kg.sample import assert_same, contents
from tests.support import helsinki_extract
from tests.warm import Command
from urbankg import KnowledgeGraph, cluster
from urbankg.analytics.features import extractor
from urbankg.analytics.landuse.fine_map import faces, pieces
from urbankg.analytics.landuse.spots import fitting, training
from urbankg.errors import InputError, UrbanKGError
from urbankg.geometry import Plane
from urbankg.ingest.linking import links as linking
from urbankg.ingest.osm import places
from urbankg.kg.evidence import Evidence


def built(kg):
    with kg.transaction():
        kg.ingest_osm(helsinki_extract())
        kg.regions("blocks:4")
    with kg.reading() as graph:
        pois = graph.nodes("POI")
        plane = Plane.of(pois)
        return contents(kg), extractor.FeatureExtractor(Evidence(graph), plane).at(plane.xy(pois))


def finished_tasks(dask):
    return dask.client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_workers_give_equal_results_until_the_last_one_is_lost(kg, tmp_path, monkeypatch):
    expected, expected_features = built(kg)
    monkeypatch.setattr(linking, "PARTITION_REGIONS", 40)
    monkeypatch.setattr(extractor, "PARTITION_POINTS", 500)
    with dask_cluster(tmp_path, workers=2) as dask:
        kg.ingest_osm(helsinki_extract(), name="again")
        Command(tmp_path, "ingest", "osm", helsinki_extract(), "--scheduler", dask.address).finish()
        assert sum(finished_tasks(dask).values()) > 0
        assert_same(contents(kg), expected)

        submit, count, sent = cluster.Cluster.submit, itertools.count(), set()
        with monkeypatch.context() as patch:
            patch.setattr(training, "STEPS", 20)
            patch.setattr(extractor, "PARTITION_POINTS", 5000)
            patch.setattr(fitting, "_SPOTS_IN_MEMORY", 0)
            patch.setattr(cluster.Cluster, "submit", lambda *it: (sent.add(it[1]), submit(*it))[1])
            apart = KnowledgeGraph(tmp_path / "apart", scheduler=dask.address)
            apart.ingest_osm(helsinki_extract())
            apart.regions("blocks:4")
            apart.train()
            kg.train()
        assert sent >= {places.assemble, extractor._applied, pieces._cut_tile, faces._polygonise}
        for label in ("Prediction", "Patch"):
            assert_frame_equal(*(contents(each)[1][label] for each in (apart, kg)), abs_tol=1e-4)

        def submit_and_kill_midway(*arguments):
            future = submit(*arguments)
            if next(count) == 15:
                assert min(finished_tasks(dask).values()) > 0
                dask.workers[0].kill()
            return future

        monkeypatch.setattr(cluster.Cluster, "submit", submit_and_kill_midway)
        remote = KnowledgeGraph(tmp_path / "remote", scheduler=dask.address)
        found, features = built(remote)
        assert dask.workers[0].poll() == -9
        assert next(count) > 30
        assert_same(found, expected)
        np.testing.assert_allclose(features, expected_features, atol=1e-5)

        monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 1.5)
        with pytest.raises(UrbanKGError, match="no worker is left"), remote.transaction():
            dask.workers[1].kill()
            remote.regions("h3:10")
        with pytest.raises(InputError, match="has no workers"):
            remote.regions("h3:10")
    assert_same(contents(KnowledgeGraph(remote.db)), expected)


def test_a_scheduler_that_does_not_answer(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        kg = KnowledgeGraph(
            tmp_path / "graph", scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        )
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            kg.ingest_osm(helsinki_extract())
    assert not kg.db.exists()
