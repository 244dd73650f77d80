"""Commands that are killed, interrupted, or started beside another writer."""

import random
import shutil
import signal
import time
from collections import Counter

import pandas as pd
import pytest

from tests.kg.sample import contents
from tests.support import helsinki_extract
from tests.towns import market_town
from tests.warm import Command
from urbankg.errors import StoreError
from urbankg.kg.schema import NODES

KILLS_A_STORE = 50


@pytest.fixture
def commands(tmp_path):
    """A history in which each command builds on those before it."""
    town = market_town()
    town.write(tmp_path / "town.osm")
    town.node(5, 60, shop="books")
    town.write(tmp_path / "newer.osm")
    lon, lat = town.degrees([(x, x / 2) for x in range(-280, 300, 70)])
    shops = pd.DataFrame({"lon": lon, "lat": lat, "category": ["bakery", "bank", "school"] * 3})
    shops.to_csv(tmp_path / "shops.csv", index=False)
    squares = [(x, y, 300) for x in (-300, 0) for y in (-300, 0)]
    zones = town.polygons(squares, name=list("abcd"), **{"class": ["retail", "civic"] * 2})
    for name in ("zones", "wards"):
        zones.to_file(tmp_path / f"{name}.gpkg")
    return [
        ["ingest", "osm", "town.osm"],
        ["regions", "grid:60"],
        ["ingest", "pois", "shops.csv"],
        ["ingest", "landuse", "zones.gpkg"],
        ["ingest", "districts", "wards.gpkg"],
        ["embed", "tfidf"],
        ["train", "--model", "random-forest"],
        ["query", "--write", "MATCH (b:Building) SET b.levels = 2.0"],
        ["ingest", "osm", "newer.osm"],
        ["drop", "shops"],
    ]


def rows_on(server):
    """Two queries, where reading table by table would plan fifty after each commit."""
    nodes = server.run("MATCH (n) RETURN labels(n), properties(n)")
    edges = server.run("MATCH (s)-[r]->(t) RETURN type(r), s.id, t.id, properties(r)")
    rows = [
        [values.get(k) for k in NODES[name]]
        for names, values in nodes
        for name in names
        if name in NODES
    ]
    rows += [[*ends, sorted(values.items())] for *ends, values in edges]
    return sorted(map(repr, rows))


def state(kg, server):
    """All rows of the graph; or why there are none to read."""
    try:
        if server:
            with kg.reading():
                return rows_on(server)
        return {name: rows.rows() for name, rows in contents(kg)[1].items()}
    except StoreError as error:
        if "incomplete" in str(error):
            return "incomplete"
        assert "no graph" in str(error)
        return {}


def test_a_kill_at_any_moment_leaves_the_graph_of_a_commit(request, db, kg, commands, tmp_path):
    server = request.getfixturevalue("neo4j_server") if "://" in db else None
    states, seconds = [{}], []
    for arguments in commands:
        command, start = Command(tmp_path, *arguments, "--db", db), time.monotonic()
        command.finish()
        seconds.append(time.monotonic() - start)
        states.append(state(kg, server))
        assert states[-1] != states[-2]
    server.empty() if server else shutil.rmtree(db)

    chance, seen = random.Random(0), Counter()
    for arguments, before, after, span in zip(commands, states, states[1:], seconds, strict=False):
        allowed, kills = {"before": before, "after": after}, 0
        # A command that ends before its kill does not count, and shortens the next wait.
        while kills < KILLS_A_STORE // len(commands):
            command = Command(tmp_path, *arguments, "--db", db)
            command.process.join(wait := chance.uniform(0, span))
            command.send(signal.SIGKILL)
            command.finish(0, -signal.SIGKILL, *[2] * (arguments[0] == "drop"))
            if command.process.exitcode == -signal.SIGKILL:
                kills += 1
            else:
                span = wait
            found = state(kg, server)
            if server and found == "incomplete":
                seen[found] += 1
                continue
            names = [name for name, rows in allowed.items() if rows == found]
            assert found in allowed.values(), f"{arguments} left a graph that no commit made"
            seen[names[0]] += 1
            allowed = allowed if names == ["before"] else {"after": after}
        Command(tmp_path, *arguments, "--db", db).finish(0, *[2] * (arguments[0] == "drop"))
        assert state(kg, server) == after
        assert not list(tmp_path.glob("graph/draft*"))
    assert seen["before"]
    assert not list(tmp_path.glob("tmp/*"))
    print(dict(seen))


def litter(folder):
    return [*folder.glob("tmp/*"), *folder.rglob(".urbankg-*"), *folder.rglob("draft*")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("moment", ["tmp/.urbankg-*", "out/graph/draft*", "out/.urbankg-*"])
def test_a_stopped_run_leaves_nothing_that_lasts(tmp_path, moment, number):
    town = market_town().write(tmp_path / "town.osm")
    command = Command(
        tmp_path, "run", helsinki_extract() if "tmp" in moment else town, "--out", "out"
    )
    while not any(tmp_path.glob(moment)):
        assert command.process.is_alive(), command.finish()
        time.sleep(0.002)
    time.sleep(0.01)
    command.send(number)
    command.finish(-number if number == signal.SIGKILL else 128 + number)
    assert not (tmp_path / "out/regions.gpkg").exists()
    if number == signal.SIGKILL:
        assert litter(tmp_path)
        Command(tmp_path, "run", town, "--out", "out").finish()
    assert not litter(tmp_path)


def test_a_second_writer_is_told_to_wait(db, kg, tmp_path):
    source = market_town().write(tmp_path / "town.osm")
    with kg.transaction():
        kg.ingest_osm(source)
        assert "Another process is writing" in Command(tmp_path, "regions", "--db", db).finish(2)
    assert "regions: 9" in Command(tmp_path, "regions", "--db", db).finish()
