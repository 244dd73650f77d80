"""From word counts to one vector for each area, by TF-IDF."""

import numpy as np
from scipy import sparse

from urbankg.embeddings.tag_spaces.objects import Counts, count_in_polygons
from urbankg.embeddings.vectors import Vectors
from urbankg.kg.evidence import Evidence
from urbankg.options import Names


def tfidf(counts: sparse.csr_array) -> sparse.csr_array:
    """count × ln((areas + 1) / areas with the word). The 1 keeps a word that is everywhere."""
    spread = np.bincount(counts.indices, minlength=counts.shape[1])
    rarity = np.log((counts.shape[0] + 1) / np.maximum(spread, 1))
    return sparse.csr_array(counts * rarity.astype(np.float32))


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    lengths = np.sqrt((matrix * matrix).sum(axis=1))
    return sparse.csr_array(matrix / np.where(lengths > 0, lengths, 1)[:, None])


def weighted_means(counts: Counts, space: Vectors) -> np.ndarray:
    """Each area's TF-IDF-weighted mean word vector; zeros where it has no word of the space."""
    vectors = space.of(counts.words)
    weights = tfidf(counts.matrix)
    totals = weights @ vectors.any(axis=1).astype(np.float32)
    return (weights @ vectors / np.where(totals > 0, totals, 1)[:, None]).astype(np.float32)


def polygon_vectors(
    evidence: Evidence, polygons: np.ndarray, space: Vectors, *, objects: Names
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean vector of each WGS84 polygon, and the number of objects in it.

    A word's rarity is taken among the polygons given, so pass those to be compared in one call.
    """
    counts = count_in_polygons(evidence, polygons, objects, level=2)
    return weighted_means(counts, space), counts.matrix.sum(axis=1).astype(int)
