"""Points on a land-cover map: a random sample to check by eye, and the score of its answers."""

from typing import Any

import numpy as np
import polars as pl
import shapely

from urbankg import geometry
from urbankg.analytics.landcover.accuracy import accuracy
from urbankg.errors import InputError
from urbankg.progress import notice

MAX_SAMPLE = 100_000
REACH = 10.0  # metres; a point taken at an outline's corner POI may round to just outside it
_IMAGERY = "https://www.google.com/maps/@?api=1&map_action=map&basemap=satellite&zoom=19&center="


def check_sample_size(count: int) -> None:
    if not 1 <= count <= MAX_SAMPLE:
        raise InputError(f"The sample must have 1 to {MAX_SAMPLE} points, not {count}.")


def sample_sheet(regions: pl.DataFrame, count: int, *, seed: int) -> pl.DataFrame:
    """Points with an empty `class` to fill in. The map's own class would sway the answers."""
    check_sample_size(count)
    lon, lat = random_points(geometry.shapes_of(regions), count, seed=seed).round(7).T
    return pl.DataFrame({"id": np.arange(1, count + 1), "lon": lon, "lat": lat}).with_columns(
        pl.lit(None, pl.String).alias("class"),
        imagery=pl.Series([f"{_IMAGERY}{y:.7f}%2C{x:.7f}" for x, y in zip(lon, lat, strict=True)]),
    )


def score_answers(answers: pl.DataFrame, mapped: pl.DataFrame) -> dict[str, Any]:
    """The accuracy of regions' `predicted` class at points with a `class`."""
    on_map = regions_at(answers, mapped)
    if on_map.is_empty():
        raise InputError(
            f"None of the {answers.height} answers lies on the land-cover map. "
            "Check their coordinates, or draw a sample of this map with --sample."
        )
    if outside := answers.height - on_map.height:
        notice(f"Left out {outside} answers that lie outside the map.")
    pairs = on_map.join(mapped.select("predicted", region="id"), on="region")
    return accuracy(pairs["class"].to_numpy(), pairs["predicted"].to_numpy())


def random_points(polygons: np.ndarray, count: int, *, seed: int = 0) -> np.ndarray:
    """Longitude and latitude of points spread evenly over the ground that polygons cover."""
    random = np.random.default_rng(seed)
    sizes = geometry.areas(polygons)
    chosen, hits = np.unique(
        random.choice(len(polygons), count, p=sizes / sizes.sum()), return_counts=True
    )
    corners = []
    for polygon, wanted in zip(polygons[chosen], hits, strict=True):
        # Triangles, because throwing points at a sliver's box would hardly ever hit it.
        triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(polygon))
        weights = shapely.area(triangles)
        picked = random.choice(triangles, wanted, p=weights / weights.sum())
        corners.append(shapely.get_coordinates(picked).reshape(-1, 4, 2)[:, :3])
    points = np.einsum("nc,ncx->nx", random.dirichlet(np.ones(3), count), np.vstack(corners))
    points[:, 0] = geometry.wrap(points[:, 0])
    return random.permutation(points)


def regions_at(points: pl.DataFrame, regions: pl.DataFrame) -> pl.DataFrame:
    """The rows of `lon` and `lat` that lie in a region or within REACH of one, with `region`."""
    plane = geometry.Plane.of(regions)
    tree = shapely.STRtree(plane.to_metres(geometry.shapes_of(regions)))
    point, region = tree.query_nearest(
        shapely.points(plane.xy(points)), max_distance=REACH, all_matches=False
    )
    return points[point].with_columns(region=regions["id"].gather(region))
