"""The parcels of a label set as examples: one outline and one class each."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely

from urbankg.analytics.evaluation.classes import MAX_CLASSES, UNKNOWN, largest_class
from urbankg.analytics.features.sampling import means_by, points_in
from urbankg.errors import InputError, TooFewLabelsError
from urbankg.geometry import Plane
from urbankg.kg.graph import Graph
from urbankg.kg.labels import LabelSet

POINT_RADIUS = 30  # metres; a labelled point stands for a disc
MIN_PARCELS = 10
_HOW_TO_GET_PARCELS = "Use a larger extract, or add parcels with `urbankg ingest landuse`."


@dataclass(frozen=True)
class Examples:
    """Training parcels. One with shares has its largest class, and on a tie `UNKNOWN`.

    `names` are what is predicted: the label set's classes, or their groups. For each parcel,
    `classes` is an index into `names`, and `fine` one into the label set's classes. The 0/1 matrix
    `merge` maps the label set's classes to `names`, and `grouping` maps `names` to `groups`.
    """

    name: str
    layers: tuple[str, ...]  # the label set and its corrections
    parcels: pl.DataFrame
    plane: Plane
    shapes: np.ndarray
    names: list[str]
    classes: np.ndarray
    fine: np.ndarray
    merge: np.ndarray
    groups: list[str]
    grouping: np.ndarray
    mapped: bool = True  # False for synthetic outlines

    @property
    def labelled(self) -> np.ndarray:
        return self.classes != UNKNOWN

    @property
    def is_point(self) -> np.ndarray:
        return self.parcels["area"].fill_null(0).to_numpy() == 0


def read_examples(graph: Graph, name: str | None, *, groups: bool = False) -> Examples:
    try:
        labels = LabelSet.read(graph, name)
    except TooFewLabelsError:
        raise TooFewLabelsError(
            f"The graph has no known land use to learn from. {_HOW_TO_GET_PARCELS}"
        ) from None
    if len(labels.classes) > MAX_CLASSES:
        raise InputError(
            f"The labels {labels.name!r} have {len(labels.classes)} classes, and `classify` takes "
            f"up to {MAX_CLASSES}. Check that --class-column named the right column."
        )
    if groups and not any(labels.groups):
        raise InputError(
            f"The classes of {labels.name!r} have no groups. Leave out --groups, or give them "
            "groups with `urbankg ingest landuse --classes`."
        )
    group_names, grouping = labels.group_matrix()
    names, merge = labels.classes, np.eye(len(labels.classes))
    if groups:
        names, merge, grouping = group_names, grouping, np.eye(len(group_names))
    parcels = labels.parcels.drop("layer")
    plane, shapes = Plane.of(parcels), labels.shapes.copy()
    points = shapely.get_dimensions(shapes) == 0
    shapes[points] = plane.to_degrees(
        shapely.buffer(plane.to_metres(shapes[points]), POINT_RADIUS, quad_segs=3)
    )
    shares = _corrected_shares(labels, plane.to_metres(shapes), plane)
    classes = largest_class(shares @ merge)
    # With shares, the largest class need not be in the largest group.
    fine = (shares * merge.T[classes]).argmax(axis=1)
    examples = Examples(
        labels.name,
        tuple(layer.name for layer in labels.sources),
        parcels,
        plane,
        shapes,
        names,
        classes,
        fine,
        merge,
        group_names,
        grouping,
    )
    _check_variety(examples)
    return examples


def _corrected_shares(labels: LabelSet, shapes: np.ndarray, plane: Plane) -> np.ndarray:
    """A parcel that lies mostly under corrections takes their classes."""
    if not labels.corrected.any():
        return labels.shares
    xy, owner = points_in(shapes, 1, most=16)
    top = labels.parcel_at(xy, plane)
    covered = means_by(owner, labels.shares[top] * (labels.corrected[top] & (top >= 0))[:, None])
    return np.where(covered.sum(axis=1, keepdims=True) > 0.5, covered, labels.shares)


def _check_variety(examples: Examples) -> None:
    seen = np.unique(examples.classes[examples.labelled])
    if (count := examples.labelled.sum()) < MIN_PARCELS:
        raise TooFewLabelsError(
            f"Only {count} parcels of {examples.name!r} have one largest class, and it takes "
            f"{MIN_PARCELS} to learn from. {_HOW_TO_GET_PARCELS}"
        )
    if len(seen) == 1:
        raise TooFewLabelsError(
            f"Every parcel of {examples.name!r} is {examples.names[seen[0]]!r}, so there is "
            "nothing to tell apart. Add parcels of other classes with `urbankg ingest landuse`."
        )
