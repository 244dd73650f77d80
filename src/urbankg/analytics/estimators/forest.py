"""A random forest over shares, kept as flat arrays so that a saved one needs no pickle."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from urbankg.analytics.estimators.base import ShareHead

_PRIOR_PART = 0.02  # a share of exactly 0 would make the KL divergence infinite
_ROWS_AT_ONCE = 4096


@dataclass(kw_only=True, eq=False, repr=False)
class ShareForest(ShareHead):
    """The mean shares of a row's leaves. Each tree draws at most `max_samples` rows."""

    STATE = ("roots", "children", "feature", "cut", "leaf_shares")

    trees: int = 100
    min_samples_leaf: int = 3
    max_features: float | str = "sqrt"
    max_samples: int = 10_000
    n_jobs: int | None = None
    random_state: int | None = 0

    def _fit(self, inputs: np.ndarray, shares: np.ndarray) -> None:
        forest = RandomForestRegressor(
            self.trees,
            min_samples_leaf=self.min_samples_leaf,
            max_features=self.max_features,
            max_samples=self.max_samples if len(inputs) > self.max_samples else None,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        ).fit(inputs, shares if shares.shape[1] > 1 else shares[:, 0])
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
        is_leaf = children[:, 0] < 0
        # The splits of all trees are numbered from 0 up, and their leaves from -1 down.
        number = np.where(is_leaf, -is_leaf.cumsum(), (~is_leaf).cumsum() - 1).astype(np.int32)
        starts = np.cumsum(sizes) - sizes
        self.roots_ = number[starts]
        self.children_ = number[(children + starts.repeat(sizes)[:, None])[~is_leaf]]
        self.feature_ = np.concatenate([tree.feature for tree in trees], dtype=np.int32)[~is_leaf]
        self.cut_ = np.concatenate([tree.threshold for tree in trees])[~is_leaf]
        self.leaf_shares_ = np.vstack([tree.value[..., 0] for tree in trees], dtype="f4")[is_leaf]

    def _predict(self, inputs: np.ndarray) -> np.ndarray:
        total = np.zeros((len(inputs), len(self.prior_)))
        for start in range(0, len(inputs), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            # scikit-learn chose its cuts between single-precision values.
            for leaves in self._leaves(inputs[rows].astype(np.float32)):
                total[rows] += self.leaf_shares_[leaves]
        mean = total / total.sum(axis=1, keepdims=True)
        return (1 - _PRIOR_PART) * mean + _PRIOR_PART * self.prior_

    def _leaves(self, inputs: np.ndarray) -> np.ndarray:
        """Trees by rows: the leaf in which each row ends."""
        node = self.roots_.repeat(len(inputs))
        moving = np.flatnonzero(node >= 0)
        while len(moving):
            split = node[moving]
            right = inputs[moving % len(inputs), self.feature_[split]] > self.cut_[split]
            node[moving] = self.children_[split, right.astype(int)]
            moving = moving[node[moving] >= 0]
        return (-node - 1).reshape(len(self.roots_), -1)

    def _is_sound(self) -> bool:
        splits, children = len(self.cut_), self.children_
        leads_on = (children > np.arange(splits)[:, None]) & (children < splits)  # so, no loop
        ends = (children < 0) & (children >= -len(self.leaf_shares_))
        known = (self.feature_ >= 0) & (self.feature_ < self.n_features_in_)
        return bool((leads_on | ends).all() and known.all() and len(known) == splits)
