"""Why a polygon seems to be of one class and not of another, in terms that a mapper can check."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely
from scipy import sparse
from scipy.spatial import KDTree

from urbankg.embeddings.tag_spaces.objects import STREET_FURNITURE, count_in_polygons
from urbankg.geometry import Plane, areas, points_inside
from urbankg.kg.evidence import Evidence

RARE = 0.3  # a trait contradicts a class that has it less often than this
VERY_RARE = 0.01
LEAST_RATIO = 3  # and it must be so many times as common in the predicted class
MIN_PEERS = 5
REMOTE = 100  # metres
_SMOOTHING = 0.02
_SAY_LITTLE = (*STREET_FURNITURE, "building=yes", "emergency=")
# Land that is rightly tagged so may have nothing mapped on it, and lie anywhere.
MAY_LOOK_EMPTY = (
    *(f"landuse={value}" for value in ("quarry", "landfill", "construction", "brownfield")),
    *(f"landuse={value}" for value in ("depot", "port", "military", "recreation_ground")),
    *(f"leisure={value}" for value in ("playground", "pitch", "park", "common", "dog_park")),
    *("power=substation", "power=plant", "man_made=water_works", "man_made=wastewater_plant"),
    *("tourism=camp_site", "tourism=caravan_site", "aeroway=aerodrome", "aeroway=apron"),
)


@dataclass(frozen=True)
class Traits:
    """Facts that are true or false of each polygon, such as "holds amenity=school".

    `is_content` marks those that name something inside. The others tell of emptiness or size.
    """

    names: list[str]
    matrix: sparse.csr_array
    is_content: np.ndarray

    @classmethod
    def of(cls, evidence: Evidence, shapes: np.ndarray, plane: Plane) -> Traits:
        held = count_in_polygons(evidence, shapes, "pois,buildings,features", level=2)
        words = [n for n, w in enumerate(held.words) if not w.startswith(_SAY_LITTLE)]
        outlines, xy = plane.to_metres(shapes), plane.xy(evidence.places("Building"))
        buildings = np.bincount(points_inside(outlines, xy)[0], minlength=len(shapes))
        middles = shapely.get_coordinates(shapely.point_on_surface(outlines))
        is_remote = KDTree(xy).query(middles)[0] > REMOTE
        hectares = areas(shapes) / 1e4
        content = {"holds buildings": buildings > 1, "holds over 10 buildings": buildings > 10}
        others = {
            "holds no building": buildings == 0,
            f"is over {REMOTE} m from any building": is_remote & (buildings == 0),
            **{f"is over {size} ha": hectares > size for size in (0.3, 1, 3, 10)},
            **{f"is under {size} m²": hectares < size / 1e4 for size in (100, 300, 1000)},
        }
        columns = sparse.csr_array(np.column_stack([*content.values(), *others.values()]))
        matrix = sparse.hstack([held.matrix[:, words] > 0, columns], "csr", np.float32)
        names = [*(f"holds {held.words[n]}" for n in words), *content, *others]
        return cls(names, matrix, np.arange(len(names)) < len(names) - len(others))

    @property
    def is_size(self) -> np.ndarray:
        return np.char.endswith(self.names, " ha")

    def rates(self, rows: np.ndarray) -> np.ndarray:
        """How often each trait occurs among the rows of a mask."""
        return rows @ self.matrix / max(rows.sum(), 1)


def contradictions(traits: Traits, parcels: pl.DataFrame) -> pl.Series:
    """For each parcel that is `doubted`, the trait that speaks most against its class, if any.

    `parcels` also has `observed`, `predicted` and the main `tag`. A parcel is compared with those
    of its tag that the model accepts, or of its class where those are few. Against a quarry or a
    playground emptiness never counts.
    """
    parcels = parcels.with_row_index().with_columns(tag=pl.coalesce("tag", "observed"))
    accepted = ~parcels["doubted"].to_numpy()
    reasons: list[str | None] = [None] * parcels.height
    for key, group in parcels.filter("doubted").group_by("tag", "observed", "predicted"):
        tag, observed, predicted = key
        same_tag, mapped, alike = (
            parcels[column].eq_missing(value).to_numpy()
            for column, value in (("tag", tag), ("observed", observed), ("observed", predicted))
        )
        peers = same_tag & accepted
        has_peers = peers.sum() >= MIN_PEERS
        counts = traits.is_content | (has_peers & traits.is_size) | (tag not in MAY_LOOK_EMPTY)
        usual = traits.rates(peers if has_peers else mapped & accepted)
        expected = traits.rates(alike)
        ratio = expected / (usual + _SMOOTHING) * (usual < RARE) * counts
        # An odd size, or the like, is weak evidence unless the other class mostly has it.
        ratio *= traits.is_content | (expected > 0.5) | (usual < VERY_RARE)
        for row in group["index"]:
            own = traits.matrix[[row]].toarray()[0] * ratio
            if own[best := own.argmax()] >= LEAST_RATIO:
                reasons[row] = (
                    f"It {traits.names[best]}, like {expected[best]:.0%} of the {predicted} "
                    f"parcels and {usual[best]:.0%} of the {tag if has_peers else observed} ones."
                )
    return pl.Series(reasons, dtype=pl.String)


def contents(traits: Traits, classes: pl.Series) -> pl.Series:
    """For each polygon, up to three mapped objects in it that are typical of its class."""
    reasons: list[str | None] = [None] * len(classes)
    everywhere = traits.rates(np.ones(len(classes), bool))
    for name in classes.unique():
        own = (classes == name).to_numpy()
        lift = (traits.rates(own) - everywhere) * traits.is_content
        for row in np.flatnonzero(own).tolist():
            found = traits.matrix.indices[traits.matrix.indptr[row] : traits.matrix.indptr[row + 1]]
            best = [traits.names[n] for n in found[np.argsort(-lift[found])] if lift[n] > 0]
            if "holds over 10 buildings" in best and "holds buildings" in best:
                best.remove("holds buildings")
            if best:
                objects = (each.removeprefix("holds ") for each in best[:3])
                reasons[row] = f"It holds {', '.join(objects)}."
    return pl.Series(reasons, dtype=pl.String)
