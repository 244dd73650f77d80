import random
import stat

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tile_logs import START, line, tile_at, view, write
from urbankg import KnowledgeGraph
from urbankg.errors import InputError
from urbankg.files import home
from urbankg.ingest.logs.history import History
from urbankg.ingest.logs.mixtures import leaves
from urbankg.ingest.logs.reading import REQUEST
from urbankg.ingest.logs.sessions import cut_sessions

HOUR, DAY = 3600, 86_400
STATION, PARK = (24.9414, 60.1710), (24.9480, 60.1675)


def stored(kg):
    with kg.reading() as graph:
        targets = graph.edges(("Session", "TARGETS", "Tile"), None)
        demand = graph.edges(("Domain", "REQUESTED", "Tile"), None)
        return graph.nodes("Session"), targets, demand


def requests_of(rows):
    return pl.DataFrame(rows, REQUEST, orient="row")


def test_the_papers_table_5(kg, tmp_path):
    rows = [
        "IP\tTime\tLayer\tCOL\tROW",
        "User1 IP\t9 October 2020:14:14:32\t17\t113288\t47020",
        "User2 IP\t9 October 2020:14:15:10\t14\t13566\t7045",
        "User2 IP\t9 October 2020:14:15:10\t14\t13567\t7045",
    ]
    summary = kg.ingest_logs(write(tmp_path / "table5.tsv", rows), domain="ocean")
    assert (summary["users"], summary["sessions"], summary["days"][0]) == (2, 2, "2020-10-09")
    with kg.reading() as graph:
        tiles = {
            name: spot for _, name, *spot in graph.nodes("Tile", ["name", "lon", "lat"]).rows()
        }
    assert tiles["14/13566/7045"] == pytest.approx([118.0920, 24.4171], abs=5e-5)
    assert tile_at(*tiles["17/113288/47020"], 17) == (113288, 47020)


def test_tianditus_geographic_grid(kg, tmp_path):
    path = "/vec_c/wmts?TILEMATRIXSET=c&TILEMATRIX=3&TILEROW=1&TILECOL=6&tk=1"
    kg.ingest_logs(write(tmp_path / "log", [line(path=path)]))
    with kg.reading() as graph:
        assert graph.nodes("Tile", ["west", "south", "east", "north"]).rows() == [
            ("logs/c3/6/1", 90, 0, 135, 45)
        ]
    assert stored(kg)[1]["lon", "lat"].row(0) == (112.5, 22.5)


_REQUESTS = st.lists(
    st.tuples(
        st.integers(0, 2),
        st.sampled_from("ab"),
        st.integers(0, 12).map(lambda step: 20 * DAY - 6000 + 900 * step),
        st.integers(0, 2).map(lambda row: (16 << 50) + row),
    ),
    min_size=1,
    max_size=30,
)


@given(_REQUESTS)
def test_sessions_are_those_of_a_plain_loop(rows):
    expected = []
    for visitor, domain, time, _ in sorted(set(rows)):
        if not expected or expected[-1][:2] != [visitor, domain] or time - expected[-1][3] > 1800:
            expected.append([visitor, domain, time, time, 0])
        expected[-1][3:] = time, expected[-1][4] + 1
    table = cut_sessions(requests_of(rows)).table
    assert (
        sorted(map(list, table["visitor", "domain", "started", "ended", "requests"].rows()))
        == expected
    )


@settings(max_examples=15)
@given(_REQUESTS, st.integers(0, 30), st.integers(0, 5))
def test_appending_in_any_order_is_like_loading_at_once(rows, cut, overlap):
    rows = [(visitor, "a", *rest) for visitor, _, *rest in rows]

    def loaded(*parts):
        history = History()
        for part in filter(None, parts):
            history.add_requests(requests_of(part), set(), gap=30, max_requests=100)
        return {name: pl.read_parquet(data).rows() for name, data in history.files.items()}

    assert loaded(rows[cut:], rows[: cut + overlap]) == loaded(rows)


