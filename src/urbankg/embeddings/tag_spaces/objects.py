"""Mapped objects as words, and how often each word occurs in regions or polygons."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely
from scipy import sparse

from urbankg.embeddings.vectors import positions
from urbankg.geometry import central_longitude, shapes_of, unwrap, wrap
from urbankg.kg.evidence import Evidence
from urbankg.options import Names, chosen

OBJECTS = {
    "pois": "POI",
    "buildings": "Building",
    "roads": "Road",
    "lines": "Line",
    "features": "Feature",
}
# How many of these a place has says more about its mappers than about its use.
STREET_FURNITURE = tuple(
    f"amenity={value}"
    for value in (
        *("bench", "waste_basket", "waste_disposal", "recycling", "vending_machine", "clock"),
        *("bicycle_parking", "motorcycle_parking", "parking_space", "parking_entrance"),
        *("post_box", "telephone", "shelter", "grit_bin", "drinking_water", "hunting_stand"),
    )
)


@dataclass(frozen=True)
class Counts:
    """How many objects of each word (columns) lie in each area (rows)."""

    words: list[str]
    matrix: sparse.csr_array

    @classmethod
    def of(cls, rows: np.ndarray, words: pl.Series, height: int) -> Counts:
        """From one row number and one word for each object."""
        vocabulary = words.unique().sort()
        cells = np.ones(len(rows), np.float32), (rows, positions(words, vocabulary))
        return cls(vocabulary.to_list(), sparse.csr_array(cells, (height, len(vocabulary))))


def region_ids(evidence: Evidence, regions: str) -> list[str]:
    return evidence.graph.nodes("Region", (), layers=[regions])["id"].to_list()


def placed_words(evidence: Evidence, objects: Names, level: int) -> pl.DataFrame:
    """`lon`, `lat` and `word` of each tagged object."""
    return pl.concat(
        _with_words(evidence.places(label), evidence, label, level) for label in _labels(objects)
    )


def count_in_regions(evidence: Evidence, regions: str, objects: Names, level: int) -> Counts:
    """One row for each region, in the order of their ids."""
    ids = region_ids(evidence, regions)
    members = pl.concat(
        _with_words(evidence.members(label, regions), evidence, label, level)["region", "word"]
        for label in _labels(objects)
    )
    return Counts.of(positions(members["region"], ids), members["word"], len(ids))


def count_in_polygons(
    evidence: Evidence, polygons: np.ndarray, objects: Names, level: int
) -> Counts:
    """One row for each WGS84 polygon. A road or line counts in every polygon that it meets."""
    centre = centre_of(polygons)
    polygons = unwrap(polygons, centre)
    rows, words = [], []
    for label in _labels(objects):
        if label in ("Road", "Line"):
            places = _with_words(evidence.places(label, ["geometry"]), evidence, label, level)
            shapes = unwrap(shapes_of(places), centre)
        else:
            places = _with_words(evidence.places(label), evidence, label, level)
            shapes = points_of(places, centre)
        polygon, place = shapely.STRtree(shapes).query(polygons, predicate="intersects")
        rows.append(polygon)
        words.append(places["word"].gather(place))
    return Counts.of(np.concatenate(rows), pl.concat(words), len(polygons))


def centre_of(polygons: np.ndarray) -> float:
    west = shapely.bounds(polygons)[:, 0]
    return central_longitude(west[np.isfinite(west)])


def points_of(places: pl.DataFrame, centre: float) -> np.ndarray:
    """Points whose longitudes are continuous around `centre`."""
    return shapely.points(wrap(places["lon"].to_numpy(), centre), places["lat"].to_numpy())


def _labels(objects: Names) -> list[str]:
    return [OBJECTS[name] for name in chosen("kind of object", objects, OBJECTS)]


def _with_words(rows: pl.DataFrame, evidence: Evidence, label: str, level: int) -> pl.DataFrame:
    return rows.join(evidence.words(label, level=level), on="id", maintain_order="left")
