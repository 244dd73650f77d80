"""The default classifier: small networks and kernel ridge regression, averaged."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from operator import call
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import softmax

from urbankg.analytics.estimators.descent import MixingNetwork, descend
from urbankg.workers import on_threads

Member = Callable[[np.ndarray], np.ndarray]  # from features to logits

_HIDDEN, _BATCH, _PASSES = 128, 128, 4
_STEPS = (80, 400)  # one an example, within these limits
_RATE, _DECAY, _AVERAGING = 0.002, 0.004, 6
_INPUT_DROPOUT, _HIDDEN_DROPOUT = 0.4, 0.2
_RIDGE, _SHARPNESS = 0.1, 7
_LIMIT = 5  # standard deviations
_FLOOR = 1e-3  # no one member may rule a class out


class Roles(NamedTuple):
    """Each feature's weight in the kernel's distances, and whether it is measured far around.

    The networks get no distant features: they would memorise where a rare class's parcels lie.
    """

    emphasis: np.ndarray
    is_distant: np.ndarray


class Ensemble:
    """Learns two or more classes, numbered from 0 without gaps.

    Rare classes weigh more in training, which the probabilities undo.
    """

    def __init__(
        self, X: np.ndarray, y: np.ndarray, roles: Roles, *, networks: int, seed: int
    ) -> None:
        # A city lacks many kinds of object, and constant columns only cost time.
        self._used = np.flatnonzero(np.ptp(X, axis=0) > 0) if np.ptp(X, axis=0).any() else [0]
        self._roles = Roles(*(role[self._used] for role in roles))
        # The constant keeps a tag that hardly ever occurs from being blown up.
        self._mean, self._scale = X.mean(axis=0)[self._used], X.std(axis=0)[self._used] + 0.1
        weights = (np.bincount(y) + 5.0) ** -0.5
        weights /= weights[y].mean()
        near, scaled = self._views(X)
        randoms = np.random.default_rng(seed).spawn(networks)
        fits = [
            partial(_kernel, scaled, y, weights),
            *(partial(_network, near, y, weights, random) for random in randoms),
        ]
        self._kernel, *self._networks = on_threads(call, fits)

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        near, scaled = self._views(X)
        votes = [member(near) for member in self._networks] + [self._kernel(scaled)]
        return softmax(np.log(softmax(votes, axis=2) + _FLOOR).mean(axis=0), axis=1)

    def _views(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        standard = ((X[:, self._used] - self._mean) / self._scale).clip(-_LIMIT, _LIMIT)
        scaled = (standard * self._roles.emphasis).astype(np.float32)
        return scaled.compress(~self._roles.is_distant, axis=1), scaled


def _network(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, random: np.random.Generator
) -> Member:
    relevance, classes = _relevance(X, y), np.eye(len(weights), dtype=np.float32)
    steps = int(np.clip(len(y), *_STEPS))
    rows = random.choice(len(y), steps * _BATCH // _PASSES, p=weights[y] / weights[y].sum())
    inputs = X[rows]
    inputs *= random.integers(256, size=inputs.shape, dtype=np.uint8) >= int(256 * _INPUT_DROPOUT)
    inputs *= relevance / (1 - _INPUT_DROPOUT)
    network = MixingNetwork(X.shape[1], _HIDDEN, classes, np.log(np.bincount(y) * weights))
    descent = descend(
        network,
        inputs,
        classes[y[rows]],
        random,
        batch_size=_BATCH,
        learning_rate=_RATE,
        dropout=_HIDDEN_DROPOUT,
    )
    mean = next(descent).copy()
    for current in islice(descent, steps):
        current *= 1 - _DECAY
        mean += _AVERAGING / steps * (current - mean)
    fitted = network.folded(mean)
    return lambda asked: fitted.outputs(asked * relevance) - np.log(weights)


def _relevance(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each feature's factor grows with the part of its variance that lies between classes."""
    counts = np.bincount(y)
    means = np.eye(len(counts), dtype=np.float32)[y].T @ X / (counts + 5)[:, None]
    between = np.average(means**2, axis=0, weights=counts**0.5)
    factor = (between / (X.var(axis=0) + 1e-3) + 0.01) ** 0.35
    return (factor / np.sqrt(np.mean(factor**2))).astype(np.float32)


def _kernel(X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Member:
    """Kernel ridge regression on the classes' indicators, with a Laplace kernel."""
    typical = float(np.sqrt(2 * X.var(axis=0).sum())) + 1e-6
    norms = np.vecdot(X, X)

    def similarity(asked: np.ndarray) -> np.ndarray:
        # In place and in single precision, since this is the largest array of the command.
        distances = asked @ X.T
        distances *= -2
        distances += norms
        distances += np.vecdot(asked, asked)[:, None]
        np.sqrt(np.maximum(distances, 0, out=distances), out=distances)
        return np.exp(np.divide(distances, -typical, out=distances), out=distances)

    system = similarity(X)
    system[np.diag_indices(len(y))] += _RIDGE / weights[y]
    indicators = np.eye(len(weights), dtype=np.float32)[y]
    amounts = linalg.cho_solve(linalg.cho_factor(system.T, overwrite_a=True), indicators)
    return lambda asked: _SHARPNESS * (similarity(asked) @ amounts)