def test_days_are_appended_and_dropped(db, tmp_path):
    kg, log = KnowledgeGraph(db), tmp_path / "access.log"
    midnight = 14 * HOUR
    first = view(*STATION, 16, 0) + view(*STATION, 17, midnight - 60)
    kg.ingest_logs(write(log, first))
    second = first[-5:] + view(*PARK, 17, midnight + 60) + view(*PARK, 17, 2 * DAY)
    summary = kg.ingest_logs(write(log, second))
    assert (summary["skipped"], summary["requests"]) == ({"seen before": 5}, 60)
    sessions = stored(kg)[0]
    assert sessions["requests"].to_list() == [15, 30, 15]
    assert sessions["started"][0] == START.replace(tzinfo=None)
    assert kg.ingest_logs(drop_before="2024-05-02")["requests"] == 30
    assert stored(kg)[0]["requests"].to_list() == [15, 15]
    assert kg.ingest_logs(keep_days=1)["days"] == ["2024-05-03", "2024-05-03"]
    assert kg.ingest_logs(drop_before="2030-01-01")["requests"] == 0


def test_period_gap_and_domain(kg, tmp_path):
    log = write(
        tmp_path / "log", [line(second=DAY * day + 600 * at) for day in range(4) for at in (0, 1)]
    )
    summary = kg.ingest_logs(log, since="2024-05-02", until="2024-05-03")
    assert (summary["sessions"], summary["skipped"]) == (2, {"outside the period": 4})
    assert kg.ingest_logs(gap=5)["sessions"] == 4
    summary = kg.ingest_logs(log, domain="River")
    assert (summary["sessions"], summary["requests"]) == (8, 8)
    assert set(stored(kg)[0]["domain"]) == {"River"}
    with pytest.raises(InputError, match="8 outside the period"):
        kg.ingest_logs(log, since="2025-01-01")


def test_scrapers_are_set_aside(kg, tmp_path):
    sweep = [
        line("198.51.100.1", 5 * at, f"/17/{74600 + at // 25}/{37930 + at % 25}.png")
        for at in range(600)
    ]
    chance = random.Random(0)
    restless = [
        line("198.51.100.2", at, f"/17/{at}/{chance.randrange(999)}.png") for at in range(1100)
    ]
    endless = [line("198.51.100.3", 1200 * at) for at in range(60)]
    summary = kg.ingest_logs(
        write(tmp_path / "log", sweep + restless + endless + view(*STATION, 16, 0))
    )
    assert summary["scrapers"] == {"sessions": 3, "requests": 1760}
    assert (summary["sessions"], summary["requests"], summary["tiles"]) == (1, 15, 15)


def test_targets_are_where_the_zoom_peaks_and_cover_regions(helsinki, tmp_path):
    steps = [(STATION, 12, 0), (STATION, 15, 2), (STATION, 18, 4), (STATION, 14, 34)]
    steps += [(PARK, 16, 36), (PARK, 17, 38), (PARK, 13, 48)]
    lines = [each for place, z, second in steps for each in view(*place, z, second)]
    random.Random(0).shuffle(lines)
    helsinki.ingest_logs(write(tmp_path / "log", lines))
    expected = [
        "logs/17/{}/{}".format(*tile_at(*PARK, 17)),
        "logs/18/{}/{}".format(*tile_at(*STATION, 18)),
    ]
    assert stored(helsinki)[1]["target", "weight"].rows() == list(
        zip(expected, [0.25, 0.75], strict=True)
    )
    covered = helsinki.query(
        "MATCH (:Session)-[:TARGETS]->(t:Tile)-[c:COVERS]->(:Region) "
        "RETURN t.id AS id, sum(c.area) AS covered, max(t.area) AS whole"
    )
    assert list(covered["covered"] / covered["whole"]) == pytest.approx([1, 1], abs=0.01)


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 2), min_size=1, unique=True), st.integers(0, 99))
def test_the_mixtures_find_separate_clusters(centres, seed):
    truth = np.repeat(np.arange(len(centres)), 3)
    noise = np.random.default_rng(seed).uniform(-0.1, 0.1, (len(truth), 2))
    points = 20 * np.array(centres)[truth] ** 2 + noise
    found = leaves(points, np.zeros(len(truth), int), np.ones(len(truth)))
    assert max(np.ptp(truth[found == leaf]) for leaf in set(found)) == 0
    assert len(set(found)) <= len(centres) + 1  # a boundary may rarely pass through a cluster


