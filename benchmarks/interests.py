"""Accuracy on simulated logs of four domains over real extracts.

python benchmarks/interests.py aachen.osm.pbf newport.osm.pbf [--seeds 1 2 3] [--sessions 1200]

One domain follows a river, two share a type, and a third of all targets are noise. The seed draws
the planted types. Accuracy is of the forest on POIs and land cover at level 2, by description.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd
from planted_targets import score_targets

from urbankg import KnowledgeGraph
from urbankg.files import source_name

METHODS = ["lift", "tf-idf", "lda", "w2v", "w2v-svd"]


def trial(graph: KnowledgeGraph, folder: Path, sessions: int, seed: int) -> dict[str, object]:
    truth = graph.simulate_logs(folder / "access.log", sessions=sessions, seed=seed)
    graph.ingest_logs(folder / "access.log")
    with graph.reading() as stored:
        targets = score_targets(stored, truth)
    found = graph.interests(out=folder).reset_index()
    planted = truth[["domain", "interest"]].dropna().drop_duplicates().sort_values("domain")
    ranks = planted.merge(
        found, "left", left_on=["domain", "interest"], right_on=["domain", "type"]
    )
    scores = pd.read_csv(folder / "check.csv").query("features == 'both' and level == 2")
    accuracy = scores.set_index("method")["accuracy"]
    return {
        "target F1": targets["f1"],
        "planted, listed": f"{ranks['rank'].count()} of {len(ranks)}",
        "others listed": len(found) - ranks["rank"].count(),
        **accuracy[METHODS].to_dict(),
        "planted": " ".join(ranks["interest"].unique()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extracts", nargs="+", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--sessions", type=int, default=1200)
    options = parser.parse_args()
    rows = []
    for extract in options.extracts:
        with tempfile.TemporaryDirectory() as scratch:
            KnowledgeGraph(Path(scratch, "map")).ingest_osm(extract)
            for seed in options.seeds:
                folder = Path(scratch, str(seed))
                graph = KnowledgeGraph(shutil.copytree(Path(scratch, "map"), folder / "graph"))
                result = trial(graph, folder, options.sessions, seed)
                rows.append({"city": source_name(extract), "seed": seed, **result})
                print(rows[-1], file=sys.stderr)
    print("The logs are simulated.")
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
