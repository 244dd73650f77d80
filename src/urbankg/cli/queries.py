"""Commands: users' own Cypher."""

from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from urbankg.cli import shared
from urbankg.cli.printing import Format, FormatOption, print_table
from urbankg.cli.shared import graph_at
from urbankg.kg.cypher.text import parameter_value


def query(
    cypher: Annotated[str, Argument(help="One Cypher statement.")],
    param: Annotated[
        list[str] | None, Option(help="k=v gives $k; v is read as JSON, or else as text.")
    ] = None,
    style: FormatOption = Format.TABLE,
    write: Annotated[bool, Option("--write", help="Let it change the graph.")] = False,
    timeout: Annotated[
        float, Option(min=0, max=1e6, help="Stop after this many seconds; 0 for never.")
    ] = 60,
    max_rows: Annotated[
        int, Option(min=0, help="Stop a longer answer; 0 for any length.")
    ] = 1_000_000,
    db: shared.Db = None,
) -> None:
    """Answer a Cypher query. Without --write it can only read the graph."""
    params = dict(map(_parameter, param or []))
    answer = graph_at(db).query(
        cypher, params, write=write, timeout=timeout or None, max_rows=max_rows or None
    )
    print_table(answer, style)


def _parameter(pair: str) -> tuple[str, Any]:
    name, equals, text = pair.partition("=")
    if not equals:
        raise BadParameter(f"{pair!r} is not like name=value", param_hint="--param")
    return name, parameter_value(text)
