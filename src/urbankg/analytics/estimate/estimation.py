"""Cross-validating a number on the units where it is known, and estimating it for all regions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.spatial import KDTree

from urbankg.analytics.estimate.features import BUILT_AREA, LAND, RegionFeatures
from urbankg.analytics.estimate.intervals import Intervals, share_held
from urbankg.analytics.estimate.model import BoostedTrees, Line
from urbankg.analytics.evaluation.folds import spatial_folds
from urbankg.analytics.evaluation.out_of_fold import cross_predict, training_masks
from urbankg.errors import InputError
from urbankg.geometry import Plane
from urbankg.kg.views.observations import Observations
from urbankg.workers import on_threads

MIN_UNITS = 10
REASONS = 3
_NEAREST = 5
_LEAST_LAND = 0.05  # a sliver of land would otherwise get a huge density


@dataclass(frozen=True)
class Estimates:
    """`rows` has `value`, `low`, `high`, `observed` and `reasons`, and `folds`, for each region."""

    rows: pl.DataFrame
    folds: np.ndarray  # -1 where nothing was observed
    summary: dict[str, Any]


def estimate(
    regions: pl.DataFrame,
    mapped: np.ndarray,
    features: RegionFeatures,
    known: Observations,
    *,
    seed: int = 0,
) -> Estimates:
    """`regions` has `lon`, `lat` and `area`. Those with no `mapped` land get no estimate.

    An observed region's estimate comes from the model that held it out, and any other's is the
    mean of all folds' models.
    """
    land = regions["area"].to_numpy() * np.where(mapped > 0, np.maximum(mapped, _LEAST_LAND), 0)
    on_land = np.flatnonzero(known.parts @ land > 0)
    parts, values = known.parts[on_land], known.values[on_land]
    if len(values) < MIN_UNITS:
        raise InputError(
            f"{known.name} is known for {len(values)} {known.units} on mapped land, and learning "
            f"needs {MIN_UNITS}. Add more, or use smaller regions."
        )
    size = parts @ land
    averaging = sparse.diags_array(1 / size) @ parts @ sparse.diags_array(land)
    x, plane = averaging @ features.matrix, Plane.of(regions)
    xy = averaging @ plane.xy(regions)
    lon, lat = plane.lonlat(*xy.T)
    folds = spatial_folds(pl.DataFrame({"lon": lon, "lat": lat}), seed=seed)
    if folds.count < 2:
        raise InputError(f"{known.name} is known at one place only. Add values from elsewhere.")
    # A count is learnt as a density, which does not depend on the size of its unit.
    exposure = size if known.is_count else np.ones(len(size))
    region_exposure = land if known.is_count else np.ones(len(land))
    y, built = values / exposure, features.subjects.index(BUILT_AREA)

    def fit(train: np.ndarray) -> BoostedTrees:
        return BoostedTrees.fit(
            x[train], y[train], exposure[train], built, is_density=known.is_count, seed=seed
        )

    models = on_threads(fit, training_masks(folds.fold), f"Learning {known.name}")
    by_fold = np.array([model.predict(features.matrix) for model in models]) * region_exposure
    if (values >= 0).all():
        by_fold = by_fold.clip(0)
    gathering = parts if known.is_count else averaging
    held_out = (gathering @ by_fold.T)[np.arange(len(values)), folds.fold]
    covered = parts.sum(axis=0)
    region_fold = np.where(covered > 0, folds.fold[parts.argmax(axis=0)], -1)
    value = np.where(
        region_fold < 0, by_fold.mean(axis=0), by_fold[region_fold, np.arange(len(land))]
    )

    observed = _shared_out(parts, values, value, known.is_count)
    low, high = _bounds(values, held_out, value, size, land, known)
    reasons = _reasons(models, region_fold, features)
    rows = pl.DataFrame({"value": value, "low": low, "high": high, "reasons": reasons})
    rows = rows.select(pl.when(pl.Series(land > 0)).then(pl.all()))
    baselines = _baselines(y, exposure, x[:, built], xy, folds.fold, known.is_count)
    summary = {
        "quantity": known.name,
        "kind": "count" if known.is_count else "rate",
        "regions": int((land > 0).sum()),
        "scored_on": known.units,
        "observed": len(values),
        "folds": folds.count,
        "block_metres": round(folds.block_metres),
        **scores(values, held_out),
        "intervals_hold": round(share_held(values, held_out, folds.fold), 3),
        "baselines": {name: scores(values, each) for name, each in baselines.items()},
    }
    return Estimates(rows.with_columns(observed=observed), region_fold, summary)


def scores(observed: np.ndarray, estimated: np.ndarray) -> dict[str, float]:
    errors = estimated - observed
    squared = float(np.mean(errors**2))
    return {
        "r2": round(1 - squared / float(observed.var()), 4) if np.ptp(observed) else 0.0,
        "rmse": float(f"{squared**0.5:.5g}"),
        "mae": float(f"{np.abs(errors).mean():.5g}"),
    }


def _shared_out(
    parts: sparse.csr_array, values: np.ndarray, estimates: np.ndarray, is_count: bool
) -> np.ndarray:
    """Each region's observed value: a polygon's rate as it is, and its count split as estimated."""
    covered = parts.sum(axis=0)
    if not is_count:
        return (parts.T @ values) / np.where(covered > 0, covered, np.nan)
    weights = estimates + 1e-12
    return np.where(covered > 0, weights * (parts.T @ (values / (parts @ weights))), np.nan)


def _bounds(
    values: np.ndarray,
    held_out: np.ndarray,
    estimates: np.ndarray,
    size: np.ndarray,
    land: np.ndarray,
    known: Observations,
) -> tuple[np.ndarray, np.ndarray]:
    """90% intervals. Counts known only by polygon get them from the polygons' errors per area."""
    if known.is_count and known.units != "regions":
        densities = estimates / np.where(land > 0, land, 1)
        low, high = np.multiply(
            Intervals.fit(values / size, held_out / size).around(densities), land
        )
    else:
        low, high = Intervals.fit(values, held_out).around(estimates)
    return low.clip(0) if (values >= 0).all() else low, high


