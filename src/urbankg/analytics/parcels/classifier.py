"""Classifying new polygons, or the known parcels fold by fold, with either model."""

from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
import shapely

from urbankg.analytics.evaluation.classes import Confusion
from urbankg.analytics.evaluation.folds import random_folds, spatial_folds
from urbankg.analytics.evaluation.out_of_fold import NO_FOLD, training_masks
from urbankg.analytics.parcels import auto, paper
from urbankg.analytics.parcels.examples import Examples
from urbankg.analytics.parcels.synthetic import are_unlike, synthetic_examples
from urbankg.embeddings.tag_spaces.pooling import polygon_vectors
from urbankg.embeddings.tag_spaces.space import Blocks
from urbankg.errors import InputError, TooFewLabelsError
from urbankg.kg.evidence import Evidence
from urbankg.progress import notice, track

RANDOM_FOLDS = 10  # as in the paper
REACH = 2000  # metres
_CELL = 250


@dataclass(frozen=True)
class Classified:
    """For each polygon: every class's probability, and the number of the `chosen` class.

    `support` counts the examples of each class that the polygon's model learnt from.
    """

    probabilities: np.ndarray
    chosen: np.ndarray
    fold: np.ndarray
    support: np.ndarray
    scores: dict[str, Any] = field(default_factory=dict)

    def take(self, rows: np.ndarray) -> Classified:
        arrays = self.probabilities, self.chosen, self.fold, self.support
        probabilities, chosen, fold, support = (each[rows] for each in arrays)
        return Classified(probabilities, chosen, fold, support, self.scores)

    def probability_of(self, classes: np.ndarray) -> np.ndarray:
        return self.probabilities[np.arange(len(classes)), classes]


