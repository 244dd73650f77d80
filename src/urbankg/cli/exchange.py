"""Commands: moving the graph to and from files."""

from pathlib import Path
from typing import Annotated

import typer

from urbankg.cli.app import Db, Labels, RegionSet, app, graph_at
from urbankg.cli.printing import print_summary

FORMAT_HELP = "parquet, neo4j-admin, graphml or triples. [default: by suffix; a folder is parquet]"


@app.command()
def export(
    path: Annotated[
        Path | None, typer.Argument(help="A new folder, or a .graphml or .tsv file.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The same as PATH.")] = None,
    style: Annotated[str | None, typer.Option("--format", help=FORMAT_HELP)] = None,
    nodes: Annotated[
        str | None, typer.Option(help="GraphML: only these labels, like Region,POI.")
    ] = None,
    region_set: RegionSet = None,
    labels: Labels = None,
    db: Db = None,
) -> None:
    """Write the graph as Parquet, files for neo4j-admin, GraphML or triples."""
    if (target := path or out) is None or (path and out):
        raise typer.BadParameter("give one path to write to, as in `urbankg export backup`")
    options = {"format": style, "nodes": nodes, "region_set": region_set, "labels": labels}
    print_summary(graph_at(db).export(target, **options))


@app.command("import")
def import_graph(
    folder: Annotated[Path, typer.Argument(help="A Parquet folder from `urbankg export`.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Delete the graph that is there.")
    ] = False,
    db: Db = None,
) -> None:
    """Load an exported graph into either store."""
    print_summary(graph_at(db).import_graph(folder, replace=replace))
