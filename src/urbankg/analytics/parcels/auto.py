"""The default model: learn from the described parcels, and choose classes for a good macro-F1."""

import numpy as np
import shapely

from urbankg.analytics.landcover.task import some_of_each
from urbankg.analytics.parcels.answers import Answers
from urbankg.analytics.parcels.description import Describer
from urbankg.analytics.parcels.ensemble import Ensemble
from urbankg.analytics.parcels.known import Job, Known
from urbankg.kg.evidence import Evidence
from urbankg.progress import stage, track
from urbankg.workers import partition

MAX_EXAMPLES = 6000
_BATCH = 10_000
_RARITY_POWER = 0.25
_RAREST = 0.003


def answer(
    evidence: Evidence, known: Known, shapes: np.ndarray, jobs: list[Job], *, seed: int
) -> Answers:
    """`shapes` are the known parcels, followed by any others."""
    samples = [rows[some_of_each(known.fine[rows], MAX_EXAMPLES, seed)] for rows, _ in jobs]
    studied = np.unique(np.concatenate(samples))
    others = np.setdiff1d(np.concatenate([job.questions for job in jobs]), studied)
    with stage("Describing the parcels"):
        describer = Describer(evidence, known.plane, shapes)
        matrix = describer.describe(studied).matrix
    models = [
        _Model(matrix[np.searchsorted(studied, sample)], sample, job, known, seed)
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
        ask(others[part], describer.describe(others[part]).matrix)
    return answers


class _Model:
    """It learns the finest classes even when asked for groups, which is more accurate."""

    def __init__(self, X: np.ndarray, rows: np.ndarray, job: Job, known: Known, seed: int) -> None:
        seen, y = np.unique(known.fine[rows], return_inverse=True)
        counts = np.bincount(known.fine[job.examples])[seen]
        self._thinning = np.bincount(y) / counts
        self._merge = known.merge[seen]
        self._prior = counts @ self._merge / counts.sum()
        self._ensemble = Ensemble(X, y, seed=seed) if len(seen) > 1 else None

    def answer(self, X: np.ndarray) -> Answers:
        fine = self._ensemble.probabilities(X) if self._ensemble else np.ones((len(X), 1))
        odds = fine / self._thinning @ self._merge
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        merit = probabilities / (self._prior + _RAREST) ** _RARITY_POWER
        return Answers(probabilities, merit.argmax(axis=1))
