"""What the built-in model learns from in one place: labelled ground, and weak labels."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from urbankg.analytics.features import FeatureExtractor
from urbankg.analytics.features.extractor import Feature
from urbankg.analytics.features.map_objects import common_channels
from urbankg.analytics.landuse.built_in.model import CLASSES, MAP, POIS, READS
from urbankg.geometry import Plane
from urbankg.kg.evidence import Evidence
from urbankg.kg.graph import Graph
from urbankg.kg.labels import MIN_COVERAGE, LabelSet

CELL_METRES = 320  # a square of 0.1 km², like the regions that bounds are checked on
SPOTS_A_SIDE = 4
SPOTS_A_CELL = SPOTS_A_SIDE**2
# Objects that say something of the ground under them, and how many to take from one place.
WEAK_LABELS = {
    "houses": ("^building=(house|detached|semidetached_house|terrace|bungalow|residential)$", 900),
    "flats": ("^building=apartments$", 300),
    "works": ("^building=(industrial|warehouse|factory|manufacture)$", 300),
    "offices": ("^building=(commercial|office)$", 150),
    "stores": ("^building=(retail|supermarket)$", 150),
    "schools": ("^building=(school|university|college|hospital)$", 150),
    "shops": ("^shop=", 150),
    "other buildings": ("^building=yes$", 900),
}
# Of the things that only OpenStreetMap lists, a model for files of POIs must know nothing.
_NOT_IN_DIRECTORIES = {
    *("POIs", "trees", "gates", "stiles and cattle grids", "street crossings and signals"),
    *("swimming pools", "signs of open country", "utility plant", "car parks"),
}
_BUILT_UP = 5  # buildings, POIs and roads in a cell


@dataclass(frozen=True)
class Examples:
    """Rows are the spots of whole cells, and then the weakly labelled objects.

    `use` is the number of a row's class, or -1. `kind` is its number in `WEAK_LABELS`, or -1 for
    the spot of a cell. `inputs` and `features` are keyed by `MAP` and `POIS`.
    """

    inputs: dict[str, np.ndarray]
    features: dict[str, list[Feature]]
    use: np.ndarray
    kind: np.ndarray
    built_up: np.ndarray  # for each cell

    @property
    def cells(self) -> np.ndarray:
        """The classes of the spots, one row a cell."""
        return self.use[self.kind < 0].reshape(-1, SPOTS_A_CELL)


class _Directory(Evidence):
    """POIs as a provider lists them: a campus or a park is there, but only as one point."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, hide_labels=False)

    def shown(self, label: str, rows: pl.DataFrame) -> pl.DataFrame:
        return super().shown(label, rows).with_columns(area=pl.lit(None, pl.Float64))


def read_examples(graph: Graph, seed: int = 0) -> Examples:
    """From a graph that holds one extract, with OpenStreetMap's land use as its labels."""
    evidence, labels, random = Evidence(graph), LabelSet.read(graph), np.random.default_rng(seed)
    objects = pl.concat(evidence.places(label) for label in ("Building", "POI", "Road"))
    plane, channels = Plane.of(objects), common_channels()
    listed = [c for c in channels if c.group == "pois" and c.name not in _NOT_IN_DIRECTORIES]
    extractors = {
        name: FeatureExtractor(view, plane, groups=READS[name], channels=chosen)
        for name, view, chosen in ((MAP, evidence, channels), (POIS, _Directory(graph), listed))
    }
    number = np.array([CLASSES.index(name) for name in labels.classes])[
        labels.shares.argmax(axis=1)
    ]

    def use_at(xy: np.ndarray) -> np.ndarray:
        return np.pad(number, (0, 1), constant_values=-1)[labels.parcel_at(xy, plane)]

    mapped = np.vstack([part.xy for part in extractors[MAP].points])
    cells, built_up = _candidate_cells(mapped, plane.xy(objects), random)
    offsets = np.indices((SPOTS_A_SIDE, SPOTS_A_SIDE)).reshape(2, -1).T
    within = (offsets + random.random((len(cells), SPOTS_A_CELL, 2))) / SPOTS_A_SIDE
    spots = (cells[:, None] + within) * CELL_METRES
    use = use_at(spots.reshape(-1, 2)).reshape(len(cells), -1)
    coverage = (use >= 0).mean(axis=1)
    labelled = coverage >= MIN_COVERAGE
    strata = (
        (labelled & built_up, 450),
        (labelled & ~built_up, 450),
        (~labelled & (coverage > 0), 150),
    )
    kept = np.concatenate([random.permutation(np.flatnonzero(rows))[:n] for rows, n in strata])
    weak, kind = _weakly_labelled(evidence, plane, random)
    xy = np.vstack([*spots[kept], weak])
    return Examples(
        {name: extractor.at(xy).astype(np.float16) for name, extractor in extractors.items()},
        {name: extractor.features for name, extractor in extractors.items()},
        np.concatenate([*use[kept], use_at(weak)]),
        np.pad(kind, (len(xy) - len(weak), 0), constant_values=-1),
        built_up[kept],
    )


def _candidate_cells(
    evidence: np.ndarray, objects: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Cells near any evidence, more of those with many objects, and whether each is built up."""
    occupied, count = np.unique((objects // CELL_METRES).astype(int), axis=0, return_counts=True)
    odds = count**0.5 / (count**0.5).sum()
    busy = random.choice(occupied, min(len(occupied), 900), replace=False, p=odds)
    touched = random.permutation(np.unique((evidence // CELL_METRES).astype(int), axis=0))[:6000]
    around = np.indices((5, 5)).reshape(2, -1).T - 2
    near = np.unique((touched[:, None] + around).reshape(-1, 2), axis=0)
    cells = np.unique(np.vstack([random.permutation(near)[:2500], busy]), axis=0)
    key = np.array([1 << 32, 1])
    return cells, np.isin(cells @ key, occupied[count >= _BUILT_UP] @ key)


def _weakly_labelled(
    evidence: Evidence, plane: Plane, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    tagged = pl.concat(
        evidence.places(label).join(evidence.tags(label), on="id", maintain_order="left")
        for label in ("Building", "POI")
    )
    parts = [
        random.permutation(plane.xy(tagged.filter(pl.col("tag").str.contains(pattern))))[:most]
        for pattern, most in WEAK_LABELS.values()
    ]
    xy = np.vstack(parts)
    kind = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return xy + random.normal(0, 6, xy.shape), kind  # the yard counts too, not only the middle
