import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.feeds import FILES, write_feed
from tests.support import urbankg
from tests.towns import market_town
from urbankg import InputError, KnowledgeGraph
from urbankg.analytics.features import FeatureExtractor
from urbankg.embeddings.triples import read_triples
from urbankg.geometry import Plane
from urbankg.ingest.transit.calendar import Calendar
from urbankg.ingest.transit.departures import departures_by_trip
from urbankg.ingest.transit.feed import WEEKDAYS, open_feed
from urbankg.kg.evidence import Evidence

# The shuttle runs 84 times. From 7:00 to 19:00 each of its stops sees 72 of those, and the Mill
# also the bus whose time, 7:05, lies between its neighbours'.
STOPS = [["Central", 86, 6.0], ["Mill", 85, round(73 / 12, 2)]]
STOPS_QUERY = "MATCH (s:Stop) RETURN s.name AS name, s.departures, s.per_hour ORDER BY name"


def stops_of(kg, feed, **options):
    with pytest.raises(ZeroDivisionError), kg.transaction() as graph:  # nothing need be stored
        kg.ingest_transit(feed, **options)
        rows = graph.nodes("Stop", ["name", "departures", "per_hour"]).sort("name").drop("id")
        raise ZeroDivisionError
    return [list(row) for row in rows.rows()]


def test_a_weekday_is_counted_on_both_stores(kg, db, tmp_path):
    with kg.transaction():
        kg.ingest_osm(market_town().write(tmp_path / "town.osm"))
        summary = kg.ingest_transit(write_feed(tmp_path / "buses.zip"))
        kg.regions("blocks:4")
    assert summary["day"] == "2024-01-03, a Wednesday"  # the Tuesday before is a holiday
    assert summary["skipped"] == {"stops beyond the map": 1, "stops without a departure": 1}
    assert kg.query(STOPS_QUERY).values.tolist() == STOPS
    calls = kg.query(
        "MATCH (r:Route)-[a:STOPS_AT]->(s:Stop)-[:IN_REGION]->(:Region) "
        "RETURN r.mode AS mode, s.name AS name, a.departures ORDER BY mode, name"
    )
    assert calls.values.tolist() == [
        ["bus", "Central", 2],
        ["bus", "Mill", 1],
        ["tram", "Central", 84],
        ["tram", "Mill", 84],
    ]
    with kg.reading() as graph:
        evidence = Evidence(graph)
        extractor = FeatureExtractor(evidence, Plane(6.1, 50.8), groups=["transit"])
        triples = read_triples(evidence, "blocks:4", kinds="transit").relations
    assert extractor.points.totals == pytest.approx([2, 2, 1.71, 2])
    assert triples["tail"].value_counts(sort=True)["count"].to_list() == [2, 2]
    kg.export(tmp_path / "export")
    copy = KnowledgeGraph(tmp_path / "copy")
    copy.import_graph(tmp_path / "export")
    assert copy.query(STOPS_QUERY).values.tolist() == STOPS


def test_the_command_takes_another_day(tmp_path):
    feed = write_feed(tmp_path / "buses.zip")
    done = urbankg("ingest", "transit", feed, "--date", "2024-01-02", "--db", tmp_path / "graph")
    assert "departures: 1\n" in done.stdout


def test_a_feed_that_went_through_a_spreadsheet_gives_the_same(kg, tmp_path):
    (folder := tmp_path / "feed" / "inner").mkdir(parents=True)
    for name, text in FILES.items():
        header, rows = text.replace(",", ";").replace("20240331", "2024-03-31").split("\n", 1)
        saved = f"{header.upper()}\n{rows}\n\n".replace("\n", "\r\n")
        (folder / f"{name}.txt").write_bytes(saved.encode("utf-8-sig"))
    assert stops_of(kg, folder.parent) == STOPS


def test_exceptions_alone_make_a_calendar(kg, tmp_path):
    dates = "service_id,date,exception_type\nweek,20240105,1\nsunday,20240107,1"
    assert (
        stops_of(kg, write_feed(tmp_path / "a.zip", calendar=None, calendar_dates=dates)) == STOPS
    )


@given(start=st.integers(0, 100_000), span=st.integers(0, 90_000), headway=st.integers(60, 9000))
def test_frequencies_count_what_listing_every_run_counts(tmp_path_factory, start, span, headway):
    times = [f"{t // 3600}:{t // 60 % 60:02}:{t % 60:02}" for t in (start, start + span)]
    rows = f"trip_id,start_time,end_time,headway_secs\nshuttle,{times[0]},{times[1]},{headway}"
    with open_feed(write_feed(tmp_path_factory.mktemp("feed") / "a.zip", frequencies=rows)) as feed:
        calls = departures_by_trip(feed, feed.table("stops")["stop_id"])
    runs = [time + 300 for time in range(start, start + span, headway)]
    expected = len(runs), sum(7 <= time / 3600 % 24 < 19 for time in runs)
    assert calls.filter(trip_id="shuttle", stop_id="mill").row(0)[2:] == expected


def test_an_endless_minor_service_does_not_choose_the_day(kg, tmp_path):
    calendar = f"service_id,{','.join(WEEKDAYS)},start_date,end_date\n"
    calendar += "week,1,1,1,1,1,0,0,20240101,20240331\nsunday,1,1,1,1,1,1,1,20000101,20991231"
    with open_feed(write_feed(tmp_path / "a.zip", calendar=calendar)) as feed:
        sizes = feed.table("calendar").select("service_id", size=1)
        assert Calendar.read(feed).ordinary_weekday(sizes) == datetime.date(2024, 1, 3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trips": None, "stops": None}, "lacks stops.txt, trips.txt"),
        ({"calendar": None, "calendar_dates": None}, "lacks calendar.txt or calendar_dates.txt"),
        (
            {
                "calendar": FILES["calendar"].replace(",1,", ",0,").replace(",1,", ",0,"),
                "calendar_dates": None,
            },
            "no weekday with service",
        ),
        ({"calendar": FILES["calendar"].replace("20240331", "3/4/24")}, "'3/4/24'.* is no date"),
        ({"stop_times": FILES["stop_times"].replace("25:10:00", "late")}, "'late' is no time"),
        ({"trips": FILES["trips"].replace("service_id", "service")}, "lacks the column service_id"),
        ({"frequencies": FILES["frequencies"].replace("600", "0")}, "headway of 0"),
        ({"stops": FILES["stops"].replace(",6.", ",16.")}, "does not overlap the graph"),
    ],
)
def test_bad_feeds_change_nothing(kg, tmp_path, changes, message):
    with pytest.raises(InputError, match=message), kg.transaction():
        kg.ingest_pois(pd.DataFrame({"name": ["a"], "lon": [6.1], "lat": [50.8]}))
        kg.ingest_transit(write_feed(tmp_path / "a.zip", **changes))
    assert not list(tmp_path.glob("graph/*.lbug"))
