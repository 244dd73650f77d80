"""The command line. Each command parses its options, calls the API and prints."""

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
from urbankg.errors import UrbanKGError

BAD_INPUT = 2


@app.callback()
def _show_progress(context: typer.Context) -> None:
    from urbankg.progress import show_progress

    context.with_resource(show_progress())


def main() -> None:
    try:
        app(prog_name="urbankg")
    except (UrbanKGError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
