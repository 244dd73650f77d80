"""The default model: learn from the described parcels, and choose classes for a good macro-F1."""

import numpy as np
import shapely

from urbankg.analytics.landcover.task import some_of_each
from urbankg.analytics.parcels.answers import Answers
from urbankg.analytics.parcels.description import Describer
from urbankg.analytics.parcels.ensemble import Ensemble, Roles
from urbankg.analytics.parcels.known import Job, Known
from urbankg.kg.evidence import Evidence
from urbankg.progress import stage, track
from urbankg.workers import partition

MAX_EXAMPLES = 5000
_BATCH = 5000
_CLASS_HURDLE, _GROUP_HURDLE, _GROUP_WEIGHT = 0.12, 0.41, 3
_RAREST = 0.005
_LEAST_ODDS = 0.2  # of the chosen class against the most probable
_FEWEST = 5  # a class with fewer examples is named only where it is the most probable


def answer(
    evidence: Evidence, known: Known, shapes: np.ndarray, jobs: list[Job], *, seed: int
) -> Answers:
    """`shapes` are the known parcels, followed by any others."""
    samples = [rows[some_of_each(known.fine[rows], MAX_EXAMPLES, seed)] for rows, _ in jobs]
    studied = np.unique(np.concatenate(samples))
    others = np.setdiff1d(np.concatenate([job.questions for job in jobs]), studied)
    with stage("Describing the parcels"):
        describer = Describer(evidence, known.plane, shapes, mapped=known.mapped)
        matrix, roles = describer.describe(studied)
    models = [
        _Model(matrix[np.searchsorted(studied, sample)], roles, known, sample, job, seed)
        for job, sample in track([*zip(jobs, samples, strict=True)], "Learning the classes")
    ]
    answers = Answers.blank(len(shapes), len(known.names))

    def ask(rows: np.ndarray, features: np.ndarray) -> None:
        for job, model in zip(jobs, models, strict=True):
            if (asked := np.isin(rows, job.questions)).any():
                found = model.answer(features[asked])
                answers.probabilities[rows[asked]] = found.probabilities
                answers.chosen[rows[asked]] = found.chosen

    ask(studied, matrix)
    for part in track(partition(shapely.bounds(shapes[others])[:, :2], _BATCH), "Classifying"):
        ask(others[part], describer.describe(others[part])[0])
    return answers


class _Model:
    """It learns the finest classes even when asked for groups, which is more accurate."""

    def __init__(
        self, X: np.ndarray, roles: Roles, known: Known, rows: np.ndarray, job: Job, seed: int
    ) -> None:
        seen, y = np.unique(known.fine[rows], return_inverse=True)
        counts = np.bincount(known.fine[job.examples])[seen]
        self._thinning = np.bincount(y) / counts
        self._merge = known.merge[seen]
        self._grouping = known.grouping
        self._counts = counts @ self._merge
        self._ensemble = Ensemble(X, y, roles, seed=seed) if len(seen) > 1 else None

    def answer(self, X: np.ndarray) -> Answers:
        fine = self._ensemble.probabilities(X) if self._ensemble else np.ones((len(X), 1))
        odds = fine / self._thinning @ self._merge
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        return Answers(probabilities, choose(probabilities, self._counts, self._grouping))


def choose(probabilities: np.ndarray, counts: np.ndarray, grouping: np.ndarray) -> np.ndarray:
    """The class that adds most to the expected macro-F1 of the classes and of their groups.

    Naming a class raises its F1 by (probability - F1 / 2) / its frequency, so a rare class is
    worth naming at lower odds. The hurdles stand for half the F1 of a rare class and of a group.
    """

    def gain(chances: np.ndarray, frequency: np.ndarray, hurdle: float) -> np.ndarray:
        return (chances - hurdle) / (frequency + _RAREST)

    prior = counts / counts.sum()
    merit = gain(probabilities, prior, _CLASS_HURDLE)
    of_groups = gain(probabilities @ grouping, prior @ grouping, _GROUP_HURDLE)
    merit += _GROUP_WEIGHT * of_groups @ grouping.T
    least_odds = np.where(counts >= _FEWEST, _LEAST_ODDS, 1)
    is_plausible = probabilities >= probabilities.max(axis=1, keepdims=True) * least_odds
    return np.where(is_plausible, merit, -np.inf).argmax(axis=1)
