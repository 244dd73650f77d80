"""The command line. Each command parses its options, calls the API and prints."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from typer import Context, Exit, Option, Typer
from typer.core import TyperGroup

from urbankg.address_space import reserve_little
from urbankg.cli import evidence, exchange, explore, graph, osm, queries, run, sources
from urbankg.cli.analyses import (
    embeddings,
    estimate,
    interests,
    landcover,
    landuse,
    parcels,
    similarity,
)
from urbankg.errors import UrbanKGError
from urbankg.files import FULL_DISK
from urbankg.progress import show_progress

BAD_INPUT = 2
_TAKE_NEGATIVE_NUMBERS = ("similar",)  # as arguments, which look like options
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def _group(help: str, commands: Mapping[str, Callable[..., None]], **settings: Any) -> Typer:
    group = Typer(help=help, no_args_is_help=True, cls=_WholeSentences, **settings)
    for name, command in commands.items():
        if isinstance(command, Typer):
            group.add_typer(command, name=name)
        else:
            parsing = {"ignore_unknown_options": name in _TAKE_NEGATIVE_NUMBERS}
            group.command(name, context_settings=parsing)(command)
    return group


class _WholeSentences(TyperGroup):
    """Lists its commands under their headings, and does not cut their descriptions short."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections = {"Commands": self.commands} if ctx.parent else COMMANDS
        for heading, names in sections.items():
            texts = {name: self.commands[name].help or "" for name in names}
            with formatter.section(heading):
                formatter.write_dl([(name, text.split("\n\n")[0]) for name, text in texts.items()])


INGEST: dict[str, Callable[..., None]] = {
    "osm": osm.osm,
    "pois": sources.pois,
    "buildings": evidence.buildings,
    "transit": evidence.transit,
    "raster": evidence.raster,
    "landuse": sources.landuse,
    "corrections": sources.corrections,
    "districts": sources.districts,
    "logs": interests.logs,
    "tiles": interests.tiles,
}
CATEGORIES: dict[str, Callable[..., None]] = {
    "export": sources.export_categories,
    "load": sources.load_categories,
}
# In the order of use, as `--help` lists them.
COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "Start here": {
        "demo": run.demo,
        "run": run.run,
        "report": run.report,
        "explore": explore.explore,
    },
    "Build the graph step by step": {
        "ingest": _group("Load a source into the graph.", INGEST),
        "categories": _group("Correct the tags that providers' categories mean.", CATEGORIES),
        "regions": osm.regions,
    },
    "Map land use": {
        "train": landuse.train,
        "evaluate": landuse.evaluate,
        "predict": landuse.predict,
        "explain": landuse.explain,
        "survey": landuse.survey,
        "classify": parcels.classify,
        "worklist": parcels.worklist,
    },
    "Analyse the city": {
        "similar": similarity.similar,
        "estimate": estimate.estimate,
        "embed": embeddings.embed,
        "topics": landcover.topics,
        "landcover": landcover.landcover,
        "interests": interests.interests,
        "simulate": interests.simulate,
    },
    "Query and manage the graph": {
        "query": queries.query,
        "info": graph.info,
        "drop": graph.drop,
        "export": exchange.export,
        "import": exchange.import_graph,
    },
}

app = _group(
    "Turn open map data into an urban knowledge graph and a land-use map.",
    {name: command for section in COMMANDS.values() for name, command in section.items()},
    add_completion=False,
    rich_markup_mode=None,  # rich's help would take twice as long to show
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"urbankg {version('urbankg')}")
        raise Exit


@app.callback()
def _start(
    context: Context,
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    context.with_resource(show_progress())


def main() -> None:
    reserve_little()
    _print_any_script()
    # By default this signal ends Python at once, and would leave scratch files behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # The collector tracks every shape; at its usual pace it takes a tenth of a run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or it would spend half a second on what is about to go anyway
    try:
        app(prog_name="urbankg")
    except MemoryError:
        _fail("There is not enough memory. Choose a smaller area, or larger regions.")
    except (UrbanKGError, OSError) as error:
        is_full = getattr(error, "errno", None) in FULL_DISK
        _fail(f"{error}. Make room there, or set TMPDIR to another disk." if is_full else error)


def _print_any_script() -> None:
    """Files and pipes get UTF-8. A terminal gets escapes for the letters that it cannot show."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def _fail(message: object) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(BAD_INPUT)
