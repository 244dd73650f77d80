"""Word2vec's training examples: a target word, and the words in a window around it.

A city has a few hundred distinct tags but can have millions of words of text. The ten-thousandth
example of a tag teaches nothing new, so examples are sampled by the rarest word of their context.
The choice does not look at the target, which leaves P(target | context), the thing to be learnt,
as it is.
"""

from dataclasses import dataclass

import numpy as np

from urbankg.embeddings.tag_spaces.corpora import Corpus, Sentences
from urbankg.embeddings.vectors import TooSmallError

SUBSAMPLING = 1e-3  # word2vec's threshold: words above this frequency are often skipped
EXAMPLES_PER_WORD = 1000  # in an epoch
WORDS_PER_SIDE = 10  # of a wider window, so many evenly spaced words are read


@dataclass(frozen=True)
class WordContexts:
    """Each row of `contexts` holds the words that predict one of `targets`, padded with -1."""

    contexts: np.ndarray
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: np.ndarray) -> WordContexts:
        return WordContexts(self.contexts[rows], self.targets[rows])

    def pairs(self) -> WordContexts:
        """Skip-gram's examples: each context word predicts the target alone."""
        rows, columns = np.nonzero(self.contexts >= 0)
        return WordContexts(self.contexts[rows, columns, None], self.targets[rows])


def sample_examples(
    corpus: Corpus, *, epochs: int, skip_gram: bool, random: np.random.Generator
) -> list[WordContexts]:
    """Independent samples for several epochs, from one pass over the text."""
    ratio = SUBSAMPLING * corpus.counts.sum() / corpus.counts
    survival = np.minimum(np.sqrt(ratio) + ratio, 1)
    # One use of a word stands in the contexts of window + 1 targets on average.
    reads = min(corpus.window, WORDS_PER_SIDE) + 1
    uses = corpus.counts * corpus.uses_per_object() * survival * reads
    # The last entry is for the padding.
    chance = np.append(np.minimum(EXAMPLES_PER_WORD / uses, 1), 0).astype(np.float32)
    parts: list[list[WordContexts]] = [[] for _ in range(epochs)]
    has_neighbours = False
    for text in corpus.sentences():
        has_neighbours |= bool((text.lengths > 1).any())
        # Most sentences hold only common words, and can go before any window is laid over them.
        best = np.maximum.reduceat(chance[text.tokens], text.starts)
        for part in parts:
            kept = np.flatnonzero(random.random(len(best)) < best)
            examples, sentence = windows(text[kept], corpus.window, survival, random)
            ceiling = best[kept][sentence]
            if skip_gram:
                ceiling = ceiling.repeat((examples.contexts >= 0).sum(axis=1))
                examples = examples.pairs()
            wanted = chance[examples.contexts].max(axis=1)
            part.append(examples[random.random(len(examples)) * ceiling < wanted])
    if not has_neighbours:
        raise TooSmallError("no two objects lie near each other", "neighbours")
    return [
        WordContexts(np.vstack([e.contexts for e in part]), np.hstack([e.targets for e in part]))
        for part in parts
    ]


def windows(
    text: Sentences, window: int, survival: np.ndarray, random: np.random.Generator
) -> tuple[WordContexts, np.ndarray]:
    """An example for each word that survives subsampling, and the number of its sentence.

    As in word2vec, each window's reach is drawn from 1 to `window`, so near words count more.
    """
    survives = random.random(len(text.tokens)) < survival[text.tokens]
    tokens = text.tokens[survives]
    sentence = np.arange(len(text.lengths), dtype=np.int32).repeat(text.lengths)[survives]
    lengths = np.bincount(sentence, minlength=len(text.lengths))
    end = np.cumsum(lengths)[sentence]
    start = end - lengths[sentence]
    place = np.arange(len(tokens))
    reach = random.integers(1, window, len(tokens), endpoint=True)
    side = min(window, WORDS_PER_SIDE)
    contexts = np.full((len(tokens), 2, side), -1, np.int32)
    for step in range(side):
        gap = 1 + step * np.maximum(reach, side) // side
        for direction, near in enumerate([place - gap, place + gap]):
            inside = (gap <= reach) & (near >= start) & (near < end)
            contexts[inside, direction, step] = tokens[near[inside]]
    return WordContexts(contexts.reshape(len(tokens), 2 * side), tokens), sentence
