"""Cross-validation: each row is predicted by the model that was fitted without its fold.

`fold` has a number from 0 for each row. Rows with `NO_FOLD`, such as unlabelled ones, are never
held out, and get the mean prediction of all folds' models.
"""

from collections.abc import Callable, Sequence

import numpy as np

from urbankg.progress import track

NO_FOLD = -1


def cross_predict(
    fit_predict: Callable[[np.ndarray, np.ndarray], np.ndarray], fold: np.ndarray
) -> np.ndarray:
    """`fit_predict(train, test)` takes two masks, and returns a row for each of `test`.

    >>> y, fold = np.array([1.0, 3, 8, 0]), np.array([0, 0, 1, NO_FOLD])
    >>> cross_predict(lambda train, test: np.full(test.sum(), y[train].max()), fold).tolist()
    [8.0, 8.0, 3.0, 5.5]
    """
    return predict_held_out(training_masks(fold), fold, fit_predict)


def training_masks(fold: np.ndarray) -> list[np.ndarray]:
    """For each fold, the rows outside it."""
    return [fold != number for number in range(fold.max() + 1)]


def predict_held_out[Model](
    models: Sequence[Model],
    fold: np.ndarray,
    predict: Callable[[Model, np.ndarray], np.ndarray],
    title: str | None = None,
) -> np.ndarray:
    """`cross_predict` for models that are fitted already, so that rows can come in batches."""
    total = None
    for number, model in enumerate(track(models, title) if title else models):
        if (test := (fold == number) | (fold == NO_FOLD)).any():
            predicted = predict(model, test)
            total = np.zeros((len(fold), *predicted.shape[1:])) if total is None else total
            total[test] += predicted
    assert total is not None, "there are no rows to predict"
    total[fold == NO_FOLD] /= len(models)
    return total
