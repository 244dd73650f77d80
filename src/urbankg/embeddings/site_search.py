"""Site search: the places whose surroundings are most like those of a given place.

Surroundings are the numbers of POIs, buildings and roads of each tag within a radius, without
street furniture. Two are compared by the weighted Jaccard index of log(1 + count): the sum of the
smaller values over the sum of the larger. Unlike a cosine, it tells a busy street from a quiet one
with the same mix.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import shapely
from scipy import sparse
from scipy.spatial import KDTree

from urbankg.embeddings.place_lookup import Place
from urbankg.embeddings.similarity import find_word, near_words, with_names
from urbankg.embeddings.tag_spaces.objects import STREET_FURNITURE, Counts
from urbankg.errors import InputError
from urbankg.geometry import Plane, shapes_of
from urbankg.kg.evidence import Evidence
from urbankg.kg.graph import Graph
from urbankg.kg.schema import EDGES
from urbankg.kg.views.names import names_at

RADIUS = 300
MIN_RADIUS, MAX_RADIUS = 10, 20_000
_COMPARED = ("POI", "Building", "Road")  # also the order of preference as a site
_SITES_PER_RADIUS = 3
_PAIRS_AT_ONCE = 2_000_000
_SHOWN_TAGS = 3


def similar_sites(
    graph: Graph, place: Place, *, radius: float, without: Sequence[str], count: int
) -> pl.DataFrame:
    """`id`, `name`, `lon`, `lat`, `similarity`, `distance` (metres) and the tags in `common`.

    Each site is a mapped object. No site's circle overlaps another's or that of `place`, and none
    holds an object with a tag of `without`.
    """
    if not MIN_RADIUS <= radius <= MAX_RADIUS:
        raise InputError(f"--radius must be from {MIN_RADIUS} to {MAX_RADIUS:,} m, not {radius:g}.")
    evidence = Evidence(graph, hide_labels=False)
    objects = pl.concat(
        evidence.places(label)
        .join(evidence.words(label), on="id", maintain_order="left")
        .with_columns(preference=pl.lit(number))
        for number, label in enumerate(_COMPARED)
    )
    objects = objects.filter(~pl.col("word").is_in(STREET_FURNITURE))
    if objects.is_empty():
        raise InputError("The graph has no POIs, buildings or roads to compare places by.")
    plane = Plane.of(objects)
    avoided = _tagged(evidence, without)
    # What the sites must lack does not count against them, and neither does the place itself.
    objects = objects.join(avoided, on="id", how="anti", maintain_order="left")
    objects = objects.filter(pl.col("id").ne_missing(place.id))
    xy = plane.xy(objects)
    surroundings = _Surroundings(xy, objects["word"], radius)
    origin = _origin(place, plane, surroundings)

    rows = _one_per_cell(xy, objects["preference"].to_numpy(), radius / _SITES_PER_RADIUS)
    rows = rows[~_is_near(xy[rows], avoided, plane, radius)]
    wanted = surroundings.at(origin).toarray()[0]
    scores = np.concatenate(
        [np.empty(0), *(_jaccard(part, wanted) for part in surroundings.in_parts(xy[rows]))]
    )
    best = _spread_out(xy[rows], scores, origin[0], 2 * radius, count)
    rows = rows[best]
    sites = objects[rows].select("id", "lon", "lat")
    return sites.select(
        "id",
        pl.Series("name", names_at(graph, sites)["name"] if len(rows) else [], pl.String),
        "lon",
        "lat",
        similarity=scores[best].round(3),
        distance=np.hypot(*(xy[rows] - origin).T).round().astype(int),
        common=pl.Series(_common(surroundings, xy[rows], wanted), dtype=pl.String),
    )


class _Surroundings:
    """log(1 + count) of each word within the radius of any points."""

    def __init__(self, xy: np.ndarray, words: pl.Series, radius: float) -> None:
        self.counts = Counts.of(np.arange(len(xy)), words, len(xy))
        self.radius = radius
        self._tree = KDTree(xy, balanced_tree=False, compact_nodes=False)

    def sizes(self, points: np.ndarray) -> np.ndarray:
        return self._tree.query_ball_point(points, self.radius, return_length=True)

    def at(self, points: np.ndarray) -> sparse.csr_array:
        pairs = KDTree(points).sparse_distance_matrix(
            self._tree, self.radius, output_type="ndarray"
        )
        cells = np.ones(len(pairs), np.float32), (pairs["i"], pairs["j"])
        return (sparse.csr_array(cells, (len(points), self._tree.n)) @ self.counts.matrix).log1p()

    def in_parts(self, points: np.ndarray) -> Iterator[sparse.csr_array]:
        """Consecutive rows, so that memory does not grow with the area."""
        part = np.cumsum(self.sizes(points)) // _PAIRS_AT_ONCE
        return map(self.at, np.split(points, np.flatnonzero(np.diff(part)) + 1))


def _origin(place: Place, plane: Plane, surroundings: _Surroundings) -> np.ndarray:
    """The place in metres, once it is known to have surroundings."""
    both = plane.xy(pl.DataFrame({"lon": [place.lon, place.lat], "lat": [place.lat, place.lon]}))
    size, swapped = (np.isfinite(xy).all() and surroundings.sizes(xy) for xy in both)
    if size:
        return both[:1]
    fix = "Check the place, or raise --radius."
    if swapped:
        fix = f"The longitude comes first: try {place.lat},{place.lon}."
    raise InputError(f"Nothing is mapped within {surroundings.radius:g} m of {place.name}. {fix}")


def _tagged(evidence: Evidence, given: Sequence[str]) -> pl.DataFrame:
    """`id`, `lon`, `lat` and `geometry` of the objects that have any of some tags or keys."""
    graph, columns = evidence.graph, ["lon", "lat", "geometry"]
    if not given:
        return graph.nodes("POI", columns, layers=[])
    tags = {edge.source: evidence.tags(edge.source) for edge in EDGES if edge.type == "HAS_TAG"}
    used = pl.concat(tags.values())["tag"]
    used = pl.concat([used, used.str.extract(r"^([^=/]+)=").drop_nulls()]).rename("id")
    words, wanted = with_names(graph, used.value_counts(name="objects")), []
    for text in given:
        if (word := find_word(words, text)) is None:
            near = " or ".join(near_words(words, text))
            fix = f"Did you mean {near}?" if near else "Give a tag such as amenity=cafe."
            raise InputError(f"Nothing in the graph has the tag {text!r}. {fix}")
        wanted.append((pl.col("tag") == word) | pl.col("tag").str.starts_with(f"{word}="))
    found = {label: rows.filter(pl.any_horizontal(wanted)) for label, rows in tags.items()}
    return pl.concat(
        graph.nodes(label, columns).join(rows, on="id", how="semi")
        for label, rows in found.items()
        if rows.height
    )


def _is_near(points: np.ndarray, objects: pl.DataFrame, plane: Plane, radius: float) -> np.ndarray:
    shapes = shapes_of(objects)
    centres = shapely.points(plane.xy(objects))
    tree = shapely.STRtree(np.where(shapely.is_missing(shapes), centres, plane.to_metres(shapes)))
    near, _ = tree.query_nearest(shapely.points(points), max_distance=radius, all_matches=False)
    return np.isin(np.arange(len(points)), near)


def _one_per_cell(xy: np.ndarray, preference: np.ndarray, size: float) -> np.ndarray:
    """In each cell of a grid, the row of the most preferred object, nearest to the middle."""
    cell, within = np.divmod(xy, size)
    order = np.lexsort([np.hypot(*(within - size / 2).T), preference, *cell.T])
    return order[np.diff(cell[order], axis=0, prepend=np.nan).any(axis=1)]


def _jaccard(rows: sparse.csr_array, wanted: np.ndarray) -> np.ndarray:
    smaller = rows.copy()
    smaller.data = np.minimum(rows.data, wanted[rows.indices])
    shared = smaller.sum(axis=1, dtype=float)
    return shared / (rows.sum(axis=1) + wanted.sum() - shared)


def _spread_out(
    points: np.ndarray, scores: np.ndarray, origin: np.ndarray, gap: float, count: int
) -> list[int]:
    """The best rows, each at least `gap` from the origin and from every better one."""
    tree, is_free = KDTree(points), scores > 0
    is_free[tree.query_ball_point(origin, gap)] = False
    chosen: list[int] = []
    for row in np.argsort(-scores, kind="stable"):
        if is_free[row] and len(chosen) < count:
            chosen.append(row)
            is_free[tree.query_ball_point(points[row], gap)] = False
    return chosen


def _common(surroundings: _Surroundings, points: np.ndarray, wanted: np.ndarray) -> list[str]:
    """The tags that each site shares most with the place, weighted by how rare they are."""
    counts = surroundings.counts
    rarity = np.log1p(counts.matrix.shape[0] / counts.matrix.sum(axis=0))
    shared = np.minimum(surroundings.at(points).toarray(), wanted) * rarity
    top = np.argsort(-shared, kind="stable")[:, :_SHOWN_TAGS]
    return [
        ", ".join(counts.words[column] for column in columns if row[column] > 0)
        for row, columns in zip(shared, top, strict=True)
    ]
