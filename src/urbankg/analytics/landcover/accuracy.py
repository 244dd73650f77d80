"""The accuracy figures of land-cover mapping, beside those of the majority class."""

from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix


def accuracy(observed: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """Overall and balanced accuracy, the same by class, and the confusion matrix.

    Producer's accuracy is a class's recall, user's accuracy its precision, and balanced accuracy
    the mean producer's accuracy of the classes that were observed. A figure of no samples is None.
    """
    names = sorted({*map(str, observed), *map(str, predicted)})
    # The spare label keeps scikit-learn from warning about a table of one class.
    table = confusion_matrix(observed, predicted, labels=[*names, ""])[:-1, :-1]
    right, truth, claimed = np.diag(table), table.sum(axis=1), table.sum(axis=0)
    seen = truth > 0
    return {
        "samples": int(table.sum()),
        "balanced_accuracy": float(np.mean(right[seen] / truth[seen])),
        "overall_accuracy": float(right.sum() / table.sum()),
        "majority": {
            "class": names[truth.argmax()],
            "balanced_accuracy": 1 / int(seen.sum()),
            "overall_accuracy": float(truth.max() / table.sum()),
        },
        "classes": {
            name: {
                "samples": int(truth[row]),
                "producers_accuracy": float(right[row] / truth[row]) if truth[row] else None,
                "users_accuracy": float(right[row] / claimed[row]) if claimed[row] else None,
                "classified_as": dict(zip(names, table[row].tolist(), strict=True)),
            }
            for row, name in enumerate(names)
        },
    }
