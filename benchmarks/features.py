"""Every feature, through the command line and through Python, on both stores, at several sizes.

    python benchmarks/features.py CITY.osm.pbf TEN_TIMES_CITY.osm.pbf [--stores ...] [--ways ...]

Each column starts from an empty graph and takes the steps in order. A command's time includes
starting Python; the API's is that of the call in a running process. The inputs beside the extract
are simulated from it.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path

import pandas as pd
from measure import URBANKG, measure
from neo4j_load import throw_away_server
from simulated_sources import write_feed, write_footprints, write_tiles

from urbankg import KnowledgeGraph

BUSIEST = (
    "MATCH (:POI)-[:IN_REGION]->(r:Region) WHERE r.layer = 'blocks:3' "
    "RETURN r.key AS id, count(*) AS pois ORDER BY pois DESC, id LIMIT 1"
)
POIS_BY_REGION = (
    "MATCH (:POI)-[:IN_REGION]->(r:Region) WHERE r.layer = 'blocks:3' "
    "RETURN r.key AS id, count(*) AS people"
)
SHIFTED_POIS = (
    "MATCH (p:POI)-[h:HAS_TAG]->(t:Tag) WHERE h.rank = 0 "
    "RETURN p.name AS name, p.lon + 0.0001 AS lon, p.lat AS lat, t.value AS category"
)
TILES = "MATCH (t:Tile) RETURN t.z AS z, t.x AS x, t.y AS y"
BUILDINGS = "MATCH (b:Building) RETURN b.geometry AS geometry"
INTERESTS = {"a.example": ["amenity=restaurant"], "b.example": ["amenity=parking"]}

Step = tuple[str, list, Callable[[], object]]


def steps(kg: KnowledgeGraph, extract: Path) -> Iterator[Step]:
    """What stands between the yields prepares an input, and is not timed."""

    def step(line: str, call: Callable[[], object], *more: object) -> Step:
        return line, [*line.split(), *more], call

    yield step("ingest osm", lambda: kg.ingest_osm(extract), extract)
    yield step("regions", kg.regions)
    pois = kg.query(SHIFTED_POIS, max_rows=10**7)
    pois.to_csv("pois.csv", index=False)
    yield step("ingest pois", lambda: kg.ingest_pois("pois.csv"), "pois.csv")
    yield step("embed cooccurrence", lambda: kg.embed("cooccurrence"))
    yield step("embed kr-ear", lambda: kg.embed("kr-ear"))
    yield step("train", kg.train)
    yield step("predict", kg.predict, "--out", "mix.parquet")
    region = kg.query(BUSIEST)["id"][0]
    yield step("explain", lambda: kg.explain(region), region)
    yield step("similar", lambda: kg.similar(region), region)
    yield step("query", lambda: kg.query(BUSIEST), BUSIEST)
    yield step("classify", lambda: kg.classify(out="parcels.parquet"), "--out", "parcels.parquet")
    yield step("topics", kg.topics)
    cover = {"eps": 50, "out": "cover.parquet"}
    yield step("landcover", lambda: kg.landcover(**cover), "--eps", "50", "--out", cover["out"])
    kg.simulate_logs("access.log", interests=INTERESTS, sessions=len(pois) // 20)
    yield step("ingest logs", lambda: kg.ingest_logs("access.log"), "access.log")
    write_tiles(kg.query(TILES, max_rows=10**7), Path("tiles"))
    yield step("ingest tiles", lambda: kg.ingest_tiles("tiles"), "tiles")
    yield step("interests", lambda: kg.interests(out="found"), "--out", "found")
    yield step("worklist", kg.worklist)
    compared = {"experiments": "splits", "repeats": 1, "out": "compared"}
    options = [word for key, value in compared.items() for word in (f"--{key}", str(value))]
    yield step("evaluate --compare", lambda: kg.compare(**compared), *options)
    yield step("survey", kg.survey, "--out", "survey.csv")
    fixes = pois.head(20).assign(**{"class": "retail"})[["lon", "lat", "class"]]
    fixes.to_csv("fixes.csv", index=False)
    yield step("ingest corrections", lambda: kg.ingest_corrections("fixes.csv"), "fixes.csv")
    yield step("report", lambda: kg.report(out="report"), "--out", "report")
    kg.query(POIS_BY_REGION, max_rows=10**7).to_csv("counts.csv", index=False)
    yield step("estimate", lambda: kg.estimate("counts.csv"), "counts.csv", "--out", "counts.gpkg")
    yield step("export", lambda: kg.export("export"), "export")
    yield step("train --out", lambda: kg.train(out="own.model"), "own.model")
    applied = {"from_model": "own.model", "force": True}
    yield step("predict --from-model", lambda: kg.predict(**applied), "own.model", "--force")
    write_footprints(kg.query(BUILDINGS, max_rows=10**7), Path("buildings.parquet"))
    write_feed(pois[::10], Path("feed"))
    for kind, path in {
        "buildings": "buildings.parquet",
        "transit": "feed",
        "raster": "report/confidence.tif",
        "landuse": "report/landuse.gpkg",
    }.items():
        yield step(f"ingest {kind}", partial(getattr(kg, f"ingest_{kind}"), path), path)


@contextmanager
def empty_graph(store: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["URBANKG_HOME"] = str(Path(scratch, "home"))
        if store == "embedded":
            yield "graph"
        else:
            with throw_away_server(Path(scratch, "neo4j")) as (address, _):
                yield address


def column(extract: Path, store: str, way: str) -> dict[str, float]:
    seconds = {}
    with empty_graph(store) as db:
        for name, words, call in steps(KnowledgeGraph(db), extract):
            start = time.perf_counter()
            if way == "cli":
                measure(*URBANKG, *words, "--db", db)
            else:
                call()
            seconds[name] = time.perf_counter() - start
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extracts", type=Path, nargs="+")
    for option, choices in (("--stores", ["embedded", "neo4j"]), ("--ways", ["cli", "python"])):
        parser.add_argument(option, nargs="+", choices=choices, default=choices)
    given = parser.parse_args()
    for extract in given.extracts:
        table = {
            f"{store}, {way}": column(extract.resolve(), store, way)
            for store in given.stores
            for way in given.ways
        }
        print(
            f"Seconds on {extract.name}\n{pd.DataFrame(table).round(1).to_string()}\n", flush=True
        )


if __name__ == "__main__":
    main()
