"""Land-use accuracy and speed on held-out ground, beside a rival, scored from outside.

    python benchmarks/accuracy.py JUDGE CITY.osm.pbf... [--peer PYTHON] [--transfer] [-- OPTION...]

JUDGE is a folder with judge.py, which hides part of a city's labels and scores predictions there,
and with peer.py, the rival. PYTHON is the interpreter of the rival's environment. Options after
`--` go to `urbankg run`.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import URBANKG, measure
from scipy.stats import gmean

LOWER_IS_BETTER = ["kl", "cross_validated_kl", "peer_kl", "transfer_kl"]
POOLED = ["bound_holds", "mean_bound", "constant_bound"]


class Judge:
    def __init__(self, folder: Path, cases: Path) -> None:
        self.folder, self._cases = folder, cases

    def case(self, extract: Path) -> Path:
        case = self._cases / extract.name.partition(".")[0]
        if not (case / "parcels.gpkg").exists():
            measure(sys.executable, self.folder / "judge.py", "prepare", extract, case)
        return case

    def score(self, case: Path, out: Path) -> dict[str, float]:
        return json.loads(
            measure(sys.executable, self.folder / "judge.py", "score", case, out).output
        )


def run_command(case: Path, out: Path) -> list:
    regions = ["--regions", case / "regions.gpkg"]
    return [*URBANKG, "run", case / "features.osm.pbf", *regions, "--out", out]


def trial(judge: Judge, case: Path, out: Path, given: argparse.Namespace) -> dict[str, float]:
    cost = measure(*run_command(case, out), "--landuse", case / "landuse.gpkg", *given.options)
    figures = {"seconds": cost.seconds, "gigabytes": cost.gigabytes}
    figures["cross_validated_kl"] = json.loads((out / "metrics.json").read_text())["kl"]
    if not given.no_parcels:
        asked = [case / "parcels.gpkg", "--db", out / "graph", "--out", out / "parcels.gpkg"]
        figures["classify_seconds"] = measure(*URBANKG, "classify", *asked).seconds
    figures |= judge.score(case, out)
    if given.peer:
        cost = measure(given.peer, judge.folder / "peer.py", case, out / "peer")
        figures |= {"peer_seconds": cost.seconds, "peer_gigabytes": cost.gigabytes}
        figures["peer_kl"] = judge.score(case, out / "peer")["kl"]
    return figures


def transferred(judge: Judge, case: Path, graphs: list[Path], out: Path) -> float:
    """The KL of a model from other cities, with no label of this one."""
    sources = [word for graph in graphs for word in ("--db", graph)]
    measure(*URBANKG, "train", *sources, "--out", out / "model")
    measure(*run_command(case, out), "--from-model", out / "model")
    figure = judge.score(case, out)["kl"]
    shutil.rmtree(out)
    return figure


def together(table: pd.DataFrame) -> dict[str, float]:
    def combine(name: str) -> float:
        if name in LOWER_IS_BETTER:
            return gmean(table[name])
        if name in POOLED:
            return np.average(table[name], weights=table["regions"])
        is_sum = name.endswith("seconds") or name in ("regions", "parcels")
        return table[name].sum() if is_sum else table[name].mean()

    return {name: combine(name) for name in table}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge", type=Path)
    parser.add_argument("extracts", type=Path, nargs="+")
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--transfer", action="store_true", help="also leave each city out in turn")
    parser.add_argument("--no-parcels", action="store_true")
    parser.add_argument("--cases", type=Path, help="a folder that keeps the prepared cases")
    words = sys.argv[1:] + ["--"] * ("--" not in sys.argv)
    given = parser.parse_args(words[: words.index("--")])
    given.options = words[words.index("--") + 1 :]
    with tempfile.TemporaryDirectory() as scratch:
        judge = Judge(given.judge, given.cases or Path(scratch, "cases"))
        outs = {case: Path(scratch, case.name) for case in map(judge.case, given.extracts)}
        rows = {case.name: trial(judge, case, out, given) for case, out in outs.items()}
        for case in outs if given.transfer else ():
            graphs = [out / "graph" for other, out in outs.items() if other != case]
            rows[case.name]["transfer_kl"] = transferred(judge, case, graphs, Path(scratch, "new"))
    table = pd.DataFrame(rows).T
    table.loc["together"] = together(table)
    print(table.T.round(3).to_string())


if __name__ == "__main__":
    main()
