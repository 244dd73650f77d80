"""A multilayer perceptron in NumPy. Ours are so small that they train before torch would load."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

_CHUNK = 256  # rows whose layers fit in the processor's cache

type Layers = list[np.ndarray]
# From a batch's outputs to the derivative of the loss by each of them.
type LossSlope = Callable[[np.ndarray], np.ndarray]


def row_sums(values: np.ndarray) -> np.ndarray:
    """As a column. NumPy's own sum is several times slower along so short an axis."""
    return values @ np.ones((values.shape[-1], 1), values.dtype)


def softmax(outputs: np.ndarray) -> np.ndarray:
    """Along the last axis, which is short; see `row_sums`."""
    odds = np.exp(outputs - reduce(np.maximum, np.unstack(outputs, axis=-1))[..., None])
    return odds / row_sums(odds)


@dataclass(frozen=True)
class Network:
    """Layers with ReLU between them. In an ensemble, each array has a first axis for the member."""

    weights: Layers
    biases: Layers

    @classmethod
    def start(cls, sizes: Sequence[int], random: np.random.Generator) -> Network:
        weights = [
            random.standard_normal((a, b), np.float32) / (2 * a**0.5) for a, b in pairwise(sizes)
        ]
        return cls(weights, [np.zeros((1, size), np.float32) for size in sizes[1:]])

    @classmethod
    def ensemble(cls, members: Sequence[Network]) -> Network:
        return cls(
            [np.stack(layer) for layer in zip(*(m.weights for m in members), strict=True)],
            [np.stack(layer) for layer in zip(*(m.biases for m in members), strict=True)],
        )

    def members(self, chosen: np.ndarray | int) -> Network:
        return Network([w[chosen] for w in self.weights], [b[chosen] for b in self.biases])

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Of rows of inputs. In an ensemble, they have a first axis for the member."""
        chunks = np.array_split(inputs, len(inputs) // _CHUNK + 1)
        return np.concatenate([self._outputs(chunk) for chunk in chunks], axis=-2)

    def _outputs(self, inputs: np.ndarray) -> np.ndarray:
        # Neighbouring spots lack the same things, so about half of the columns are all zeros.
        used = inputs.any(axis=0)
        hidden = inputs.compress(used, axis=1) @ self.weights[0][..., used, :]
        for weights, biases in zip(self.weights[1:], self.biases, strict=False):
            hidden += biases
            hidden = np.maximum(hidden, 0, out=hidden) @ weights
        return hidden + self.biases[-1]

    def gradients(
        self, inputs: np.ndarray, slope: LossSlope, kept: np.ndarray | None = None
    ) -> Network:
        """Back-propagation, of each member on its own batch. `kept` scales the hidden units."""
        layers, gates = [inputs], []
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            hidden = layers[-1] @ weights
            hidden += biases
            gates.append(hidden > 0 if kept is None else (hidden > 0) * kept)
            layers.append(hidden * gates[-1])
        errors = [slope(layers[-1] @ self.weights[-1] + self.biases[-1])]
        for weights, gate in zip(self.weights[:0:-1], gates[::-1], strict=True):
            errors.insert(0, errors[0] @ weights.mT * gate)
        return Network(
            [layer.mT @ error for layer, error in zip(layers, errors, strict=True)],
            [error.sum(axis=-2, keepdims=True) for error in errors],
        )

    def on_raw_inputs(self, mean: np.ndarray, spread: np.ndarray) -> Network:
        """The same function of inputs that are not standardised."""
        first = self.weights[0] / spread[:, None]
        return Network(
            [first, *self.weights[1:]], [self.biases[0] - mean @ first, *self.biases[1:]]
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            f"{name}{depth}": values
            for name, layers in (("weights", self.weights), ("biases", self.biases))
            for depth, values in enumerate(layers)
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Network:
        depths = range(len(arrays) // 2)
        return cls([arrays[f"weights{n}"] for n in depths], [arrays[f"biases{n}"] for n in depths])
