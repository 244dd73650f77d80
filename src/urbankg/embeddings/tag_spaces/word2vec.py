"""Word2vec with negative sampling (Mikolov et al. 2013), as CBOW or skip-gram.

With h the mean input vector of a context and u a word's output vector, an example's loss is

    -ln σ(h·u[target]) - k E[ln σ(-h·u[noise word])].

A batch shares its noise words, which makes the second term one matrix product.
"""

import math

import numpy as np
from scipy import sparse

from urbankg.embeddings.tag_spaces.corpora import CONTEXT_SMOOTHING, Corpus
from urbankg.embeddings.tag_spaces.windows import WordContexts, sample_examples
from urbankg.progress import stage

NEGATIVES = 5  # k
NOISE_WORDS = 32  # drawn for each batch, to estimate the expectation
BATCH_SIZE = 1024
MIN_BATCHES = 30  # in an epoch, so that a small town gets enough steps too
MAX_SAMPLES = 5  # further epochs reuse these samples of the text
LEARNING_RATE = 10.0
DAMPING = 500.0  # Adagrad's initial sum, which keeps a word's first few examples from fixing it


def train(
    corpus: Corpus, *, dimensions: int, epochs: int, skip_gram: bool, seed: int
) -> np.ndarray:
    """One row for each word; zeros for a word that stands in no context."""
    random = np.random.default_rng(seed)
    samples = sample_examples(
        corpus, epochs=min(epochs, MAX_SAMPLES), skip_gram=skip_gram, random=random
    )
    model = Word2Vec(corpus.counts**CONTEXT_SMOOTHING, dimensions, random)
    model.fit(samples, epochs)
    seen = np.zeros(len(corpus.words) + 1, bool)  # the last entry is for the padding
    for examples in samples:
        seen[examples.contexts] = True
    return model.inputs.vectors * seen[:-1, None]


class Word2Vec:
    """Input and output vectors for words that are drawn as noise in proportion to `noise`."""

    def __init__(self, noise: np.ndarray, dimensions: int, random: np.random.Generator) -> None:
        shape = len(noise), dimensions
        self.inputs = _AdagradRows(random.uniform(-1, 1, shape) / dimensions)
        self.outputs = _AdagradRows(np.zeros(shape))
        self._cumulative_noise = np.cumsum(noise) / noise.sum()
        self._random = random

    def fit(self, samples: list[WordContexts], epochs: int) -> None:
        """Train on the samples in turn, at a rate that falls to zero."""
        with stage("Training word2vec", epochs) as advance:
            for epoch in range(epochs):
                examples = samples[epoch % len(samples)]
                count = max(math.ceil(len(examples) / BATCH_SIZE), MIN_BATCHES)
                batches = np.array_split(self._random.permutation(len(examples)), count)
                for number, rows in enumerate(batches[: len(examples)]):
                    done = (epoch + number / count) / epochs
                    self._step(examples[rows], LEARNING_RATE * (1 - done))
                advance(1)

    def _step(self, batch: WordContexts, rate: float) -> None:
        # Evenly spaced quantiles estimate the expectation better than independent draws.
        quantiles = (np.arange(NOISE_WORDS) + self._random.random()) / NOISE_WORDS
        noise = np.searchsorted(self._cumulative_noise[:-1], quantiles)
        words, means = _averaging_matrix(batch.contexts)
        hidden = means @ self.inputs.vectors[words]
        right, wrong = self.outputs.vectors[batch.targets], self.outputs.vectors[noise]
        pull = _sigmoid(-np.vecdot(hidden, right))
        push = _sigmoid(hidden @ wrong.T) * (-NEGATIVES / NOISE_WORDS)

        right *= pull[:, None]
        right += push @ wrong
        self.inputs.ascend(words, means.T @ right, rate)
        outputs, rows = np.unique(np.hstack([batch.targets, noise]), return_inverse=True)
        cells = pull, rows[: len(batch)], np.arange(len(batch) + 1)
        gradient = sparse.csc_array(cells, (len(outputs), len(batch))) @ hidden
        np.add.at(gradient, rows[len(batch) :], push.T @ hidden)
        self.outputs.ascend(outputs, gradient, rate)


class _AdagradRows:
    """Vectors with one Adagrad step size each, so that common and rare words both converge."""

    def __init__(self, vectors: np.ndarray) -> None:
        self.vectors = vectors.astype(np.float32)
        self._squares = np.full(len(vectors), DAMPING, np.float32)

    def ascend(self, rows: np.ndarray, gradient: np.ndarray, rate: float) -> None:
        self._squares[rows] += np.vecdot(gradient, gradient)
        self.vectors[rows] += gradient * (rate / np.sqrt(self._squares[rows]))[:, None]


def _averaging_matrix(contexts: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
    """The distinct words, and the matrix that takes their vectors to each context's mean."""
    present = contexts >= 0
    sizes = present.sum(axis=1)
    words, columns = np.unique(contexts[present], return_inverse=True)
    cells = (1 / sizes).astype(np.float32).repeat(sizes), columns, np.append(0, np.cumsum(sizes))
    return words, sparse.csr_array(cells, (len(contexts), len(words)))


def _sigmoid(scores: np.ndarray) -> np.ndarray:
    """Several times as fast as SciPy's `expit`, which has no vector instructions."""
    return 0.5 + 0.5 * np.tanh(0.5 * scores)
