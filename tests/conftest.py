import gc
import shutil

import pytest
from hypothesis import settings

from tests.support import SHARED, built_once, helsinki_extract
from urbankg import KnowledgeGraph

pytest_plugins = ["tests.aldertal", "tests.neo4j_server"]

gc.set_threshold(100_000)  # with torch loaded, each full collection is slow

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The first worker gets the first tests, so that it alone has to start and warm up Neo4j."""
    items.sort(key=lambda item: not _uses_neo4j(item))


def _uses_neo4j(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("db") == "neo4j" or "neo4j_server" in item.fixturenames


@pytest.fixture(autouse=True)
def _own_surroundings(monkeypatch, tmp_path_factory):
    """No test reaches the user's graph, cache or settings."""
    monkeypatch.delenv("URBANKG_DB", raising=False)
    monkeypatch.setenv("URBANKG_HOME", str(tmp_path_factory.getbasetemp() / "home"))


@pytest.fixture(scope="session")
def shared():
    """The folder of real sample data, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("the sample data is absent")
    return SHARED


@pytest.fixture(params=["embedded", "neo4j"])
def db(request, tmp_path):
    """The address of an empty graph, once on each store."""
    if request.param == "embedded":
        return str(tmp_path / "graph")
    return request.getfixturevalue("empty_neo4j")


@pytest.fixture
def kg(request, tmp_path):
    """An empty graph: embedded, or once on each store if the test also uses `db`."""
    on_both = "db" in request.fixturenames
    return KnowledgeGraph(request.getfixturevalue("db") if on_both else tmp_path / "graph")


@pytest.fixture(scope="session")
def _helsinki_folder(tmp_path_factory):
    def build(folder):
        graph = KnowledgeGraph(folder / "graph")
        with graph.transaction():
            graph.ingest_osm(helsinki_extract())
            graph.regions("h3:10")

    return built_once(tmp_path_factory, "helsinki", build) / "graph"


@pytest.fixture
def copy_of(request, tmp_path, tmp_path_factory):
    """Copies the graph of a folder from `built_once`; to each store if the test uses `db`."""

    def copy(source, name="graph"):
        db = request.getfixturevalue("db") if "db" in request.fixturenames else tmp_path / name
        if "://" not in str(db):
            return KnowledgeGraph(shutil.copytree(source, db))
        export = f"{source.parent.name}-export"
        graph = KnowledgeGraph(db)
        graph.import_graph(built_once(tmp_path_factory, export, KnowledgeGraph(source).export))
        return graph

    return copy


@pytest.fixture
def helsinki(copy_of, _helsinki_folder):
    """A graph of central Helsinki with H3 regions, free to change; on each store with `db`."""
    return copy_of(_helsinki_folder, "helsinki")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's output folder. Copy it before changing anything."""
    return built_once(
        tmp_path_factory, "demo", lambda it: KnowledgeGraph(it / "graph").demo(out=it)
    )
