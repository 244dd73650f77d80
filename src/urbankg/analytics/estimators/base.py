"""What the heads share: checked inputs, a score, and a fitted state of plain arrays."""

from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from urbankg.errors import InputError


class ShareHead(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Learns rows of shares. A missing input (NaN) stands for its column's training mean.

    A head is a dataclass of its settings, which leaves `==` and `repr` to scikit-learn.
    """

    STATE: ClassVar[tuple[str, ...]]  # the fitted attributes that `_predict` reads

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """`y` has a column for each class, of shares or areas: its rows are scaled to sum to 1."""
        inputs = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan")
        shares = _as_shares(y, len(inputs))
        known = np.count_nonzero(~np.isnan(inputs), axis=0)
        self.mean_ = np.nansum(inputs, axis=0) / np.maximum(known, 1)
        # As if one more row held every class, so that none is ever ruled out.
        self.prior_ = (shares.sum(axis=0) + 1 / shares.shape[1]) / (len(shares) + 1)
        self._fit(self._filled(inputs), shares)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Shares that sum to 1 in each row."""
        check_is_fitted(self)
        inputs = validate_data(
            self,
            X,
            reset=False,
            dtype=np.float64,
            ensure_all_finite="allow-nan",
            ensure_min_samples=0,
        )
        return self._predict(self._filled(inputs))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: np.ndarray | None = None) -> float:
        """Minus the mean KL divergence: scikit-learn's searches take higher to be better."""
        predicted = self.predict(X)
        divergence = rel_entr(_as_shares(y, len(predicted)), predicted).sum(axis=1)
        return -float(np.average(divergence, weights=sample_weight))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """All that `predict` needs, as numbers that load without pickle."""
        check_is_fitted(self)
        return {name: getattr(self, f"{name}_") for name in ("mean", "prior", *self.STATE)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """The head that gave these arrays, ready to predict."""
        head = cls()
        try:
            for name in ("mean", "prior", *cls.STATE):
                setattr(head, f"{name}_", np.asarray(arrays[name]))
            head.n_features_in_ = len(head.mean_)
            sound = head._is_sound() and _is_like(head.predict(head.mean_[None])[0], head.prior_)
        except LookupError, TypeError, ValueError:
            sound = False
        if not sound:
            raise InputError(f"These are not the arrays of a {cls.__name__}. Train it again.")
        return head

    def _filled(self, inputs: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(inputs), self.mean_, inputs)

    def _fit(self, inputs: np.ndarray, shares: np.ndarray) -> None:
        raise NotImplementedError

    def _predict(self, inputs: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _is_sound(self) -> bool:
        """Whether loaded arrays hold up in ways that one trial prediction would not show."""
        return True


def _is_like(shares: np.ndarray, prior: np.ndarray) -> bool:
    return shares.shape == prior.shape and bool(np.isfinite(shares).all())


def _as_shares(amounts: ArrayLike, rows: int) -> np.ndarray:
    shares = np.asarray(amounts, float)
    if shares.ndim != 2 or len(shares) != rows:
        raise InputError(
            f"y has the shape {shares.shape}. Give {rows} rows, with a column for each class."
        )
    totals = shares.sum(axis=1, keepdims=True)
    bad = ~np.isfinite(totals[:, 0]) | (totals[:, 0] <= 0) | (shares < 0).any(axis=1)
    if bad.any():
        raise InputError(
            f"Row {bad.argmax()} of y is all zero, negative or missing. "
            "Leave out the rows whose shares are unknown."
        )
    return shares / totals
