"""The networks that learn from a city's own labels: what a spot is used for, and if it is labelled.

A region's observed shares are over its labelled area, so its spots count by how likely each is to
be labelled. That chance is the networks' last output.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from urbankg.analytics.estimators.adam import train
from urbankg.analytics.estimators.network import LossSlope, Network, row_sums, softmax
from urbankg.kg.labels import MIN_COVERAGE
from urbankg.workers import on_threads

HIDDEN = (64, 64)
STEPS = 500
BATCH = 192
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.45
NOISE = 0.45  # in standard deviations of each input; labels are few, and neighbouring spots alike
DROPOUT = (0.1, 0.05, 0.05)
UNLABELLED_WEIGHT = 0.3
LEAST_SPREAD = 0.2  # keeps a rare channel from being scaled up to look important
_STACKS = 2  # of members, whatever the cores, so that every machine gives the same result


@dataclass(frozen=True)
class MemberView:
    """What one member sees: a weight for each spot, and inputs that only it has, by region."""

    weights: np.ndarray
    context: np.ndarray


def fit_network(
    inputs: np.ndarray,
    targets: np.ndarray,
    coverage: np.ndarray,
    region: np.ndarray,
    views: Sequence[MemberView],
    seed: int,
) -> Network:
    """`targets` are shares, or zeros for an unlabelled spot. Members never affect each other."""
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + LEAST_SPREAD
    # Where little is labelled, it is mostly lawns and pitches. The networks are told so while they
    # learn, and are then asked about every region as if it were well labelled.
    patchiness = 4 * np.maximum(1 - coverage / MIN_COVERAGE, 0)
    # The last columns are room for each member's own context.
    shared = 1 + inputs.shape[1]
    scaled = np.zeros((len(inputs), shared + views[0].context.shape[1]), np.float32)
    scaled[:, 0], scaled[:, 1:shared] = patchiness, (inputs - mean) / spread
    thinning = np.where(targets.any(axis=1), 1, UNLABELLED_WEIGHT)

    def fit_together(numbers: list[int]) -> list[Network]:
        """As one stack of arrays: threads that each step a small network only queue for Python."""
        members = [_Member.start(views[n], examples, [seed, n]) for n in numbers]
        network = Network.ensemble([member.network for member in members])
        draws = np.stack([member.draws for member in members], axis=1)
        random = np.random.default_rng([seed, *numbers, 0])
        width = network.weights[0].shape[1]
        noise = NOISE * random.standard_normal((4 * BATCH, width), np.float32)

        def batches() -> Iterator[tuple[np.ndarray, LossSlope]]:
            batch = np.empty((len(members), BATCH, width), np.float32)
            for spots in draws:
                for inputs, rows, member in zip(batch, spots, members, strict=True):
                    scaled.take(rows, axis=0, out=inputs, mode="clip")  # else it uses a buffer
                    inputs[:, shared:] = member.context[region[rows]]
                    inputs += noise[random.integers(3 * BATCH) :][:BATCH]
                yield batch, partial(loss_slope, targets[spots])

        rates = {"learning_rate": LEARNING_RATE, "weight_decay": WEIGHT_DECAY}
        train(network, batches(), random, steps=STEPS, dropout=DROPOUT, **rates)
        network.weights[0] = network.weights[0][:, 1:]  # a patchiness of 0
        network.biases[-1][..., -1] += np.log(UNLABELLED_WEIGHT)  # undoes the thinning
        return [
            network.members(n).on_raw_inputs(np.append(mean, it.mean), np.append(spread, it.spread))
            for n, it in enumerate(members)
        ]

    examples = _Examples(shared, targets, thinning, region)
    stacks = [list(range(first, len(views), _STACKS)) for first in range(min(_STACKS, len(views)))]
    fitted = on_threads(fit_together, stacks, "Learning land use")
    return Network.ensemble([fitted[n % _STACKS][n // _STACKS] for n in range(len(views))])


class _Examples(NamedTuple):
    width: int
    targets: np.ndarray
    thinning: np.ndarray
    region: np.ndarray


class _Member(NamedTuple):
    """A network at its start, the spots of each step, and its standardised context."""

    network: Network
    draws: np.ndarray
    context: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def start(cls, view: MemberView, examples: _Examples, seed: list[int]) -> _Member:
        random, chances = np.random.default_rng(seed), view.weights * examples.thinning
        draws = random.choice(len(chances), (STEPS, BATCH), p=chances / chances.sum())
        seen = view.context[examples.region[draws[:20].ravel()]]
        mean, spread = seen.mean(axis=0), seen.std(axis=0) + LEAST_SPREAD
        sizes = [examples.width + len(mean), *HIDDEN, examples.targets.shape[1] + 1]
        network = Network.start(sizes, random)
        counts = np.bincount(draws.ravel(), minlength=len(chances)) @ examples.targets + 1
        network.biases[-1][:, :-1] = np.log(counts / counts.sum())
        return cls(network, draws, (view.context - mean) / spread, mean, spread)


def loss_slope(shares: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Of the mean cross-entropy of the shares, plus half that of being labelled at all."""
    labelled = row_sums(shares)
    use = labelled * softmax(outputs[..., :-1]) - shares
    slopes = np.concatenate([use, (expit(outputs[..., -1:]) - labelled) / 2], axis=-1)
    return slopes / shares.shape[-2]


def ask(network: Network, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The members' mean chance of each class, and of being labelled (as one column)."""
    outputs = network.outputs(inputs)
    labelled = expit(outputs[..., -1:]).mean(axis=0) + 1e-3
    return softmax(outputs[..., :-1]).mean(axis=0), labelled
