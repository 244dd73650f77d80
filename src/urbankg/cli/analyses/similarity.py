"""Command: finding the places and the tags that are alike."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from urbankg.cli import shared
from urbankg.cli.printing import Format, FormatOption, print_table
from urbankg.cli.shared import forwarded, graph_at
from urbankg.errors import InputError, unknown
from urbankg.files import one_command
from urbankg.options import with_values
from urbankg.progress import notice


def similar(
    context: Context,
    targets: Annotated[
        list[str] | None,
        Argument(
            metavar="PLACE", help="A name, an id or lon,lat; a region's id; or tags: amenity=cafe."
        ),
    ] = None,
    radius: Annotated[
        float | None, Option(help="Compare the surroundings within these metres. [default: 300]")
    ] = None,
    without: Annotated[
        list[str] | None, Option(help="Leave out sites with this tag in the radius; repeatable.")
    ] = None,
    count: Annotated[
        int | None, Option(help="How many to list. [default: 10; side by side, 5]")
    ] = None,
    out: Annotated[Path | None, Option(help="Also write the list to this file.")] = None,
    embedding: Annotated[
        str | None, Option(help="For regions and tags. [default: the latest made from tags]")
    ] = None,
    beside: Annotated[
        list[str] | None, Option(help="Another city's graph, to list a tag's neighbours there too.")
    ] = None,
    picture: Annotated[
        Path | None, Option(help="Draw the tag space by t-SNE: .png, .svg or .pdf.")
    ] = None,
    style: FormatOption = Format.TABLE,
    seed: shared.Seed = 0,
    region_set: shared.RegionSet = None,
    db: shared.Db = None,
) -> None:
    """Find sites like a place, regions like a region, or tags that occur where a tag does."""
    from urbankg.embeddings.place_lookup import parse_coordinates
    from urbankg.report.files.tables import write_table

    kg, targets = graph_at(db), targets or []
    options = forwarded(context, "targets", "beside", "picture", "seed")
    # The parser lets unknown options through, since a western longitude looks like one.
    if stray := [target for target in targets if target.startswith("--")]:
        raise unknown(
            "option",
            stray[0],
            [flag for p in context.command.params for flag in p.opts[:1] if flag[0] == "-"],
        )
    if radius is not None or without or parse_coordinates(" ".join(targets)):
        if beside or picture:
            raise InputError("--beside and --picture show tags. Leave them out of a site search.")
        targets = [" ".join(targets)] if targets else []
    if not targets and not picture:
        raise InputError("Give a place, a region's id, a tag like amenity=cafe, or --picture FILE.")
    with one_command():
        if picture:
            kg.plot_tags(picture, embedding=embedding, highlight=targets, seed=seed)
        if not targets:
            return
        if len(targets) == 1 and not beside:
            table = kg.similar(targets[0], **options)
        else:
            size = with_values(count=count)
            table = kg.similar_in_cities(targets, beside or [], embedding=embedding, **size)
            if out:
                write_table(table, out)
    print_table(table.drop(columns="geometry", errors="ignore"), style)
    (print if style == Format.TABLE else notice)(f"Compared by {table.attrs['compared_by']}.")
