"""Boosted trees for a density or a rate."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from scipy.optimize import nnls

ROUNDS = 200
_SETTINGS: dict[str, Any] = {
    **{"learning_rate": 0.08, "num_leaves": 12, "feature_fraction": 0.3, "max_bin": 63},
    **{"poisson_max_delta_step": 0.2, "min_data_in_bin": 1, "verbose": -1, "num_threads": 1},
    **{"deterministic": True, "force_col_wise": True},
}
_LEAST_DENSITY = 0.02  # of the mean; the line must stay above zero, as trees can only scale it


@dataclass(frozen=True)
class Line:
    """`intercept + slope * x`, fitted by weighted least squares."""

    intercept: float
    slope: float

    @classmethod
    def fit(
        cls, x: np.ndarray, y: np.ndarray, weights: np.ndarray, *, positive: bool = False
    ) -> Line:
        design, target = np.column_stack([weights**0.5, weights**0.5 * x]), weights**0.5 * y
        return cls(*(nnls if positive else np.linalg.lstsq)(design, target)[0])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * x


@dataclass(frozen=True)
class BoostedTrees:
    """The mean of two boosters, one with best and one with random cuts, whose errors differ.

    Trees follow a straight line poorly, so they start from one: through the building area for a
    density, or through any column that halves the error of that. Densities are fitted with Poisson
    loss, so their effects are logarithms of factors.
    """

    boosters: list[lightgbm.Booster]
    line: Line
    column: int  # that the line reads
    is_density: bool
    scale: float
    usual: float  # the score of the mean

    @classmethod
    def fit(
        cls,
        x: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        column: int,
        *,
        is_density: bool,
        seed: int,
    ) -> BoostedTrees:
        weights = weights / weights.mean()
        if np.ptp(y) == 0:
            return cls([], Line(float(y[0]), 0), column, is_density=False, scale=1, usual=0)
        mean = np.average(y, weights=weights)
        scale = float(mean if is_density else y.std())
        explained = _explained(x, y, weights, positive=is_density)
        is_decisive = 1 - explained.max() < (1 - explained[column]) / 2
        column = int(explained.argmax()) if is_decisive else column
        line = Line(mean / scale, 0)
        if is_density or is_decisive:
            line = Line.fit(x[:, column], y / scale, weights, positive=is_density)
        if is_density:
            line = Line(max(line.intercept, _LEAST_DENSITY), line.slope)
        model = cls([], line, column, is_density, scale, usual=0 if is_density else mean / scale)
        settings = _SETTINGS | {
            "objective": "poisson" if is_density else "l2",
            "min_data_in_leaf": int(np.clip(len(y) // 8, 2, 8)),
            "seed": seed % 2**31,
        }
        data = lightgbm.Dataset(
            x, y / scale, weight=weights, init_score=model._start(x), params=settings
        )
        model.boosters.extend(
            lightgbm.train(settings | {"extra_trees": random}, data, ROUNDS)
            for random in (False, True)
        )
        return model

    def predict(self, x: np.ndarray) -> np.ndarray:
        steps = [booster.predict(x, raw_score=True, num_threads=1) for booster in self.boosters]
        score = self._start(x) + np.sum(steps, axis=0) / max(len(steps), 1)
        return self.scale * (np.exp(score) if self.is_density else score)

    def effects(self, x: np.ndarray) -> np.ndarray:
        """What each column adds to each row's score, against a usual row (TreeSHAP)."""
        effects = np.zeros(x.shape, np.float32)
        for booster in self.boosters:
            shares = np.asarray(booster.predict(x, pred_contrib=True, num_threads=1))
            effects += shares[:, :-1] / len(self.boosters)
        effects[:, self.column] += self._start(x) - self.usual
        return effects

    def _start(self, x: np.ndarray) -> np.ndarray:
        start = self.line(x[:, self.column].astype(float))
        return np.log(np.maximum(start, _LEAST_DENSITY)) if self.is_density else start


def _explained(x: np.ndarray, y: np.ndarray, weights: np.ndarray, *, positive: bool) -> np.ndarray:
    """Each column's R² for a line; with `positive`, 0 unless it and its slope are positive."""
    dx, dy = x - np.average(x, axis=0, weights=weights), y - np.average(y, weights=weights)
    together = (weights * dy) @ dx
    shares = together**2 / np.maximum((weights @ dx**2) * (weights @ dy**2), 1e-300)
    return np.where((together > 0) & (x.min(axis=0) >= 0), shares, 0) if positive else shares
