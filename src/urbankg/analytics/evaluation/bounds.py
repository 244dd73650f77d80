"""A conformal bound on each region's largest share error."""

import numpy as np
from scipy.optimize import nnls

from urbankg.analytics.evaluation.folds import Folds
from urbankg.analytics.evaluation.out_of_fold import cross_predict
from urbankg.kg.labels import Observed

CONFIDENCE = 0.9
_LEAST_SCALE = 0.005
# Labelled regions cannot show how wrong the model is far from all of them, so this is not fitted.
_SCALE_A_NOVELTY = 0.25


def error_bounds(
    shares: np.ndarray, observed: Observed, folds: Folds, doubt: np.ndarray, novelty: np.ndarray
) -> np.ndarray:
    """An expected error for each region, times the factor that covers 90% of held-out errors.

    The expected error grows with `doubt`, the model's own uncertainty, and with `novelty`, how
    unlike the labelled regions a region is.
    """
    labelled = observed.labelled
    worst = np.abs(observed.shares - shares).max(axis=1)
    doubt = np.maximum(doubt, 0)
    usual = np.quantile(novelty[labelled], CONFIDENCE) + 1e-6
    signs = np.column_stack(
        [np.ones(len(doubt)), doubt, doubt**0.5, np.minimum(novelty / usual, 2)]
    )

    def expected(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        return signs[test] @ nnls(signs[labelled & train], worst[labelled & train])[0]

    scale = _LEAST_SCALE + _SCALE_A_NOVELTY * np.maximum(novelty / usual - 1, 0)
    scale += cross_predict(expected, folds.fold)
    ratios = np.sort(worst[labelled] / scale[labelled])
    factor = ratios[min(int(np.ceil(CONFIDENCE * (len(ratios) + 1))), len(ratios)) - 1]
    largest_possible = np.maximum(shares.max(axis=1), 1 - shares.min(axis=1))
    return np.minimum(factor * scale, np.minimum(largest_possible, 1))
