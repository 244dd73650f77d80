"""Commands: the land-use class of whole polygons, and a worklist for mappers."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from urbankg.cli import shared
from urbankg.cli.printing import Format, FormatOption, print_rounded
from urbankg.cli.shared import forwarded, graph_at
from urbankg.errors import InputError
from urbankg.progress import notice

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_DOUBTS = 10
_COMPARE_OPTIONS = ("groups", "labels", "split", "seed", "out")


def classify(
    context: Context,
    polygons: Annotated[
        Path | None, Argument(help="[default: the graph's own parcels, out-of-fold]")
    ] = None,
    out: Annotated[Path | None, Option(help="The polygons with their classes.")] = None,
    groups: Annotated[
        bool, Option("--groups", help="The groups of classes, such as open_space.")
    ] = False,
    labels: shared.Labels = None,
    review: Annotated[
        Path | None, Option(help="The mapped parcels that the evidence contradicts.")
    ] = None,
    model: Annotated[str, Option(help="auto, or word2vec-forest (as published).")] = "auto",
    objects: Annotated[
        str | None, Option(help="word2vec-forest: pois, or all. [default: all]")
    ] = None,
    aggregate: Annotated[
        bool, Option("--aggregate", help="word2vec-forest: join like parcels within 30 m.")
    ] = False,
    filtered: Annotated[
        bool, Option("--filtered", help="word2vec-forest: only parcels with 2+ objects.")
    ] = False,
    compare: Annotated[
        bool, Option("--compare", help="Only score those eight configurations and auto.")
    ] = False,
    split: Annotated[
        str | None, Option(help="spatial folds, or random ones. [default: spatial]")
    ] = None,
    id: shared.Id = None,
    layer: shared.FileLayer = None,
    crs: shared.Crs = None,
    encoding: shared.Encoding = None,
    name: shared.Name = None,
    style: FormatOption = Format.TABLE,
    seed: shared.Seed = 0,
    db: shared.Db = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Give polygons a land-use class, or check the classes of the mapped parcels."""
    graph = graph_at(db, scheduler)
    options = forwarded(context, "compare", "model")
    if compare:
        common = {name: options.pop(name) for name in _COMPARE_OPTIONS if name in options}
        if model != "auto" or any(options.values()):
            raise InputError(
                "--compare scores every model on the graph's own parcels. It takes no file, and "
                "only --groups, --labels, --split, --seed and --out."
            )
        print_rounded(graph.compare_classifiers(**common), style)
        return
    result = graph.classify(model=model, **options)
    if polygons is None:
        print_rounded(_score_table(result.attrs), style)
        doubted = graph.review_list(result)
        if style == Format.TABLE and len(doubted):
            print(f"\nThe evidence contradicts {len(doubted)} parcels, most of all these:")
            columns = ["observed", "predicted", "contradiction", "reason"]
            print_rounded(doubted[columns].head(_SHOWN_DOUBTS), style)
    elif out is None:
        print_rounded(result.drop(columns="geometry"), style)
    else:
        print_rounded(
            result.groupby("predicted")["probability"].agg(polygons="size", probability="mean"),
            style,
        )
    if written := [str(path) for path in (out, review) if path]:
        notice(f"Wrote {' and '.join(written)}.")


def worklist(
    context: Context,
    out: Annotated[Path | None, Option(help="The whole list, as a map or a table.")] = None,
    region_set: shared.RegionSet = None,
    style: FormatOption = Format.TABLE,
    seed: shared.Seed = 0,
    db: shared.Db = None,
) -> None:
    """List the land use that OpenStreetMap seems to lack or to have wrong."""
    rows = graph_at(db).worklist(**forwarded(context)).drop(columns="geometry")
    counts = rows["task"].value_counts()
    if style == Format.TABLE:
        rows = rows.groupby("task").head(_SHOWN_DOUBTS)[["task", "suggested_tag", "reason", "link"]]
    print_rounded(rows, style)
    notice(
        f"{counts.get('check', 0)} parcels to check and {counts.get('add', 0)} polygons to add. "
        + (f"Wrote {out}." if out else "Add --out FILE for the whole list.")
    )


def _score_table(scores: dict[str, Any]) -> pd.DataFrame:
    """A row for each class, and then the macro-F1 of the model and of the majority class."""
    import pandas as pd

    rows = [{"class": name, **row} for name, row in scores["classes"].items()]
    for what, found in (("classes", scores), ("groups", scores.get("groups"))):
        if found:
            for label, row in (
                (f"macro-F1 of common {what}", found),
                (f"majority of {what}", found["majority"]),
            ):
                overall = {"f1": row["macro_f1"], "accuracy": row["accuracy"]}
                rows.append({"class": f"({label})", "parcels": found["parcels"], **overall})
    columns = ["class", "parcels", "precision", "recall", "f1", "accuracy"]
    return pd.DataFrame(rows, columns=columns).set_index("class")
