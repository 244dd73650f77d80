"""Commands: learning, predicting, scoring and explaining land use."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from urbankg.cli import shared
from urbankg.cli.printing import Format, FormatOption, print_metrics, print_summary, print_table
from urbankg.cli.shared import MODEL_HELP, forwarded, graph_at
from urbankg.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def train(
    context: Context,
    model: Annotated[str, Option(help=MODEL_HELP)] = "auto",
    features: shared.Features = None,
    out: Annotated[Path | None, Option(help="Also write a model for other cities.")] = None,
    region_set: shared.RegionSet = None,
    labels: shared.Labels = None,
    seed: shared.Seed = 0,
    db: shared.Dbs = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Predict land use from the built-in model and the labels, and store the map."""
    first, others = (db[0], db[1:]) if db else (None, [])
    print_metrics(graph_at(first, scheduler).train(others=others, **forwarded(context)))


def predict(
    context: Context,
    out: Annotated[Path | None, Option(help="The file to write. [default: print]")] = None,
    from_model: shared.FromModel = None,
    force: shared.Force = False,
    region_set: shared.RegionSet = None,
    labels: shared.Labels = None,
    style: FormatOption = Format.TABLE,
    db: shared.Db = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Write each region's predicted, observed and best land-use shares."""
    table = graph_at(db, scheduler).predict(**forwarded(context))
    if out:
        print_summary({"regions": len(table), "written": str(out)})
    else:
        print_table(table.drop(columns="geometry"), style)


def evaluate(
    context: Context,
    model: Annotated[str | None, Option(help=f"{MODEL_HELP} [default: as trained]")] = None,
    features: shared.Features = None,
    region_set: shared.RegionSet = None,
    labels: shared.Labels = None,
    seed: Annotated[int | None, Option(min=0, help="Another deal of the folds.")] = None,
    compare: Annotated[
        bool, Option("--compare", help="Run the papers' experiments; takes minutes.")
    ] = False,
    experiments: Annotated[
        list[str] | None,
        Option(
            help="Some of embeddings, factors, dimensions, thresholds, granularity, splits, "
            "errors, correlations, distances, confusion and cities (the default); features, "
            "parcel-confusion or parcel-scores; or all."
        ),
    ] = None,
    repeats: Annotated[int | None, Option(help="Of each experiment. [default: 3]")] = None,
    out: Annotated[
        Path | None, Option(help="The folder for tables and plots. [default: comparison]")
    ] = None,
    style: FormatOption = Format.TABLE,
    db: shared.Dbs = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Show the expected accuracy of the map, and the scores on labelled ground."""
    first, others = (db[0], db[1:]) if db else (None, [])
    kg, options = graph_at(first, scheduler), forwarded(context, "compare", "out")
    if not compare:
        if experiments or repeats is not None or out or others:
            raise InputError(
                "--experiments, --repeats, --out and a second --db work only with --compare."
            )
        print_metrics(kg.evaluate(**options), style)
    elif model or features:
        raise InputError("--compare tries every model. Leave out --model and --features.")
    else:
        _print_comparison(kg.compare(out=out or "comparison", others=others, **options), style)


def explain(
    region: Annotated[str, Argument(help="A region's id, as in regions.gpkg.")],
    region_set: shared.RegionSet = None,
    style: FormatOption = Format.TABLE,
    db: shared.Db = None,
) -> None:
    """Say what drove a region's prediction, and which labelled regions are most like it."""
    import pandas as pd

    found = graph_at(db).explain(region, region_set=region_set)
    if style != Format.TABLE:
        print_table(pd.DataFrame([found]), style)
        return
    mix = ", ".join(f"{name} {share:.0%}" for name, share in found["mix"].items() if share >= 0.01)
    bound = found["error_bound"]
    certainty = "unknown" if bound is None else f"±{100 * bound:.1f} points, 9 times in 10"
    print_summary({"region": found["id"], "predicted": mix, "error": certainty})
    print_summary({"why": {f"{n}": reason for n, reason in enumerate(found["reasons"], 1)}})
    if found["like"]:
        print("labelled regions most like it:")
        print_table(pd.DataFrame(found["like"]).round(2))


def survey(
    context: Context,
    count: Annotated[int, Option(help="How many places to list.")] = 50,
    out: Annotated[Path | None, Option(help="The file to fill in. [default: print]")] = None,
    region_set: shared.RegionSet = None,
    style: FormatOption = Format.TABLE,
    db: shared.Db = None,
) -> None:
    """List the places whose labels would improve the map most."""
    places = graph_at(db).survey(**forwarded(context))
    if out:
        print_summary({"places": len(places), "written": str(out)})
        print("Fill in its column `class`, and give the file to `urbankg ingest corrections`.")
    else:
        print_table(places.drop(columns="geometry"), style)


def _print_comparison(tables: dict[str, pd.DataFrame], style: Format) -> None:
    """As CSV or JSON, all rows make one table whose first column names their experiment."""
    import pandas as pd

    from urbankg.analytics.compare.experiments import EXPERIMENTS
    from urbankg.report.files.comparison import readable

    if style == Format.TABLE:
        for name, table in tables.items():
            print(EXPERIMENTS[name].title)
            print_table(readable(name, table))
            print()
    else:
        flat = {name: table.reset_index() for name, table in tables.items()}
        print_table(pd.concat(flat, names=["experiment"]).droplevel(1), style)
