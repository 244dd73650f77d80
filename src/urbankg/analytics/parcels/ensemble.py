"""The default classifier."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier


class Ensemble:
    """Learns classes numbered from 0 without gaps."""

    def __init__(self, X: np.ndarray, y: np.ndarray, *, seed: int) -> None:
        self._weights = (np.bincount(y) + 5.0) ** -0.5
        self._trees = ExtraTreesClassifier(
            100, max_features=0.08, min_samples_leaf=2, random_state=seed
        )
        self._trees.fit(X, y, self._weights[y])

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        odds = self._trees.predict_proba(X) / self._weights
        return odds / odds.sum(axis=1, keepdims=True)
