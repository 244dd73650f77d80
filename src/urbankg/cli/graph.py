"""Commands: asking the graph what it holds, and dropping layers."""

import json
from typing import Annotated

import typer

from urbankg.cli.app import Db, app, graph_at
from urbankg.cli.printing import print_summary


@app.command()
def info(
    style: Annotated[str, typer.Option("--format", help="text or json.")] = "text",
    db: Db = None,
) -> None:
    """Show the graph's counts, layers and extent."""
    if style not in ("text", "json"):
        raise typer.BadParameter("choose text or json", param_hint="--format")
    found = graph_at(db).info()
    if style == "json":
        print(json.dumps(found, ensure_ascii=False))
        return
    layers = {row["name"]: row["kind"] + " (active)" * row["active"] for row in found["layers"]}
    print_summary(found | {"layers": layers})


@app.command()
def drop(layer: Annotated[str, typer.Argument(help="A name from `info`.")], db: Db = None) -> None:
    """Remove a layer and all that was made from it."""
    print_summary({"dropped": ", ".join(graph_at(db).drop(layer))})
