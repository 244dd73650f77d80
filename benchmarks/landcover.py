"""Land-cover accuracy of the default and the published method, on several cities pooled.

    python benchmarks/landcover.py aachen.osm.pbf malta.osm.pbf ... [--models auto svm] [--seed 0]

Each city learns from its own land-use polygons, and every score is out of spatial folds.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from urbankg import KnowledgeGraph
from urbankg.analytics.landcover.accuracy import accuracy
from urbankg.files import source_name


def print_scores(city: str, model: str, regions: pd.DataFrame) -> None:
    scores = accuracy(regions["observed"].to_numpy(), regions["predicted"].to_numpy())
    classes = "  ".join(
        f"{name} {own['samples']:3}: {own['producers_accuracy'] or 0:.2f}/"
        f"{own['users_accuracy'] or 0:.2f}"
        for name, own in scores["classes"].items()
    )
    print(
        f"{city:14} {model:5} {scores['balanced_accuracy']:8.3f} {scores['overall_accuracy']:8.3f} "
        f"{scores['majority']['overall_accuracy']:8.3f}  {classes}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extracts", type=Path, nargs="+")
    parser.add_argument("--models", nargs="+", default=["auto", "svm"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(f"{'city':14} model balanced  overall majority  class, regions: producer's/user's")
    pooled = {model: [] for model in options.models}
    for extract in options.extracts:
        with tempfile.TemporaryDirectory() as folder:
            graph = KnowledgeGraph(Path(folder, "graph"))
            graph.ingest_osm(extract)
            for model, parts in pooled.items():
                cover = graph.landcover(model=model, seed=options.seed)
                parts.append(cover[["observed", "predicted"]].dropna())
                print_scores(source_name(extract), model, parts[-1])
    for model, parts in pooled.items():
        print_scores("pooled", model, pd.concat(parts))


if __name__ == "__main__":
    main()
