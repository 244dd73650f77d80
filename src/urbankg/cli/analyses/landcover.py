"""Commands: topics of regions, and land cover from POI clusters."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from urbankg.cli import shared
from urbankg.cli.printing import Format, FormatOption, print_rounded, print_table
from urbankg.cli.shared import forwarded, graph_at
from urbankg.errors import InputError
from urbankg.progress import notice

TopicCount = Annotated[
    int | None, Option("--topics", help="How many topics. [default: at the elbow]")
]


def topics(
    context: Context,
    method: Annotated[str, Option(help="lda or w2v-svd.")] = "lda",
    n_topics: TopicCount = None,
    out: Annotated[Path | None, Option(help="A folder for tables and maps.")] = None,
    region_set: shared.RegionSet = None,
    objects: Annotated[
        str, Option(help="Any of pois, buildings, roads, lines and features, or all.")
    ] = "pois",
    level: Annotated[int, Option(help="POI categories: 1 (coarse), 2 or 3 (fine).")] = 2,
    space: Annotated[
        str, Option(help="Word vectors: word2vec, cooccurrence or a stored embedding.")
    ] = "cooccurrence",
    name: shared.Name = None,
    style: FormatOption = Format.TABLE,
    seed: shared.Seed = 0,
    db: shared.Db = None,
) -> None:
    """Find the kinds of place that a city has, from the POIs in its regions."""
    table = graph_at(db).topics(**forwarded(context))
    scores = [f"{k} {v:.3f}" for k, v in table.attrs["coherence"].items() if v is not None]
    if style == Format.TABLE:
        print_table(table.drop(columns=["rank", "name"]).round(3))
        if scores:
            print(f"\nMean WESim coherence: {', '.join(scores)}")
    else:
        print_table(table, style)
    notice(f"Wrote tables and maps to {out}." if out else "Add --out DIR for a map of each topic.")


def landcover(
    context: Context,
    out: Annotated[
        Path | None, Option(help="The polygons; a map and the accuracy go beside them.")
    ] = None,
    model: Annotated[str, Option(help="auto, or svm (topics, as published).")] = "auto",
    labels: shared.Labels = None,
    own_classes: Annotated[
        bool, Option("--own-classes", help="The labels' classes, not artificial and other.")
    ] = False,
    points: Annotated[Path | None, Option(help="Learn from labelled points.")] = None,
    class_column: Annotated[str | None, Option(help="The points' column of classes.")] = None,
    crs: Annotated[str | None, Option(help="The points' coordinate system.")] = None,
    eps: Annotated[
        str | None,
        Option(help="Cluster radius in metres, or auto. [default: 100, dividing large ones]"),
    ] = None,
    min_points: Annotated[int | None, Option(help="POIs for a core. [default: 3]")] = None,
    alpha: Annotated[str | None, Option(help="α in metres. [default: auto]")] = None,
    region_set: Annotated[
        str | None, Option("--set", help="Classify this region set instead of clusters.")
    ] = None,
    n_topics: TopicCount = None,
    sample: Annotated[
        int | None, Option(help="Also draw this many random points to check by eye.")
    ] = None,
    score: Annotated[
        Path | None, Option(help="Only score the stored map by a filled-in sample.")
    ] = None,
    name: shared.Name = None,
    style: FormatOption = Format.TABLE,
    seed: shared.Seed = 0,
    db: shared.Db = None,
    scheduler: shared.Scheduler = None,
) -> None:
    """Outline POI clusters, and tell artificial from other surfaces, or your own classes."""
    from urbankg.analytics.landcover.sample import check_sample_size
    from urbankg.report.files.landcover import accuracy_table, beside, write_sample

    graph = graph_at(db, scheduler)
    if score and not (out or points or sample):
        scores = graph.score_landcover(score, name=name, class_column=class_column, crs=crs)
    elif out and not score:
        if sample is not None:
            check_sample_size(sample)
        scores = graph.landcover(**forwarded(context, "sample", "score")).attrs["accuracy"]
        notice(f"Wrote {out}, {beside(out, 'map.png')} and {beside(out, 'accuracy.json')}.")
        if sample:
            sheet = write_sample(
                graph.landcover_sample(sample, name=name, seed=seed), out.expanduser()
            )
            notice(f"Fill in the classes in {sheet}, then run `urbankg landcover --score` on it.")
    else:
        raise InputError(
            "Give --out FILE to make a map, or --score FILE alone to score the one in the graph."
        )
    print_rounded(accuracy_table(scores), style)
