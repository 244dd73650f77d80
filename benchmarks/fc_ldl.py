"""FC-LDL against published results, with and without its correlation matrix.

    python benchmarks/fc_ldl.py DATA

DATA holds reference/singapore_embeddings.parquet and landuse/singapore_regions.parquet (from
LightChaser666/RegionDCL), and reference/SJAFFE.mat (from SpriteMisaka/PyLDL).
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.special import rel_entr
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold, ShuffleSplit

from urbankg.analytics import FCLDL, ShareForest, ShareMLP

MODELS = {
    "training mean": DummyRegressor(),
    "FC-LDL": FCLDL(),
    "FC-LDL, Pearson": FCLDL(correlation="pearson"),
    "FC-LDL, threshold 0.2": FCLDL(threshold=0.2),
    "MLP (no matrix)": ShareMLP(),
    "FC-LDL, paper's settings": FCLDL.published(),
    "MLP, paper's settings": ShareMLP.published(),
    "random forest": ShareForest(),
}


def singapore(data: Path) -> tuple[np.ndarray, np.ndarray, list]:
    """RegionDCL's protocol: a fifth held out, seeds 1 to 10, the rows in the file's order."""
    vectors = pd.read_parquet(data / "reference/singapore_embeddings.parquet")
    vectors = vectors[vectors.model == "regiondcl"].set_index("region_id").embedding
    regions = pd.read_parquet(data / "landuse/singapore_regions.parquet").set_index("region_id")
    vectors = vectors[regions.in_benchmark[vectors.index]]
    shares = regions.loc[vectors.index, "residential":"open"].to_numpy()
    splits = [
        next(ShuffleSplit(1, test_size=0.2, random_state=seed).split(shares))
        for seed in range(1, 11)
    ]
    return np.stack(vectors), shares, splits


def sjaffe(data: Path) -> tuple[np.ndarray, np.ndarray, list]:
    """Geng's protocol: ten folds."""
    file = loadmat(data / "reference/SJAFFE.mat")
    splits = list(KFold(10, shuffle=True, random_state=0).split(file["labels"]))
    return file["features"], file["labels"], splits


def cross_validate(model, inputs: np.ndarray, shares: np.ndarray, splits: list) -> dict:
    divergences, chebyshevs, cosines = [], [], []
    start = time.process_time()
    for train, test in splits:
        predicted, true = (
            clone(model).fit(inputs[train], shares[train]).predict(inputs[test]),
            shares[test],
        )
        norms = np.linalg.norm(true, axis=1) * np.linalg.norm(predicted, axis=1)
        divergences.append(rel_entr(true, predicted).sum(axis=1).mean())
        chebyshevs.append(np.abs(true - predicted).max(axis=1).mean())
        cosines.append(((true * predicted).sum(axis=1) / norms).mean())
    return {
        "KL": np.mean(divergences),
        "KL sd": np.std(divergences, ddof=1),
        "Chebyshev": np.mean(chebyshevs),
        "cosine": np.mean(cosines),
        "CPU s a fit": (time.process_time() - start) / len(splits),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    for title, case in (
        ("Singapore (published: KL 0.281, cosine 0.882)", singapore(data)),
        ("SJAFFE (published: KL 0.064, Chebyshev 0.107, cosine 0.940)", sjaffe(data)),
    ):
        rows = {name: cross_validate(model, *case) for name, model in MODELS.items()}
        print(f"{title}, {len(case[0])} rows\n{pd.DataFrame(rows).T.round(3)}\n")


if __name__ == "__main__":
    main()