class ParcelClassifier:
    """A `configuration` asks for the paper's method, and None for the default model."""

    def __init__(self, evidence: Evidence, known: Examples, blocks: Blocks, *, seed: int) -> None:
        self.evidence, self.known, self._seed = evidence, known, seed
        self._space = cache(partial(paper.block_space, evidence, cache(blocks), seed=seed))
        self._aggregated = cache(lambda: paper.aggregated(known, evidence))
        self._places = pl.concat(evidence.places(label) for label in ("POI", "Building", "Road"))
        if self._places.is_empty():
            raise InputError(
                "The graph has no POIs, buildings or roads to tell land use by. Add some with "
                "`urbankg ingest osm` or `urbankg ingest pois`."
            )

    def classify(self, shapes: np.ndarray, configuration: paper.Configuration | None) -> Classified:
        self._check_reach(shapes)
        known, _ = self._samples(configuration)
        if configuration is None and are_unlike(known, shapes, seed=self._seed):
            known = synthetic_examples(known, shapes, seed=self._seed)
        fold = np.repeat([NO_FOLD, 0], [len(known.shapes), len(shapes)])
        found, _ = self._predict(known, np.concatenate([known.shapes, shapes]), fold, configuration)
        return found.take(fold == 0)

    def cross_validate(self, configuration: paper.Configuration | None, split: str) -> Classified:
        """With `aggregate`, the merged parcels are scored, and their parts get their class."""
        known, sample = self._samples(configuration)
        # The folds depend on where the parcels are, never on their classes.
        folds = (
            spatial_folds(known.parcels, seed=self._seed)
            if split == "spatial"
            else random_folds(np.ones(len(known.shapes), bool), seed=self._seed, count=RANDOM_FOLDS)
        )
        found, usable = self._predict(known, known.shapes, folds.fold, configuration)
        observed, chosen = known.classes[usable], found.chosen[usable]
        summary = {"split": split, "folds": folds.count, "block_metres": round(folds.block_metres)}
        summary |= scores(observed, chosen, known.names)
        if 1 < len(known.groups) < len(known.names):
            group = known.grouping.argmax(axis=1)
            summary["groups"] = scores(group[observed], group[chosen], known.groups)
        return replace(found, scores=summary).take(sample)

    def compare(self, split: str) -> pl.DataFrame:
        """Table 5 of the paper, and a row each for the default model and the majority class."""
        rows = []
        for configuration in track([*paper.CONFIGURATIONS, None], "Comparing the configurations"):
            found = self.cross_validate(configuration, split).scores
            row = {name: found[name] for name in ("parcels", "macro_f1", "accuracy")}
            row |= {f"f1_{name}": of["f1"] for name, of in found["classes"].items()}
            rows.append({"configuration": str(configuration or "auto"), **row})
        majority = {name: found["majority"][name] for name in ("macro_f1", "accuracy")}
        rows.append({"configuration": "majority class", "parcels": found["parcels"], **majority})
        return pl.DataFrame(rows)

    def _check_reach(self, shapes: np.ndarray) -> None:
        plane = self.known.plane
        cells = np.unique((plane.xy(self._places) / _CELL).round(), axis=0)
        near, _ = shapely.STRtree(shapely.points(cells * _CELL)).query_nearest(
            plane.to_metres(shapes), max_distance=REACH, all_matches=False
        )
        if not len(near):
            raise InputError(
                "No polygon lies near anything in the graph. Check their coordinate system "
                "(--crs), and that --db is the graph of their city."
            )
        if far := len(shapes) - len(near):
            notice(
                f"{far} polygons have nothing mapped within {REACH} m. Their classes are guesses."
            )

    def _samples(self, configuration: paper.Configuration | None) -> tuple[Examples, np.ndarray]:
        if configuration and configuration.aggregate:
            return self._aggregated()
        return self.known, np.arange(len(self.known.shapes))

    def _predict(
        self,
        known: Examples,
        shapes: np.ndarray,
        fold: np.ndarray,
        configuration: paper.Configuration | None,
    ) -> tuple[Classified, np.ndarray]:
        """The `shapes` begin with the known parcels. Also returns which of those were usable."""
        usable = known.labelled
        if configuration:
            space, kinds = self._space(configuration.objects), paper.OBJECTS[configuration.objects]
            vectors, objects = polygon_vectors(self.evidence, shapes, space, objects=kinds)
            usable = paper.usable(known, objects, configuration)
        trains = [known.classes[usable & train[: len(usable)]] for train in training_masks(fold)]
        if not all(map(len, trains)):
            raise TooFewLabelsError(
                f"The parcels of {known.name!r} that can be learnt from lie on one spot, so none "
                "can be held out. Use a larger extract."
            )
        support = np.array([np.bincount(y, minlength=len(known.names)) for y in trains])[fold]
        if configuration:
            probabilities = paper.predict(vectors, known, usable, fold, seed=self._seed)
            chosen = probabilities.argmax(axis=1)
        else:
            probabilities = auto.predict(self.evidence, known, shapes, fold, seed=self._seed)
            chosen = auto.choose(probabilities, support, known.grouping)
        return Classified(probabilities, chosen, fold, support), usable


def scores(observed: np.ndarray, predicted: np.ndarray, names: list[str]) -> dict[str, Any]:
    """F-scores, beside those of the majority class. Classes are numbered as in `names`."""
    matrix = Confusion.of(observed, predicted, len(names))
    baseline = matrix.baseline()
    precision, recall, f1 = np.nan_to_num([matrix.precision, matrix.recall, matrix.f1]).tolist()
    return {
        "parcels": len(observed),
        "macro_f1": matrix.macro_f1,
        "accuracy": matrix.accuracy,
        "majority": {
            "class": names[matrix.support.argmax()],
            "macro_f1": baseline.macro_f1,
            "accuracy": baseline.accuracy,
        },
        "classes": {
            name: {"parcels": sum(row), "precision": precision[n], "recall": recall[n], "f1": f1[n]}
            | {"classified_as": {names[other]: count for other, count in enumerate(row) if count}}
            for n, (name, row) in enumerate(zip(names, matrix.counts.tolist(), strict=True))
        },
    }
