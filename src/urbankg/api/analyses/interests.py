"""Tile logs, tile images and what their users look for."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import polars as pl

from urbankg.api.handle import GraphHandle
from urbankg.errors import InputError
from urbankg.files import PathLike, check_folder, check_output, existing, replacing, source_name
from urbankg.kg.evidence import Evidence
from urbankg.kg.graph import Graph
from urbankg.kg.layers import MAP_SOURCES, Kind, Layer
from urbankg.progress import track

if TYPE_CHECKING:
    import pandas as pd


def ingest_logs(
    kg: GraphHandle,
    *sources: PathLike | pd.DataFrame,
    name: str | None = None,
    domain: str | None = None,
    log_format: str | None = None,
    time_format: str | None = None,
    scheme: str | None = None,
    grid: str | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    gap: float | None = None,
    max_requests: int | None = None,
    drop_before: str | date | None = None,
    keep_days: int | None = None,
    users: bool = True,
    one_user: bool = False,
) -> dict[str, Any]:
    """Append access logs, tables of requests or per-tile counts to a layer (default `logs`).

    `since` and `until` filter what is read. `drop_before` and `keep_days` drop stored days,
    and need no source. `gap` is in minutes. With `users=False` only counts are kept.
    """
    from urbankg.ingest.logs import people, times
    from urbankg.ingest.logs.layer import Appending, put_logs
    from urbankg.ingest.logs.reading import Reading, log_files, read_log
    from urbankg.ingest.tiles.keys import Grid, Scheme, choice

    first = times.moment(drop_before, "--drop-before")
    appending = Appending(gap, max_requests, first and first // times.DAY, keep_days, one_user)
    if not sources and appending == Appending(one_user=one_user):
        raise InputError("Give at least one log, or --drop-before or --keep-days.")
    reading = Reading(
        people.visitor_key(),
        log_format,
        time_format,
        choice(Scheme, scheme),
        choice(Grid, grid),
        domain,
        times.moment(since, "--since"),
        times.moment(until, "--until", end=True),
        users,
    )
    with kg.transaction() as graph:
        name = name or graph.free_name("logs", Kind.LOGS)
        if not sources:
            graph.layer(name, Kind.LOGS, what="log layer")
        files = track(list(log_files(sources)), "Reading logs")
        logs = [read_log(source, reading) for source in files]
        return put_logs(graph, logs, name, reading.key, appending)


def ingest_tiles(
    kg: GraphHandle,
    *sources: PathLike,
    name: str | None = None,
    template: PathLike | pd.DataFrame | None = None,
    tolerance: int = 2,
    scheme: str | None = None,
    grid: str | None = None,
) -> dict[str, Any]:
    """Store the land-cover shares of raster tiles: folders, zips, MBTiles or PMTiles.

    `template` is `osm-carto`, `tianditu` or a table of colours; by default the better of the
    two. Without sources, the logs' target tiles get shares from the graph's polygons and roads.
    """
    from urbankg.ingest.tiles.keys import Grid, Scheme, choice
    from urbankg.ingest.tiles.layer import put_images
    from urbankg.ingest.tiles.shares import count_colours
    from urbankg.ingest.tiles.templates import BUILT_IN, Template

    with kg.transaction() as graph:
        if not sources:
            return _put_vector_cover(graph, name or graph.free_name("ground", Kind.TILES))
        found = count_colours(
            [existing(source) for source in sources],
            [
                Template.read(each, tolerance)
                for each in (BUILT_IN if template is None else [template])
            ],
            scheme=choice(Scheme, scheme),
            grid=choice(Grid, grid),
        )
        own_name = source_name(existing(sources[0]).resolve())
        name = name or graph.free_name(own_name, Kind.TILES)
        return put_images(graph, found, name, str(sources[0]))


def interests(
    kg: GraphHandle, *, out: PathLike | None = None, name: str | None = None, **settings: Any
) -> pd.DataFrame:
    """Find and store what each domain's users look for; return it by domain and rank.

    `out` is a folder for interests.json, the tables and the pictures. The settings are `level`
    (2), `neighbours` (30), `radius` (1000 m), `topics` (10), `space` (`word2vec` or
    `cooccurrence`), `dimensions` (100), `check` (whether to run the forests) and `seed`.
    """
    from urbankg.analytics.interests.analysis import Settings, analyse_logs, put_analysis
    from urbankg.report.files.interests import write_interests
    from urbankg.report.maps.context import Context

    chosen = Settings(**settings)
    if out is not None:
        check_folder(out, "interests", ["interests.json"])
    with kg.transaction() as graph:
        name = name or graph.free_name("interests", Kind.INTERESTS)
        analysis = analyse_logs(graph, name, chosen)
        put_analysis(graph, name, analysis)
        if out is not None:
            write_interests(analysis, Context.of(graph), out)
    listed = analysis.lifts.drop_nulls("rank").drop("label")
    return listed.to_pandas().set_index(["domain", "rank"])


def simulate_logs(
    kg: GraphHandle,
    out: PathLike,
    *,
    interests: Mapping[str, Sequence[str]] | None = None,
    sessions: int = 1200,
    days: int = 7,
    noise: float = 1 / 3,
    truth: PathLike | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Write a simulated access log over the graph's map, and return its true targets.

    `interests` gives each domain's types, as in `{"kids.example": ["amenity=school"]}`. By
    default there are four domains: one follows a river, and two share a type. The file
    `truth` gets the targets.
    """
    from urbankg.report.files.tables import check_format, write_table
    from urbankg.simulation.logs import Simulation
    from urbankg.simulation.places import Destinations

    check_output(out)
    if truth:
        check_format(truth)
    with kg.reading() as graph:
        places = Destinations.of(Evidence(graph, hide_labels=False), interests, seed)
    with replacing(out) as scratch:
        targets = Simulation(places, sessions, days, noise, seed).write(scratch).to_pandas()
    if truth:
        write_table(targets, truth)
    return targets


def _put_vector_cover(graph: Graph, name: str) -> dict[str, Any]:
    from urbankg.analytics.interests.vector_cover import COVERS, vector_cover
    from urbankg.analytics.interests.visits import log_layers, read_demand, read_visits
    from urbankg.ingest.tiles.layer import put_tiles

    visited = read_visits(graph, read_demand(graph)).select(id="tile")
    if not (maps := [layer.name for layer in graph.of_kind(*MAP_SOURCES)]):
        raise InputError("Give raster tiles, or first load polygons with `urbankg ingest osm`.")
    tiles = graph.nodes("Tile").join(visited, on="id", how="semi", maintain_order="left")
    own_id = pl.lit(f"{name}/") + pl.col("id").str.extract(r"([^/]+/\d+/\d+)$")
    tiles = tiles.with_columns(id=own_id).unique("id", maintain_order=True)
    shares = vector_cover(Evidence(graph, hide_labels=False), tiles)
    layer = Layer(name, Kind.TILES, (*maps, *log_layers(graph)))
    return put_tiles(graph, layer, tiles, COVERS, shares)
