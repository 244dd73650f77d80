"""Reading a knee off a curve, as the papers do by eye."""

import numpy as np


def knee(x: np.ndarray, y: np.ndarray) -> int:
    """The index of the point that lies furthest below the line between a curve's ends.

    A curve that nowhere sags below that line has no knee, and gives its last point.

    >>> knee(np.arange(5), np.array([90, 40, 12, 11, 10]))
    2
    """
    sag = np.interp(x, x[[0, -1]], y[[0, -1]]) - y
    return int(sag.argmax()) if sag.max() > 1e-9 * np.abs(y).max() else len(y) - 1
