"""Adam (Kingma and Ba, 2015), for the networks that are trained in NumPy."""

from collections.abc import Iterable, Sequence

import numpy as np

from urbankg.analytics.estimators.network import LossSlope, Network

_BETAS = (0.9, 0.999)
_EPSILON = 1e-8
_WARM_UP_STEPS = 20


class Adam:
    """Each step changes `weights` in place."""

    def __init__(self, weights: np.ndarray) -> None:
        self._weights, self._steps = weights, 0
        self._momentum, self._energy = np.zeros_like(weights), np.zeros_like(weights)

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self._steps += 1
        # In place throughout, as new arrays would cost more than the arithmetic. The moments are
        # kept without their factors of 1 - beta, which go into the rate.
        first, second = _BETAS
        work = gradient + 1e-15  # keeps a dead unit's moments from becoming slow denormals
        self._momentum *= first
        self._momentum += work
        self._energy *= second
        self._energy += np.square(work, out=work)
        np.sqrt(self._energy, out=work)
        work += _EPSILON / (1 - second) ** 0.5
        np.divide(self._momentum, work, out=work)
        unbiased = (1 - second**self._steps) ** 0.5 / (1 - first**self._steps)
        work *= rate * unbiased * (1 - first) / (1 - second) ** 0.5
        self._weights -= work


def train(
    network: Network,
    batches: Iterable[tuple[np.ndarray, LossSlope]],
    random: np.random.Generator,
    *,
    steps: int,
    learning_rate: float,
    weight_decay: float,
    dropout: Sequence[float],
) -> None:
    """AdamW in place, at a rate that falls to 0 over `steps`, with one dropout mask a batch."""
    optimisers = [Adam(values) for values in network.weights + network.biases]
    for step, (inputs, slope) in enumerate(batches, 1):
        masks = [
            (random.random((*weights.shape[:-1], 1)) > rate) / np.float32(1 - rate)
            for weights, rate in zip(network.weights, dropout, strict=True)
        ]
        thinned = [weights * mask for weights, mask in zip(network.weights, masks, strict=True)]
        found = Network(thinned, network.biases).gradients(inputs, slope)
        rate = learning_rate * min(1, step / _WARM_UP_STEPS) * (1 - step / (steps + 1))
        for weights, gradient, mask in zip(network.weights, found.weights, masks, strict=True):
            weights *= 1 - rate * weight_decay
            gradient *= mask
        for adam, gradient in zip(optimisers, found.weights + found.biases, strict=True):
            adam.step(gradient, rate)
