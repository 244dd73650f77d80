"""Heads: scikit-learn estimators that map a row of numbers to a mix of classes."""

from urbankg.analytics.estimators.base import ShareHead
from urbankg.analytics.estimators.forest import ShareForest
from urbankg.analytics.estimators.mlp import FCLDL, ShareMLP
from urbankg.options import one_of

__all__ = ["FCLDL", "HEADS", "ShareForest", "ShareHead", "ShareMLP", "make_head"]

HEADS: dict[str, type[ShareHead]] = {
    "fc-ldl": FCLDL,
    "mlp": ShareMLP,
    "random-forest": ShareForest,
}


def make_head(name: str, seed: int = 0) -> ShareHead:
    """An unfitted head with its default settings."""
    return HEADS[one_of("head", name, HEADS)]().set_params(random_state=seed)
