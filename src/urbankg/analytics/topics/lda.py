"""Latent Dirichlet allocation (Blei et al. 2003), and how many topics to give it."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from urbankg.knee import knee
from urbankg.workers import on_threads

type Counts = sparse.sparray | sparse.spmatrix | np.ndarray

CANDIDATES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30, 50)
HELD_OUT_SHARE = 0.2
SEARCH_CELLS = 20_000  # non-zero counts that the choice of a topic number looks at
BATCH_VALUES = 6_000_000  # non-zero counts times topics that are in memory at once


@dataclass(eq=False, repr=False)
class LDA(TransformerMixin, BaseEstimator):
    """Fitted by collapsed variational inference (CVB0; Asuncion et al. 2009).

    CVB0 is the Gibbs sampler's update with expected counts for drawn ones. It suits documents of
    a few words, and updates all of them in one array operation. `doc_topic_prior` defaults to
    1 / `n_topics`. `components_` holds one distribution over the words for each topic.
    """

    n_topics: int = 10
    _: KW_ONLY
    doc_topic_prior: float | None = None
    topic_word_prior: float = 0.1
    n_init: int = 3
    max_iter: int = 200
    tol: float = 1e-3
    random_state: int | None = 0

    def fit(self, X: Counts, y: None = None) -> LDA:
        """Learn topics from a document-by-word count matrix; a huge one is sampled."""
        random = np.random.default_rng(self.random_state)
        counts = _some_documents(_as_counts(X), BATCH_VALUES // self.n_topics, random)
        fits = [self._infer(counts, None, random) for _ in range(self.n_init)]
        _, self.components_ = min(fits, key=lambda fit: perplexity(counts, *fit))
        return self

    def transform(self, X: Counts) -> np.ndarray:
        """Each document's shares of the topics."""
        counts = _as_counts(X)
        batch = counts.indptr[:-1].astype(np.int64) * self.n_topics // BATCH_VALUES
        parts = np.split(np.arange(counts.shape[0]), np.flatnonzero(np.diff(batch)) + 1)
        random = np.random.default_rng(self.random_state)
        return np.vstack([self._infer(counts[part], self.components_, random)[0] for part in parts])

    def _infer(
        self, counts: sparse.csr_array, known: np.ndarray | None, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Documents' topic shares, and topics' word shares, which stay fixed if `known`."""
        alpha, beta = self.doc_topic_prior or 1 / self.n_topics, self.topic_word_prior
        document, word = counts.tocoo().coords
        by_document = _summing(counts.data, document, counts.shape[0])
        by_word = _summing(counts.data, word, counts.shape[1])
        shape = (counts.shape[1], self.n_topics)
        start = random.gamma(2.0, size=shape) if known is None else known.T
        fixed = start.astype(np.float32)[word]
        # One row for each word of each document: how likely it is to come from each topic.
        belief = _normalised(fixed)
        for _ in range(self.max_iter if counts.nnz else 0):
            update = (by_document @ belief + alpha)[document]
            update -= belief
            if known is None:
                of_word = by_word @ belief + beta
                update *= of_word[word] - belief
                update /= of_word.sum(axis=0) - belief
            else:
                update *= fixed
            step = _normalised(np.maximum(update, 1e-20, out=update)) - belief
            # With full steps, the two words of a short document would swap topics for ever.
            belief += 0.8 * step
            if np.abs(step, out=step).sum() < self.tol * counts.nnz:
                break
        in_document, of_word = (by_document @ belief).astype(float), by_word @ belief
        return _normalised(in_document + alpha), _normalised(of_word.T.astype(float) + beta)


def perplexity(counts: Counts, shares: np.ndarray, components: np.ndarray) -> float:
    """exp(-mean log p(word)) over the counted words, given documents' topic shares."""
    cells = sparse.coo_array(counts)
    likelihood = np.einsum("ij,ij->i", shares[cells.row], components.T[cells.col])
    return float(np.exp(-np.average(np.log(likelihood), weights=cells.data)))


def held_out_perplexities(counts: Counts, *, seed: int = 0) -> dict[int, float]:
    """For each candidate number of topics, the perplexity of a fifth of the words, left unseen."""
    random = np.random.default_rng(seed)
    seen = _some_documents(_as_counts(counts), SEARCH_CELLS, random)
    unseen = seen.copy()
    unseen.data = random.binomial(seen.data.astype(int), HELD_OUT_SHARE).astype(np.float32)
    seen = _as_counts(seen - unseen)
    usable = seen.sum(axis=1) > 0
    seen, unseen = seen[usable], unseen[usable]
    if not unseen.sum():
        return {}
    most = min(seen.shape[0], len(np.unique(seen.indices)))

    def trial(number: int) -> tuple[int, float]:
        model = LDA(number, n_init=3 if number <= 10 else 1, tol=3e-3, random_state=seed).fit(seen)
        return number, perplexity(unseen, model.transform(seen), model.components_)

    numbers = [number for number in CANDIDATES if number <= most]
    return dict(on_threads(trial, numbers, "Choosing the number of topics"))


def elbow(curve: dict[int, float]) -> int:
    """The number of topics after which a falling curve gains little more; 1 if it never falls."""
    if not curve:
        return 1
    numbers, best = np.array(list(curve)), np.minimum.accumulate(list(curve.values()))
    return int(numbers[np.argmax(best == best[knee(numbers, best)])])


def _as_counts(counts: Counts) -> sparse.csr_array:
    matrix = sparse.csr_array(counts, dtype=np.float32, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _some_documents(
    counts: sparse.csr_array, cells: int, random: np.random.Generator
) -> sparse.csr_array:
    if counts.nnz <= cells:
        return counts
    order = random.permutation(counts.shape[0])
    enough = np.searchsorted(np.cumsum(np.diff(counts.indptr)[order]), cells) + 1
    return counts[np.sort(order[:enough])]


def _summing(weights: np.ndarray, group: np.ndarray, groups: int) -> sparse.csr_array:
    """The matrix that adds up weighted rows by their group."""
    return sparse.csr_array((weights, (group, np.arange(len(group)))), shape=(groups, len(group)))


def _normalised(rows: np.ndarray) -> np.ndarray:
    return rows / np.einsum("ij->i", rows)[:, None]