def _baselines(
    y: np.ndarray,
    exposure: np.ndarray,
    built: np.ndarray,
    xy: np.ndarray,
    fold: np.ndarray,
    is_count: bool,
) -> dict[str, np.ndarray]:
    """What one would estimate without a model, on the same folds."""

    def guesses(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        mean = np.full(test.sum(), np.average(y[train], weights=exposure[train]))
        line = Line.fit(built[train], y[train], exposure[train] ** 2)(built[test])
        near = KDTree(xy[train]).query(xy[test], range(1, min(_NEAREST, train.sum()) + 1))[1]
        nearest = np.average(y[train][near], axis=1, weights=exposure[train][near])
        return np.column_stack([mean, line, nearest])

    mean, line, nearest = cross_predict(guesses, fold).T
    found = {
        "mean density" if is_count else "mean": mean,
        "regression on building area": line.clip(0) if is_count else line,
        "nearest observations": nearest,
    }
    return {name: estimates * exposure for name, estimates in found.items()}


def _reasons(
    models: list[BoostedTrees], region_fold: np.ndarray, features: RegionFeatures
) -> pl.Series:
    """The subjects that move each region's estimate most, as in "houses (+); tracks (-)"."""
    subjects, subject = np.unique(features.subjects, return_inverse=True)
    summing = sparse.eye_array(len(subjects), format="csr", dtype=np.float32)[subject]
    # TreeSHAP is slow, and the folds' models agree on what matters, so one stands for the mean.
    groups = [np.flatnonzero(np.maximum(region_fold, 0) == fold) for fold in range(len(models))]
    effects = np.zeros((len(region_fold), len(subjects)), np.float32)

    def explain(fold: int) -> None:
        if len(rows := groups[fold]):
            effects[rows] = models[fold].effects(features.matrix[rows]) @ summing

    on_threads(explain, range(len(models)), "Finding reasons")
    effects[:, subjects == LAND] = 0  # it only corrects the area that a density applies to
    strongest = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :REASONS]
    texts = [
        "; ".join(f"{subjects[n]} ({'+' if row[n] > 0 else '-'})" for n in chosen if row[n])
        for row, chosen in zip(effects, strongest, strict=True)
    ]
    return pl.Series(texts)
