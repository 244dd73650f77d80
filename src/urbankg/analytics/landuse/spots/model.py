"""The spot model: the built-in networks, the city's own, and the user's corrections."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from urbankg.analytics.estimators.network import Network
from urbankg.analytics.features import FeatureExtractor
from urbankg.analytics.features.sampling import points_in
from urbankg.analytics.landuse.built_in.model import CLASSES, BuiltIn, with_field_odds
from urbankg.analytics.landuse.inputs import AUTO, Inputs
from urbankg.analytics.landuse.model_file import Model
from urbankg.analytics.landuse.spots.context import Context
from urbankg.analytics.landuse.spots.corrections import MAX_SPOTS, Corrections
from urbankg.analytics.landuse.spots.sampling import sample
from urbankg.analytics.landuse.spots.training import ask
from urbankg.analytics.landuse.spots.trust import Trust
from urbankg.analytics.landuse.study_area import ALL_FOLDS, StudyArea, in_classes

MEMBERS_A_FOLD = 2
_BATCH = 2000  # spots at a time, which keeps the members' outputs small
_USUAL_WEIGHT = 0.8  # the chance of being labelled, where the labels cannot tell it


class Answer(NamedTuple):
    """A row for each spot. `weight` is its say in its region, and `trust` the local labels' say."""

    chances: np.ndarray
    weight: np.ndarray
    trust: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """`network` learnt `own_classes` from local labels. The built-in chances are among its inputs.

    With `trusts`, one for each fold and a last one for `ALL_FOLDS`, both models are joined.
    """

    built_in: BuiltIn | None = None
    network: Network | None = None
    own_classes: tuple[str, ...] = ()
    trusts: tuple[Trust, ...] = ()
    corrections: Corrections | None = None

    @property
    def classes(self) -> list[str]:
        return list(self.own_classes) if self.network and not self.trusts else CLASSES

    def prior(self, features: np.ndarray) -> np.ndarray:
        """The built-in chances; no column without a built-in model."""
        return self.built_in.chances(features) if self.built_in else features[:, :0]

    def ask(
        self,
        features: np.ndarray,
        context: np.ndarray,
        xy: np.ndarray,
        fold: int,
        prior: np.ndarray | None = None,
    ) -> Answer:
        """Nothing that the answer rests on has seen the labels of `fold`."""
        ones = np.ones((len(features), 1), np.float32)
        prior = self.prior(features) if prior is None else prior
        if self.network is None:
            odds = self.trusts[fold].field_odds if self.trusts else 1
            answer = Answer(with_field_odds(prior, odds), ones, 0 * ones)
        else:
            chosen = fold * MEMBERS_A_FOLD + np.arange(MEMBERS_A_FOLD)
            members = self.network if fold == ALL_FOLDS else self.network.members(chosen)
            answer = Answer(*ask(members, np.hstack([features, as_inputs(prior), context])), ones)
            if self.trusts:
                local = in_classes(answer.chances, self.own_classes, CLASSES)
                chances, trust = self.trusts[fold].join(prior, local)
                answer = Answer(chances, trust * answer.weight + (1 - trust) * _USUAL_WEIGHT, trust)
        if self.corrections:
            return answer._replace(chances=self.corrections.apply(answer.chances, xy, fold))
        return answer

    def ask_many(
        self,
        features: np.ndarray,
        context: np.ndarray,
        xy: np.ndarray,
        fold: np.ndarray,
        prior: np.ndarray | None = None,
    ) -> Answer:
        """As `ask`, with a fold for each spot."""
        groups = [np.flatnonzero(fold == value) for value in np.unique(fold)]
        chunks = [own[n:][:_BATCH] for own in groups for n in range(0, len(own), _BATCH)]
        answers = [
            self.ask(
                features[c], context[c], xy[c], fold[c[0]], None if prior is None else prior[c]
            )
            for c in chunks
        ]
        order = np.argsort(np.concatenate(chunks))
        return Answer(*(np.vstack(parts)[order] for parts in zip(*answers, strict=True)))


@dataclass(frozen=True, kw_only=True)
class SpotModel(Predictor):
    """With the evidence that it reads."""

    extractor: FeatureExtractor
    context: Context

    def ask_at(
        self, xy: np.ndarray, context_of: Callable[[np.ndarray], np.ndarray], fold: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Answer]]:
        """Row numbers and their answers. Workers measure and predict a partition at a time."""
        ask = Predictor(**{f.name: getattr(self, f.name) for f in fields(Predictor)}).ask_many
        return self.extractor.apply(
            lambda rows: partial(ask, context=context_of(rows), xy=xy[rows], fold=fold[rows]), xy
        )

    def corrected(self, area: StudyArea) -> SpotModel:
        """With the user's corrections. A large polygon counts as up to three small ones."""
        labels = area.known_labels
        if labels is None or not labels.corrected.any() or {*labels.classes} - {*self.classes}:
            return self
        shapes = area.plane.to_metres(labels.shapes[labels.corrected])
        xy, owner = points_in(shapes, 100, least=2, most=6)
        weight = (np.maximum(np.bincount(owner) / 2, 1) / np.bincount(owner))[owner]
        kept = sample(weight > 0, MAX_SPOTS, area.seed)
        xy, weight = xy[kept], weight[kept].astype(np.float32)
        region = KDTree(area.plane.xy(area.regions)).query(xy)[1]
        fold = area.held_out[region]
        said = self.ask_many(self.extractor.at(xy), self.context.of(region, fold), xy, fold).chances
        known = in_classes(labels.shares_at(xy, area.plane), labels.classes, self.classes)
        return replace(self, corrections=Corrections(xy, said, known, weight, fold))

    def to_model(self, groups: tuple[str, ...]) -> Model:
        trusts = [[t.by_class.tolist(), t.drawn.tolist(), t.field_odds] for t in self.trusts]
        built_in = self.built_in and [self.built_in.name, self.built_in.field_odds]
        details = {"edges": True, "built_in": built_in, "trusts": trusts}
        arrays = self.network.to_arrays() if self.network else {}
        channels = self.extractor.channels
        return Model(AUTO, list(self.own_classes), groups, channels, arrays, details)

    @classmethod
    def from_model(cls, area: StudyArea, model: Model, inputs: Inputs) -> SpotModel:
        extractor, built_in = area.extractor_of(model), model.details.get("built_in")
        return cls(
            extractor=extractor,
            context=Context(area, inputs if model.arrays else Inputs()),
            built_in=BuiltIn.on(extractor, *built_in) if built_in else None,
            network=Network.from_arrays(model.arrays) if model.arrays else None,
            own_classes=tuple(model.classes),
            trusts=tuple(
                Trust(np.array(by_class), np.array(drawn), odds)
                for by_class, drawn, odds in model.details.get("trusts", ())
            ),
        )


def as_inputs(built_in: np.ndarray) -> np.ndarray:
    return np.log(built_in + 0.02)