def test_counts_without_users(kg, tmp_path):
    lines = ["14/9327/4742 40", "0/0/0 900", "junk"]
    for name in ("tiles-2024-05-01.txt", "tiles-2024-05-02.txt", "copy-2024-05-02.txt"):
        summary = kg.ingest_logs(write(tmp_path / name, lines))
    assert summary["skipped"] == {"broken lines": 1, "seen before": 2}
    assert stored(kg)[2]["requests"].to_list() == [1800, 80]
    from_a_wrong_clock = write(tmp_path / "tiles-2099-01-01.txt", ["0/0/0 1"])
    assert kg.ingest_logs(from_a_wrong_clock, keep_days=1)["requests"] == 941


def test_openstreetmaps_top_tiles_load(kg, shared):
    path = shared / "data/tiles/osm_top_50k_tiles.tsv"
    table, summary = pd.read_csv(path, sep="\t"), kg.ingest_logs(path)
    assert (summary["tiles"], summary["requests"]) == (len(table), table["loads"].sum())


def test_a_proxy_as_the_only_client(kg, tmp_path):
    lines = [each for at in range(10) for each in view(*STATION, 16, 9 * at, ip="10.0.0.1")]
    log = write(tmp_path / "log", lines)
    with pytest.raises(InputError, match=r"proxy.*X-Forwarded-For") as refusal:
        kg.ingest_logs(log)
    assert "10.0.0.1" not in str(refusal.value)
    assert kg.ingest_logs(log, users=False, name="counts")["requests"] == 150
    assert kg.ingest_logs(log, one_user=True)["sessions"] == 1
    public = write(tmp_path / "log", [each.replace("10.0.0.1", "203.0.113.9") for each in lines])
    with pytest.raises(InputError, match="proxy"):
        kg.ingest_logs(public, name="other", max_requests=100)


def test_tiles_outside_the_area(helsinki, tmp_path):
    x, y = tile_at(*STATION, 16)
    for path, fix in {
        "/14/13566/7045.png": "118.1, latitude 24.4.*Ingest the map",
        f"/16/{x}/{2**16 - 1 - y}.png": "--scheme tms",
        f"/16/{y}/{x}.png": "--scheme wmts",
        f"/16/{x}/{int((90 - STATION[1]) / 360 * 2**16)}.png": "--grid geographic",
    }.items():
        with pytest.raises(InputError, match=f"outside the graph's area.*{fix}"):
            helsinki.ingest_logs(write(tmp_path / "log", [line(path=path)]))
    lines = [line(path="/14/13566/7045.png"), *view(*STATION, 18, 5)]
    assert helsinki.ingest_logs(write(tmp_path / "log", lines))["requests outside the area"] == 1


def test_the_key_lasts_is_private_and_cannot_be_mixed(kg, tmp_path, monkeypatch):
    log = write(tmp_path / "log", [line()])
    kg.ingest_logs(log)
    kg.ingest_logs(log, name="again")
    assert stat.S_IMODE((home("keys") / "visitors.key").stat().st_mode) == 0o600
    monkeypatch.setenv("URBANKG_LOG_KEY", "another secret")
    with pytest.raises(InputError, match="another key"):
        kg.ingest_logs(log)
    kg.ingest_logs(log, name="other")
    again, first, other = stored(kg)[0]["visitor"]
    assert again == first != other
