"""Command: estimating a number of the user's own for every region."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from urbankg.cli import shared
from urbankg.cli.printing import Format, FormatOption, print_rounded
from urbankg.cli.shared import forwarded, graph_at


def estimate(
    context: Context,
    source: Annotated[Path, Argument(help="A table by region id, points, polygons or a raster.")],
    column: Annotated[str | None, Option(help="The column of numbers, or the band.")] = None,
    kind: Annotated[
        str | None, Option(help="count (adds up) or rate (averages). [default: guessed]")
    ] = None,
    out: Annotated[
        Path | None, Option(help="A table, such as x.gpkg or x.csv. Its map is x.png.")
    ] = None,
    name: shared.Name = None,
    region_set: shared.RegionSet = None,
    id: Annotated[str | None, Option(help="The column of region ids.")] = None,
    lon: shared.Lon = None,
    lat: shared.Lat = None,
    layer: shared.FileLayer = None,
    crs: shared.Crs = None,
    encoding: shared.Encoding = None,
    seed: shared.Seed = 0,
    style: FormatOption = Format.TABLE,
    db: shared.Db = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Learn a number of your own, such as population, and estimate it for every region."""
    import pandas as pd

    from urbankg.report.files.estimates import map_path

    summary = graph_at(db, scheduler).estimate(**forwarded(context)).attrs
    rows = {"estimate": summary, **summary["baselines"]}
    table = pd.DataFrame(rows.values(), list(rows), ["r2", "rmse", "mae"])
    print_rounded(table.rename_axis("model"), style)
    if style != Format.TABLE:
        return
    units = summary["scored_on"]
    print(
        f"Scored on {summary['observed']:,} {units} in {summary['folds']} spatial folds, where "
        f"the 90% intervals hold for {summary['intervals_hold']:.0%}."
    )
    if units != "regions":
        print("Regions are smaller than those, so their errors are larger than this shows.")
    if summary["rmse"] >= min(row["rmse"] for row in summary["baselines"].values()):
        print("The graph tells no more about this number than a plain baseline does.")
    print(f"Stored {summary['layer']!r} for {summary['regions']:,} regions.")
    if out:
        print(f"Wrote {out} and {map_path(out)}.")
