"""Fitting the spot model to a city, with whatever labels that has."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from urbankg.analytics.estimators.network import Network
from urbankg.analytics.landuse.built_in.model import CLASSES, BuiltIn, network_for, with_field_odds
from urbankg.analytics.landuse.inputs import Inputs
from urbankg.analytics.landuse.spots.context import Context
from urbankg.analytics.landuse.spots.model import MEMBERS_A_FOLD, SpotModel, as_inputs
from urbankg.analytics.landuse.spots.pooling import Measured, Pooled, pool_spots
from urbankg.analytics.landuse.spots.sampling import Spots, sample, training_spots
from urbankg.analytics.landuse.spots.training import MemberView, fit_network
from urbankg.analytics.landuse.spots.trust import Trust
from urbankg.analytics.landuse.study_area import MIN_LABELLED, StudyArea, in_classes
from urbankg.errors import TooFewLabelsError
from urbankg.progress import stage
from urbankg.workers import on_threads

_SPOTS_IN_MEMORY = 150_000
_SAMPLE = 30_000  # spots that stand for the whole city
_PARTS = 8  # for the threads
_LEAST_TRUST = 0.05  # below it for every class, a local model would change nothing


def fit_and_predict(area: StudyArea, inputs: Inputs) -> tuple[Pooled, SpotModel]:
    """A region with any label is predicted by parts of the model that saw none of its fold."""
    with stage("Measuring the surroundings"):
        extractor = area.extractor(inputs.groups)
        name, labels = network_for(extractor), area.known_labels
        joined = name is not None and (labels is None or {*labels.classes} <= {*CLASSES})
        if not joined:
            _check_own_labels(area, has_built_in=name is not None)
        spots = Spots.of(area)
        taught, drawn = training_spots(area, spots), sample(spots.hectares > 0, _SAMPLE, area.seed)
        # A second pass over the area repeats much work, and is worth it only to save memory.
        count = len(spots.xy)
        early = np.arange(count) if count <= _SPOTS_IN_MEMORY else np.union1d(taught, drawn)
        measured = extractor.at(spots.xy[early])
    model = SpotModel(extractor=extractor, context=Context(area, Inputs()))
    prior = measured[:, :0]
    if name:
        built_in = BuiltIn.on(extractor, name)
        prior = np.vstack(on_threads(built_in.chances, np.array_split(measured, _PARTS)))
        sampled = np.searchsorted(early, drawn)
        built_in = built_in.adapted(prior[sampled], spots.hectares[drawn])
        prior = with_field_odds(prior, built_in.field_odds)
        model = replace(model, built_in=built_in)
        if joined and len(taught):
            model = replace(model, trusts=tuple(_trusts(area, spots, drawn, prior[sampled])))
    if not joined or _can_teach(area, spots, taught, model.trusts):
        model = replace(model, context=Context(area, inputs), own_classes=(*area.labels.classes,))
        rows = np.searchsorted(early, taught)
        network = _fit(
            area, model, spots, taught, np.hstack([measured[rows], as_inputs(prior[rows])])
        )
        model = replace(model, network=network)
    model = model.corrected(area)
    with stage("Predicting"):
        known = Measured(early, measured, prior)
        return pool_spots(area, model, spots, area.held_out, measured=known), model


def _check_own_labels(area: StudyArea, *, has_built_in: bool) -> None:
    try:
        area.check_labels()
    except TooFewLabelsError as error:
        if has_built_in:
            raise
        raise TooFewLabelsError(
            "The built-in model needs some 200 buildings and roads, or as many POIs of several "
            f"known kinds. {error}"
        ) from None


def _trusts(
    area: StudyArea, spots: Spots, rows: np.ndarray, chances: np.ndarray
) -> Iterator[Trust]:
    labels = in_classes(spots.labels[rows], area.labels.classes, CLASSES)
    hectares = spots.hectares[rows] * np.count_nonzero(spots.hectares) / max(len(rows), 1)
    fold = area.folds.fold[spots.region[rows]]
    for held_out in range(area.folds.count + 1):  # the last holds out nothing
        seen = fold != held_out
        yield Trust.measure(chances[seen], labels[seen], hectares[seen], spots.xy[rows[seen]])


def _can_teach(
    area: StudyArea, spots: Spots, taught: np.ndarray, trusts: tuple[Trust, ...]
) -> bool:
    return bool(
        np.count_nonzero(area.coverage) >= MIN_LABELLED
        and area.folds.count > 1
        and spots.labels[taught].any(axis=0).sum() > 1
        and trusts[-1].by_class.max() > _LEAST_TRUST
    )


def _fit(
    area: StudyArea, model: SpotModel, spots: Spots, taught: np.ndarray, features: np.ndarray
) -> Network:
    regions, region = np.unique(spots.region[taught], return_inverse=True)
    views = []
    for fold in range(area.folds.count):
        weights = (area.folds.fold[regions] != fold)[region].astype(float)
        views += MEMBERS_A_FOLD * [MemberView(weights, model.context.of(regions, fold))]
    coverage = area.coverage[regions][region]
    return fit_network(features, spots.labels[taught], coverage, region, views, area.seed)
