"""The command line. Each command parses its options, calls the API and prints."""

import gc
import signal
import sys

import typer

from urbankg.cli import (  # noqa: F401 (importing a module registers its commands)
    embeddings,
    exchange,
    explore,
    graph,
    interests,
    landcover,
    landuse,
    osm,
    parcels,
    queries,
    run,
    sources,
)
from urbankg.cli.app import app
from urbankg.cli.scheduler import offer_scheduler
from urbankg.errors import UrbanKGError
from urbankg.files import FULL_DISK

BAD_INPUT = 2
_OBJECTS_BETWEEN_COLLECTIONS = 500_000

offer_scheduler()


@app.callback()
def _show_progress(context: typer.Context) -> None:
    from urbankg.progress import show_progress

    context.with_resource(show_progress())


def main() -> None:
    # By default this signal ends Python at once, and would leave scratch files behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # The collector tracks every shape; at its usual pace it takes a tenth of a run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        app(prog_name="urbankg")
    except MemoryError:
        _fail("There is not enough memory. Choose a smaller area, or larger regions.")
    except (UrbanKGError, OSError) as error:
        is_full = getattr(error, "errno", None) in FULL_DISK
        _fail(f"{error}. Make room there, or set TMPDIR to another disk." if is_full else error)


def _fail(message: object) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(BAD_INPUT)
