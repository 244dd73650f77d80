"""The built-in model, fitted to the features that one graph has."""

from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

import numpy as np

from urbankg.analytics.estimators.network import Network, softmax
from urbankg.analytics.features import FeatureExtractor
from urbankg.analytics.features.source import Channel
from urbankg.analytics.landuse.model_file import Model

CLASSES = [
    *("agricultural", "cemetery", "civic", "commercial", "industrial", "military", "natural"),
    *("recreation", "religious", "residential", "retail", "transportation", "utility"),
]
# One network reads any map with buildings or roads. The other reads POIs alone, from further away.
MAP, POIS = "map", "pois"
READS = {MAP: ("pois", "buildings", "roads", "lines"), POIS: ("pois",)}
FIELDS, NATURE = CLASSES.index("agricultural"), CLASSES.index("natural")
_MAP_CHANNELS = {Channel("buildings", "buildings"), Channel("roads", "roads and paths")}
_LEAST_OBJECTS = 200
_ADAPTATION = 0.75  # 1 would follow the city's own estimate fully, and can run away


@cache
def read_shipped(name: str) -> Model:
    file = files(__package__) / f"{name}.model"
    return Model.from_bytes(file.read_bytes(), f"built-in {name}")


def network_for(extractor: FeatureExtractor) -> str | None:
    """`MAP` or `POIS`, or None where the evidence is too thin for a useful map."""
    amounts = dict(zip(extractor.counted, extractor.points.totals, strict=True))
    if amounts.keys() & _MAP_CHANNELS:
        return MAP if sum(amounts.get(c, 0) for c in _MAP_CHANNELS) >= _LEAST_OBJECTS else None
    # POIs without categories, or all of one kind, say only where the town is.
    kinds = [amounts.get(c, 0) for c in read_shipped(POIS).channels if c.name != "named POIs"]
    return POIS if sum(kinds) - max(kinds) >= _LEAST_OBJECTS else None


@dataclass(frozen=True)
class BuiltIn:
    """`network` reads the first columns of an extractor. `field_odds` is this city's own factor."""

    name: str
    network: Network
    field_odds: float = 1.0

    @classmethod
    def on(cls, extractor: FeatureExtractor, name: str, field_odds: float = 1.0) -> BuiltIn:
        """What the graph lacks counts as 0, and what the model does not know has no weight."""
        model = read_shipped(name)
        network = Network.from_arrays(model.arrays)
        row = {tuple(feature): n for n, feature in enumerate(model.details["features"])}
        rows = [row.get((*feature.channel, feature.measure), -1) for feature in extractor.features]
        network.weights[0] = np.pad(network.weights[0], ((0, 0), (0, 1), (0, 0)))[:, rows]
        return cls(name, network, field_odds)

    def chances(self, features: np.ndarray) -> np.ndarray:
        """Of each of `CLASSES`."""
        chances = softmax(self.network.outputs(features)).mean(axis=0)
        return with_field_odds(chances, self.field_odds)

    def error_bounds(self, doubt: np.ndarray, area: np.ndarray) -> np.ndarray:
        """Multiples of regions' doubt that held 9 times in 10, in places left out of training."""
        areas, factors = zip(*read_shipped(self.name).details["bound_factors"], strict=True)
        return doubt * np.interp(np.log(area), np.log(areas), factors)

    def adapted(self, chances: np.ndarray, hectares: np.ndarray) -> BuiltIn:
        """With the odds of fields that suit a city, given the `chances` on a sample of it.

        Much open land could be fields or nature, and the part that can be told says which is
        commoner here: a damped form of the adjustment of Saerens, Latinne and Decaestecker (2002).
        """
        usual, odds = read_shipped(self.name).details["field_odds"], 1.0
        for _ in range(10):
            sums = hectares @ with_field_odds(chances, odds)
            prior = 0.03 * (sums[FIELDS] + sums[NATURE]) + 10
            odds = float((sums[FIELDS] / usual + prior) / (sums[NATURE] + prior)) ** _ADAPTATION
        return replace(self, field_odds=odds)


def with_field_odds(chances: np.ndarray, odds: float) -> np.ndarray:
    fields, nature = chances[:, FIELDS], chances[:, NATURE]
    moved = chances.copy()
    moved[:, FIELDS] = (fields + nature) * odds * fields / (odds * fields + nature + 1e-30)
    moved[:, NATURE] = np.maximum(fields + nature - moved[:, FIELDS], 0)
    return moved
