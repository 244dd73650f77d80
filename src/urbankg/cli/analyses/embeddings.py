"""Command: learning vectors of regions and tags."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from urbankg.cli import shared
from urbankg.cli.printing import print_summary
from urbankg.cli.shared import forwarded, graph_at

Whole = int | None
Real = float | None
Text = str | None


def embed(
    context: Context,
    method: Annotated[
        str, Argument(help="cooccurrence, word2vec, tfidf, kr-ear or pykeen:MODEL.")
    ] = "cooccurrence",
    out: Annotated[Path | None, Option(help="Also write the regions' vectors here.")] = None,
    tags_out: Annotated[
        Path | None, Option(help="Write the tags' vectors: a table or .vec.")
    ] = None,
    name: shared.Name = None,
    dimensions: Annotated[Whole, Option(help="The length of a vector.")] = None,
    objects: Annotated[
        Text, Option(help="all, or some of pois,buildings,roads,lines,features.")
    ] = None,
    level: Annotated[Whole, Option(help="Words are keys (1), tags (2) or finer tags (3).")] = None,
    corpus: Annotated[Text, Option(help="Tag spaces: nearest or blocks.")] = None,
    neighbours: Annotated[Whole, Option(help="Corpus nearest: neighbours in a sentence.")] = None,
    radius: Annotated[Real, Option(help="Corpus nearest: their reach in metres.")] = None,
    window: Annotated[Whole, Option(help="Tag spaces: words of context on each side.")] = None,
    workers: Annotated[Whole, Option(help="word2vec: threads that find neighbours.")] = None,
    epochs: Annotated[Whole, Option(help="Passes over the text or the triples.")] = None,
    triples: Annotated[Text, Option(help="Some of poi,nearby,road,district,transit.")] = None,
    norm: Annotated[Whole, Option(help="kr-ear: 1 or 2.")] = None,
    learning_rate: Annotated[Real, Option(help="kr-ear and PyKEEN: the step size.")] = None,
    batch_size: Annotated[Whole, Option(help="kr-ear and PyKEEN: triples in a step.")] = None,
    negatives: Annotated[Whole, Option(help="kr-ear and PyKEEN: negatives for a triple.")] = None,
    evaluate: Annotated[bool, Option("--evaluate", help="Also rank held-out triples.")] = False,
    extend: Annotated[
        Text, Option(help="kr-ear: fit these regions into a stored embedding of others.")
    ] = None,
    device: Annotated[Text, Option(help="auto, cpu, cuda, cuda:N or mps.")] = None,
    seed: shared.Seed = 0,
    region_set: shared.RegionSet = None,
    labels: shared.Labels = None,
    db: shared.Db = None,
) -> None:
    """Learn a vector for each region, and store the vectors in the graph."""
    options = forwarded(context, "evaluate")
    vectors = graph_at(db).embed(evaluate=evaluate or None, **options)
    sizes = {"regions": len(vectors), "dimensions": vectors.shape[1]}
    empty = {"regions with a vector of zeros": int((vectors == 0).all(axis=1).sum())}
    print_summary({"embedding": vectors.attrs["embedding"], **sizes, **empty, **vectors.attrs})
