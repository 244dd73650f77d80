"""FC-LDL (Li et al., "A knowledge-based approach for estimating the distribution of urban mixed
land use", section 2.3), and the same network without its correlation matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import ceil
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax, softmax

from urbankg.analytics.estimators.base import ShareHead
from urbankg.analytics.estimators.correlation import label_correlation
from urbankg.analytics.estimators.descent import MixingNetwork, descend
from urbankg.analytics.estimators.network import Network
from urbankg.errors import InputError

_LIMIT = 5  # standard deviations: one rare tag must not drown the other inputs
_VALIDATION_ROWS = (5, 2000)  # fewer say nothing, and more say nothing new
_STEPS_A_CHECK = 20
_PATIENCE = 8  # checks
_AVERAGING = 0.05  # each step's part in the running mean of the weights


@dataclass(kw_only=True, eq=False, repr=False)
class ShareMLP(ShareHead):
    """A two-layer network with a softmax, trained on the KL divergence from standardised inputs.

    Training ends after `epochs` passes or `max_steps` batches, or sooner once the loss stops
    falling on a `validation` part of the rows given to `fit`. With `validation=0` all rows train.
    """

    STATE = ("scale", "hidden_weights", "hidden_bias", "output_weights", "output_bias")

    hidden: int = 128
    batch_size: int = 64
    learning_rate: float = 0.003
    epochs: int = 500
    max_steps: int | None = 4000
    dropout: float = 0.4
    validation: float = 0.15
    random_state: int | None = 0

    @classmethod
    def published(cls, **changes: Any) -> Self:
        """With the paper's settings: batches of 32 at a rate of 0.0005 for all of 200 epochs."""
        head = cls(
            batch_size=32, learning_rate=0.0005, epochs=200, max_steps=None, dropout=0, validation=0
        )
        return head.set_params(**changes)

    def _fit(self, inputs: np.ndarray, shares: np.ndarray) -> None:
        self._check_settings()
        self.scale_ = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), np.inf)
        network = MixingNetwork(
            inputs.shape[1], self.hidden, self._mixing(shares), np.log(self.prior_)
        )
        inputs, shares = self._standardised(inputs), shares.astype(np.float32)
        rng = np.random.default_rng(self.random_state)
        held = min(int(self.validation * len(inputs)), _VALIDATION_ROWS[1])
        check, train = np.split(
            rng.permutation(len(inputs)), [held * (held >= _VALIDATION_ROWS[0])]
        )
        steps = self.epochs * ceil(len(train) / self.batch_size)
        descent = descend(
            network,
            inputs[train],
            shares[train],
            rng,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            dropout=self.dropout,
        )
        descent = islice(descent, min(steps, self.max_steps or steps))
        if len(check):
            weights = _stop_early(network, descent, inputs[check], shares[check])
        else:
            *_, weights = descent
        plain = network.folded(weights)
        self.hidden_weights_, self.output_weights_ = plain.weights
        self.hidden_bias_, self.output_bias_ = plain.biases

    def _predict(self, inputs: np.ndarray) -> np.ndarray:
        network = Network(
            [self.hidden_weights_, self.output_weights_], [self.hidden_bias_, self.output_bias_]
        )
        return softmax(network.outputs(self._standardised(inputs).astype(float)), axis=1)

    def _mixing(self, shares: np.ndarray) -> np.ndarray:
        return np.eye(shares.shape[1])

    def _standardised(self, inputs: np.ndarray) -> np.ndarray:
        return ((inputs - self.mean_) / self.scale_).clip(-_LIMIT, _LIMIT).astype(np.float32)

    def _check_settings(self) -> None:
        for name in ("hidden", "batch_size", "learning_rate", "epochs"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} is {getattr(self, name)}. Give a number above 0.")
        for name in ("dropout", "validation"):
            if not 0 <= getattr(self, name) < 1:
                raise InputError(f"{name} is {getattr(self, name)}. Give 0 or more, and below 1.")


@dataclass(kw_only=True, eq=False, repr=False)
class FCLDL(ShareMLP):
    """`ShareMLP` with its output multiplied by the label-correlation matrix before the softmax.

    `correlation` is "euclidean" or "pearson", and entries below `threshold` are zero. The fitted
    matrix is `correlation_`.
    """

    correlation: str = "euclidean"
    threshold: float = 0.8

    def _mixing(self, shares: np.ndarray) -> np.ndarray:
        if not -1 <= self.threshold <= 1:
            raise InputError(f"threshold is {self.threshold}. Give a number from -1 to 1.")
        correlation = label_correlation(shares, self.correlation)
        self.correlation_ = np.where(correlation >= self.threshold, correlation, 0)
        return self.correlation_


def _stop_early(
    network: MixingNetwork, descent: Iterator[np.ndarray], inputs: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """The running mean of the weights, at the check where it fitted these rows best."""
    mean = next(descent).copy()
    best, least, waited = mean, np.inf, 0
    for step, weights in enumerate(descent):
        mean += _AVERAGING * (weights - mean)
        if step % _STEPS_A_CHECK:
            continue
        loss = -(shares * log_softmax(network.folded(mean).outputs(inputs), axis=1)).sum()
        if loss < least:
            best, least, waited = mean.copy(), loss, 0
        elif (waited := waited + 1) == _PATIENCE:
            break
    return best
