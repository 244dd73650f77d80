"""What people call a place: its street, its neighbourhood or village, and its district."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from urbankg.geometry import densified, on_globe, polygon_at, shapes_of, unwrap, wrap
from urbankg.kg.graph import Graph
from urbankg.kg.views.districts import read_districts, region_districts

STREET_METRES = 200
# How far from its point each kind of settlement lends its name, in metres. A city's name stands
# for its centre, and further out only where nothing else is known.
_REACH = {
    "place=neighbourhood": 700,
    "place=quarter": 1000,
    "place=suburb": 1200,
    "place=village": 2000,
    "place=hamlet": 700,
    "place=town": 2500,
    "place=city": 1500,
}
_FALLBACK_REACH = {"place=city": 8000, "place=town": 5000, "place=village": 4000}
_LOCALITY_REACH = {"place=locality": 800, "place=islet": 300, "natural=peak": 1500}
_STEP_DEGREES = 0.0003  # about 30 m between the points that stand for a street
_AREA_LABELS = ("Feature", "POI", "Parcel")


def names_at(graph: Graph, places: pl.DataFrame, *, streets: bool = True) -> pl.DataFrame:
    """`street`, `neighbourhood`, `district` and `name` for each row of `lon` and `lat`.

    `name` reads like "Pontstraße, Altstadt", or "near Café Alder" where no street has a name. Any
    of the four may be null. Without `streets` no road is read, and `name` is that of the area.
    """
    radius = np.full(places.height, STREET_METRES if streets else 0)
    return _names(graph, places, _districts_at(graph, places), radius)


def region_names(graph: Graph, region_set: str) -> pl.DataFrame:
    """`id` and the columns of `names_at`, in the order of ids. A region's own name is kept."""
    regions = graph.nodes("Region", ["name", "lon", "lat", "area"], layers=[region_set])
    radius = np.maximum(np.sqrt(regions["area"].to_numpy()), STREET_METRES)
    names = _names(graph, regions, region_districts(graph, region_set), radius)
    return names.select(regions["id"], pl.all()).with_columns(
        name=pl.coalesce(regions["name"], "name")
    )


def _names(
    graph: Graph, places: pl.DataFrame, districts: pl.Series, radius: np.ndarray
) -> pl.DataFrame:
    points = on_globe(places)
    street = landmark = pl.repeat(None, places.height, dtype=pl.String, eager=True)
    if radius.any():
        street = _nearest(_street_points(graph), points, radius)
        if street.has_nulls():
            landmark = _nearest(_named(graph, "POI", ["lon", "lat"]), points, radius)
    settlements = read_settlements(graph)
    near, far, locality = (
        _nearest_settlement(settlements, reach, points)
        for reach in (_REACH, _FALLBACK_REACH, _LOCALITY_REACH)
    )
    names = pl.DataFrame(
        {"street": street, "neighbourhood": near.fill_null(locality), "district": districts}
    )
    spot = pl.coalesce("street", pl.lit("near ") + landmark)
    area = pl.coalesce("neighbourhood", "district", far)
    name = pl.concat_str(spot, area, separator=", ", ignore_nulls=True)
    return names.with_columns(name=name.replace("", None))


def _named(graph: Graph, label: str, columns: list[str]) -> Iterator[pl.DataFrame]:
    """In batches. A road without a name goes by its number."""
    names = ["name", "ref"] if label == "Road" else ["name"]
    for rows in graph.node_rows(label, ["id", *names, *columns]).batches():
        yield rows.with_columns(name=pl.coalesce(names)).drop_nulls("name").sort("id")


def _street_points(graph: Graph) -> Iterator[pl.DataFrame]:
    for roads in _named(graph, "Road", ["geometry"]):
        points, road = densified(shapes_of(roads), _STEP_DEGREES)
        lon, lat = points.T
        yield pl.DataFrame({"name": roads["name"].gather(road), "lon": lon, "lat": lat})


def _nearest(batches: Iterable[pl.DataFrame], points: np.ndarray, radius: np.ndarray) -> pl.Series:
    names, best = pl.repeat(None, len(points), dtype=pl.String, eager=True), radius
    for named in batches:
        tree = KDTree(on_globe(named), balanced_tree=False, compact_nodes=False)
        distance, row = tree.query(points, distance_upper_bound=radius.max(initial=1))
        names = _pick(named["name"], np.where(distance <= best, row, -1)).fill_null(names)
        best = np.minimum(distance, best)
    return names


def read_settlements(graph: Graph) -> pl.DataFrame:
    """`tag`, `name`, `lon` and `lat`."""
    wanted = [*_REACH, *_FALLBACK_REACH, *_LOCALITY_REACH]
    parts = []
    for label in _AREA_LABELS:
        tags = graph.tagged(label, pl.col("tag").is_in(wanted)).drop("rank")
        rows = graph.node_rows(
            label, ["id", "name", "lon", "lat"], layers=None if tags.height else []
        )
        parts.append(rows.scan().join(tags.lazy(), on="id").collect())
    return pl.concat(parts).drop_nulls("name").sort("tag", "id")


def _nearest_settlement(
    settlements: pl.DataFrame, reach: dict[str, int], points: np.ndarray
) -> pl.Series:
    """The one whose distance is the least part of its reach."""
    best, row = np.ones(len(points)), np.full(len(points), -1)
    for tag, metres in reach.items():
        rows = np.flatnonzero(settlements["tag"] == tag)
        if len(rows):
            tree = KDTree(on_globe(settlements[rows]))
            distance, found = tree.query(points, distance_upper_bound=metres)
            closer = distance / metres < best
            best[closer], row[closer] = distance[closer] / metres, rows[found[closer]]
    return _pick(settlements["name"], row)


def _districts_at(graph: Graph, places: pl.DataFrame) -> pl.Series:
    districts = read_districts(graph).drop_nulls("name")
    centre = districts["lon"][0] if districts.height else 0
    xy = np.column_stack([wrap(places["lon"].to_numpy(), centre), places["lat"].to_numpy()])
    found = polygon_at(unwrap(shapes_of(districts), centre), xy, ordered=True)
    return _pick(districts["name"], found)


def _pick(names: pl.Series, rows: np.ndarray) -> pl.Series:
    """Null for the row -1."""
    return pl.concat([names, pl.Series([None], dtype=pl.String)]).gather(rows)
