"""Commands: tile logs, tile images and what their users look for."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from urbankg.cli import shared
from urbankg.cli.printing import Format, FormatOption, print_rounded, print_summary
from urbankg.cli.shared import forwarded, graph_at
from urbankg.errors import InputError

SchemeOption = Annotated[
    str | None,
    Option(help="xyz, tms (rows from the south) or wmts (row first), if the path hides it."),
]
GridOption = Annotated[
    str | None, Option(help="mercator, crs84 (EPSG:4326), or geographic (Tianditu's _c sets).")
]


def logs(
    context: Context,
    sources: Annotated[
        list[Path] | None,
        Argument(help="Access logs, tables of requests or of counts, or folders of them."),
    ] = None,
    name: Annotated[str | None, Option(help="The layer to append to. [default: logs]")] = None,
    domain: Annotated[str | None, Option(help="The domain of all these requests.")] = None,
    log_format: Annotated[
        str | None, Option(help="combined, json, or an nginx or Apache format string.")
    ] = None,
    time_format: Annotated[str | None, Option(help="Such as '%d/%m/%Y %H:%M:%S'.")] = None,
    scheme: SchemeOption = None,
    grid: GridOption = None,
    since: Annotated[str | None, Option(help="Read from this date or time (UTC).")] = None,
    until: Annotated[str | None, Option(help="Read up to and including this one.")] = None,
    gap: Annotated[
        float | None, Option(help="Minutes of pause that end a session. [default: 30]")
    ] = None,
    max_requests: Annotated[
        int | None, Option(help="A larger session is a scraper's. [default: 10000]")
    ] = None,
    drop_before: Annotated[
        str | None, Option(help="Drop the stored days before this date.")
    ] = None,
    keep_days: Annotated[int | None, Option(help="Keep only the latest days.")] = None,
    users: Annotated[bool, Option(help="Without users, only counts are kept.")] = True,
    one_user: Annotated[
        bool, Option("--one-user", help="The only client is a person, not a proxy.")
    ] = False,
    db: shared.Db = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Append tile requests, cut them into sessions and find their browsing targets."""
    kg = graph_at(db, scheduler)
    print_summary(kg.ingest_logs(*sources or (), **forwarded(context, "sources")))


def tiles(
    context: Context,
    sources: Annotated[
        list[Path] | None,
        Argument(help="Folders, zips, MBTiles or PMTiles. With none, the graph's polygons."),
    ] = None,
    name: shared.Name = None,
    template: Annotated[
        str | None,
        Option(help="osm-carto, tianditu or a table of colours. [default: the best match]"),
    ] = None,
    tolerance: Annotated[int, Option(help="How far R, G and B may each be off.")] = 2,
    scheme: SchemeOption = None,
    grid: GridOption = None,
    db: shared.Db = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Turn the colours of raster tiles into land-cover shares."""
    kg = graph_at(db, scheduler)
    print_summary(kg.ingest_tiles(*sources or (), **forwarded(context, "sources")))


def interests(
    context: Context,
    out: Annotated[
        Path | None, Option(help="A folder for interests.json, tables and pictures.")
    ] = None,
    name: shared.Name = None,
    level: Annotated[int, Option(help="Category level: 1 key, 2 tag, 3 finest.")] = 2,
    neighbours: Annotated[int, Option(help="POIs and features counted around a target.")] = 30,
    radius: Annotated[float, Option(help="How far to look, in metres.")] = 1000,
    topics: Annotated[int, Option(help="Topics for each domain.")] = 10,
    space: Annotated[str, Option(help="word2vec or cooccurrence.")] = "word2vec",
    dimensions: Annotated[int, Option(help="Of the semantic space.")] = 100,
    check: Annotated[bool, Option(help="Tell the domains apart by random forests.")] = True,
    seed: shared.Seed = 0,
    style: FormatOption = Format.TABLE,
    db: shared.Db = None,
) -> None:
    """Find what the users of each map domain look for."""
    print_rounded(graph_at(db).interests(**forwarded(context)), style)


def simulate(
    context: Context,
    out: Annotated[Path, Option(help="The access log to write; .gz packs it.")],
    interest: Annotated[
        list[str] | None,
        Option(help="DOMAIN:TYPE,TYPE, once for each domain. [default: four domains]"),
    ] = None,
    sessions: Annotated[int, Option(help="About 400 lines each.")] = 1200,
    days: Annotated[int, Option(help="From 1 May 2024.")] = 7,
    noise: Annotated[float, Option(help="The share of aimless targets.")] = 0.333,
    truth: Annotated[Path | None, Option(help="Also write the true targets.")] = None,
    seed: shared.Seed = 0,
    db: shared.Db = None,
) -> None:
    """Write a simulated tile log over the graph's map, with planted interests."""
    planted = {}
    for text in interest or ():
        domain, _, words = text.partition(":")
        if not (domain and words):
            raise InputError(f"Write --interest like kids.example:amenity=school, not {text!r}.")
        planted[domain] = [word.strip() for word in words.split(",")]
    targets = graph_at(db).simulate_logs(interests=planted, **forwarded(context, "interest"))
    words = targets.dropna().groupby("domain")["interest"].unique().map(sorted).map(", ".join)
    print_summary({"simulated targets": len(targets), "planted interests": words.to_dict()})
