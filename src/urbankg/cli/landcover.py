"""Commands: topics of regions, and land cover from POI clusters."""

from pathlib import Path
from typing import Annotated

import typer

from urbankg.cli.app import Db, Name, RegionSet, Seed, app, graph_at
from urbankg.cli.printing import Format, FormatOption, print_table

TopicCount = Annotated[
    int | None, typer.Option("--topics", help="How many topics. [default: at the elbow]")
]
Level = Annotated[int, typer.Option(help="POI categories: 1 (coarse), 2 or 3 (fine).")]


@app.command()
def topics(
    method: Annotated[str, typer.Option(help="lda or w2v-svd.")] = "lda",
    n_topics: TopicCount = None,
    out: Annotated[Path | None, typer.Option(help="A folder for tables and maps.")] = None,
    region_set: RegionSet = None,
    objects: Annotated[
        str, typer.Option(help="Any of pois, buildings, roads, lines and features, or all.")
    ] = "pois",
    level: Level = 2,
    space: Annotated[
        str, typer.Option(help="Word vectors: word2vec, cooccurrence or a stored embedding.")
    ] = "word2vec",
    name: Name = None,
    style: FormatOption = Format.TABLE,
    seed: Seed = 0,
    db: Db = None,
) -> None:
    """Find the kinds of place that a city has, from the POIs in its regions."""
    from urbankg.progress import notice

    table = graph_at(db).topics(
        method,
        n_topics=n_topics,
        region_set=region_set,
        objects=objects,
        level=level,
        space=space,
        name=name,
        out=out,
        seed=seed,
    )
    scores = [f"{k} {v:.3f}" for k, v in table.attrs["coherence"].items() if v is not None]
    if style == Format.TABLE:
        print_table(table.drop(columns=["rank", "name"]).round(3))
        if scores:
            print(f"\nMean WESim coherence: {', '.join(scores)}")
    else:
        print_table(table, style)
    notice(f"Wrote tables and maps to {out}." if out else "Add --out DIR for a map of each topic.")
