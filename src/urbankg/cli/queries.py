"""Commands: users' own Cypher."""

import json
from typing import Annotated, Any

import typer

from urbankg.cli.app import Db, app, graph_at
from urbankg.cli.printing import Format, FormatOption, print_table


@app.command()
def query(
    cypher: Annotated[str, typer.Argument(help="One Cypher statement.")],
    param: Annotated[
        list[str] | None, typer.Option(help="k=v gives $k; v is read as JSON, or else as text.")
    ] = None,
    style: FormatOption = Format.TABLE,
    write: Annotated[bool, typer.Option("--write", help="Let it change the graph.")] = False,
    db: Db = None,
) -> None:
    """Answer a Cypher query."""
    params = dict(map(_parameter, param or []))
    print_table(graph_at(db).query(cypher, params, write=write), style)


def _parameter(pair: str) -> tuple[str, Any]:
    name, equals, text = pair.partition("=")
    if not equals:
        raise typer.BadParameter(f"{pair!r} is not like name=value", param_hint="--param")
    try:
        return name, json.loads(text)
    except ValueError:
        return name, text
