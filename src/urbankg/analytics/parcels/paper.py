"""The method of the paper on land use at scale: word2vec of tags, TF-IDF and a random forest."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from urbankg.analytics.evaluation.out_of_fold import NO_FOLD, predict_held_out, training_masks
from urbankg.analytics.parcels.examples import Examples
from urbankg.analytics.parcels.outlines import read_lines
from urbankg.embeddings.tag_spaces.space import Blocks, tag_space
from urbankg.embeddings.vectors import TagSpace
from urbankg.errors import TooFewLabelsError
from urbankg.geometry import repair, shape_columns
from urbankg.kg.evidence import Evidence

OBJECTS = {"pois": "pois", "all": "pois,buildings,roads"}
AGGREGATION_METRES = 30
MAX_EXAMPLES = 50_000
TREES = 100


@dataclass(frozen=True)
class Configuration:
    objects: str = "all"
    aggregate: bool = False
    filtered: bool = False

    def __str__(self) -> str:
        """As table 5 words it."""
        sample = "filtered sample" if self.filtered else "all sample"
        scale = f"agg{AGGREGATION_METRES}" if self.aggregate else "no agg"
        return f"{sample}, {scale}, {'poi' if self.objects == 'pois' else 'all feature'}"


CONFIGURATIONS = [Configuration(*row) for row in product(OBJECTS, (False, True), (False, True))]


def block_space(evidence: Evidence, blocks: Blocks, objects: str, *, seed: int) -> TagSpace:
    """The paper's word2vec space of a configuration's `objects`."""
    return tag_space(
        evidence, "word2vec", corpus="blocks", blocks=blocks, objects=OBJECTS[objects], seed=seed
    )


def usable(known: Examples, counts: np.ndarray, configuration: Configuration) -> np.ndarray:
    """Which parcels are samples. The filter keeps those with more than one object inside."""
    kept = known.labelled & ((counts[: len(known.shapes)] > 1) | (not configuration.filtered))
    if kept.sum() < 2:
        raise TooFewLabelsError(
            f"Fewer than two parcels of {known.name!r} are left for the configuration "
            f"'{configuration}'. Use a larger extract, or leave out --filtered."
        )
    return kept


def predict(
    vectors: np.ndarray, known: Examples, kept: np.ndarray, fold: np.ndarray, *, seed: int
) -> np.ndarray:
    """Out-of-fold probabilities of the rows that have a fold, learnt from the `kept` parcels."""
    from sklearn.ensemble import RandomForestClassifier

    asked = np.flatnonzero(fold != NO_FOLD)

    def votes(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(kept & train[: len(kept)])
        rows = np.random.default_rng(seed).permutation(rows)[:MAX_EXAMPLES]
        forest = RandomForestClassifier(TREES, n_jobs=-1, random_state=seed)
        # Threads would add up the trees' votes in a different order each time.
        forest.fit(vectors[rows], known.classes[rows]).set_params(n_jobs=1)
        columns = np.eye(len(known.names))[forest.classes_]
        return forest.predict_proba(vectors[asked[test]]) @ columns

    probabilities = np.zeros((len(vectors), len(known.names)))
    probabilities[asked] = predict_held_out(training_masks(fold), fold[asked], votes)
    return probabilities


def aggregated(known: Examples, evidence: Evidence) -> tuple[Examples, np.ndarray]:
    """Parcels of one class within 30 m joined, unless a main road runs between them.

    Also returns the number of each parcel's aggregate.
    """
    shapes = repair(known.plane.to_metres(known.shapes))
    a, b = shapely.STRtree(shapes).query(shapes, "dwithin", AGGREGATION_METRES)
    alike = (a < b) & (known.classes[a] == known.classes[b]) & known.labelled[a]
    a, b = a[alike], b[alike]
    roads = shapely.STRtree(read_lines(evidence, known.plane)["main roads"])
    parted, _ = roads.query(shapely.shortest_line(shapes[a], shapes[b]), "crosses")
    a, b = np.delete(a, parted), np.delete(b, parted)
    links = sparse.coo_array((np.ones(len(a)), (a, b)), shape=(len(shapes),) * 2)
    _, whole = connected_components(links, directed=False)
    order = np.argsort(whole, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(whole[order])) + 1)
    joined = np.array([shapely.union_all(known.shapes[rows]) for rows in members])
    first = np.array([rows[0] for rows in members])
    merged = replace(
        known,
        parcels=shape_columns(joined),
        shapes=joined,
        classes=known.classes[first],
        fine=known.fine[first],
    )
    return merged, whole
