"""A semantic space of tags, in which those that occur in like surroundings lie together."""

from collections.abc import Callable, Sequence

import numpy as np

from urbankg.embeddings.tag_spaces.corpora import BlockCorpus, Corpus, NearestCorpus
from urbankg.embeddings.tag_spaces.objects import placed_words
from urbankg.embeddings.tag_spaces.word2vec import train
from urbankg.embeddings.vectors import TagSpace
from urbankg.errors import InputError
from urbankg.kg.evidence import Evidence
from urbankg.options import Names, check_positive, one_of
from urbankg.progress import stage

TAG_SPACES = ("cooccurrence", "word2vec")

Blocks = Callable[[], Sequence[np.ndarray]]


def tag_space(
    evidence: Evidence,
    method: str = "cooccurrence",
    *,
    corpus: str = "nearest",
    objects: Names = "pois",
    level: int = 2,
    neighbours: int = 30,
    radius: float = 1000,
    window: int = 5,
    dimensions: int = 100,
    epochs: int = 5,
    workers: int | None = None,
    blocks: Blocks | None = None,
    seed: int = 0,
) -> TagSpace:
    """A vector for every word of `evidence.words`.

    The corpus "blocks" calls `blocks` for the nested road blocks, coarsest level first.
    `workers` threads search for neighbours, by default one for each core.
    """
    by_blocks = one_of("corpus", corpus, ["nearest", "blocks"]) == "blocks"
    check_positive(dimensions=dimensions, epochs=epochs, workers=workers)
    with stage("Learning the tag space"):
        places = placed_words(evidence, objects, level)
        text: Corpus
        if not by_blocks:
            text = NearestCorpus(
                places,
                neighbours=neighbours,
                radius=radius,
                window=window,
                workers=workers,
                seed=seed,
            )
        elif blocks is None:
            raise InputError("The corpus 'blocks' needs road blocks. Use `embed` to get them.")
        else:
            text = BlockCorpus(places, blocks(), window=window, seed=seed)
        return learn_space(text, method, dimensions=dimensions, epochs=epochs, seed=seed)


def learn_space(
    text: Corpus, method: str, *, dimensions: int, epochs: int = 5, seed: int
) -> TagSpace:
    if one_of("tag space", method, TAG_SPACES) == "word2vec":
        # Each corpus is trained as in the paper that defines it.
        skip_gram = isinstance(text, BlockCorpus)
        matrix = train(text, dimensions=dimensions, epochs=epochs, skip_gram=skip_gram, seed=seed)
    else:
        from urbankg.embeddings.tag_spaces.cooccurrence import factorise  # loads scikit-learn

        matrix = factorise(text, dimensions=dimensions, seed=seed)
    return TagSpace(text.words, matrix, text.counts)
