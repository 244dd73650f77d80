"""Measuring WGS84 shapes in metres, anywhere on Earth."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl
import pyproj
import shapely

from urbankg.packed_shapes import Shapes, in_batches, pack

EARTH_RADIUS = 6_371_008.8  # the mean
SEMI_MAJOR_AXIS = 6_378_137.0
ECCENTRICITY_SQUARED = 6.69437999014e-3


def wrap(lon: np.ndarray, centre: float | np.ndarray = 0.0) -> np.ndarray:
    """Longitudes moved by whole turns to within 180 degrees of `centre`."""
    return lon - 360 * np.round((lon - centre) / 360)


def central_longitude(lon: np.ndarray) -> float:
    """The mean direction, which unlike the plain mean holds across the antimeridian."""
    angles = np.radians(lon)
    return float(np.degrees(np.arctan2(np.sin(angles).sum(), np.cos(angles).sum())))


def unwrap(shapes: np.ndarray, centre: float) -> np.ndarray:
    """Shapes with continuous longitudes around `centre`, so that planar operations hold."""
    west, _, east, _ = shapely.bounds(shapes).T
    far = (west < centre - 180) | (east > centre + 180)
    if not far.any():
        return shapes
    moved = shapes.copy()
    moved[far] = _map_points(shapes[far], lambda lon, lat: (wrap(lon, centre), lat))
    return moved


def metres_per_degree(lat: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The length of one degree eastwards and northwards on the ellipsoid."""
    angle = np.radians(lat)
    flattening = 1 - ECCENTRICITY_SQUARED * np.sin(angle) ** 2
    normal = np.radians(SEMI_MAJOR_AXIS) / np.sqrt(flattening)
    north = normal * (1 - ECCENTRICITY_SQUARED) / flattening
    return np.asarray(normal * np.cos(angle)), np.asarray(north)


def on_globe(places: pl.DataFrame) -> np.ndarray:
    """Metres in three dimensions, in which near distances hold at any extent."""
    lon, lat = np.radians(places["lon", "lat"].to_numpy().T)
    ring = np.cos(lat)
    return EARTH_RADIUS * np.column_stack([ring * np.cos(lon), ring * np.sin(lon), np.sin(lat)])


def corners_of(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lines' points, the ascending number of each point's part, and each part's line."""
    counts = shapely.get_num_geometries(lines)
    line_of_part = np.repeat(np.arange(len(lines)), counts)
    # Taking parts copies them, so lines of one part stay as they are.
    parts, is_split = lines[line_of_part], counts > 1
    parts[is_split[line_of_part]] = shapely.get_parts(lines[is_split])
    points, part = shapely.get_coordinates(parts, return_index=True)
    return points, part, line_of_part


def densified(lines: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """The lines' vertices with more between them, at most `step` apart, and the line of each.

    Unlike `shapely.segmentize`, it also takes a line of no length, which OSM has.
    """
    points, part, line_of_part = corners_of(lines)
    ahead = np.diff(points, axis=0, append=points[-1:]) * (np.diff(part, append=-1) == 0)[:, None]
    count = np.maximum(np.ceil(np.hypot(*ahead.T) / step), 1).astype(int)
    start = np.repeat(np.arange(len(points)), count)
    along = (np.arange(len(start)) - (count.cumsum() - count)[start]) / count[start]
    return points[start] + ahead[start] * along[:, None], line_of_part[part[start]]


def lengths(lines: np.ndarray) -> np.ndarray:
    """Metres along lines, each segment measured at its own latitude."""
    points, part, line_of_part = corners_of(lines)
    east, north = metres_per_degree((points[1:, 1] + points[:-1, 1]) / 2)
    step = np.diff(points, axis=0)
    metres = np.hypot(wrap(step[:, 0]) * east, step[:, 1] * north) * (part[1:] == part[:-1])
    return np.bincount(line_of_part[part[1:]], metres, minlength=len(lines)).astype(float)


def areas(shapes: np.ndarray, centroids: np.ndarray | None = None) -> np.ndarray:
    """Square metres of polygons with continuous longitudes; 0 for points and lines."""
    # The scale at the centroid is exact to a part in a million below this height in degrees.
    small = 0.2
    planar = shapely.area(shapes)
    result = np.zeros(len(shapes))
    solid = planar > 0
    middles = shapely.centroid(shapes[solid]) if centroids is None else centroids[solid]
    east, north = metres_per_degree(shapely.get_y(middles))
    result[solid] = planar[solid] * east * north
    _, bottom, _, top = shapely.bounds(shapes).T
    if (tall := solid & (top - bottom > small)).any():
        equal_area = pyproj.Proj("+proj=cea +ellps=WGS84 +over")
        dense = shapely.segmentize(shapes[tall], small / 4)
        result[tall] = shapely.area(_map_points(dense, equal_area))
    return result


def repair(polygons: np.ndarray) -> np.ndarray:
    """Valid polygons; one that encloses nothing becomes empty."""
    broken = ~shapely.is_valid(polygons)
    mended = polygons.copy()
    mended[broken] = shapely.make_valid(polygons[broken], method="structure", keep_collapsed=False)
    return mended


def points_in_boxes(
    shapes: np.ndarray, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ascending number of a shape, and that of a point in its box, for all such pairs.

    A tree would be slower, as it needs a geometry for every point.
    """
    west, south, east, north = shapely.bounds(shapes).T
    near = np.flatnonzero(_between(x, west, east) & _between(y, south, north))
    order = near[np.argsort(x[near], kind="stable")]
    x, y = x[order], y[order]
    strips = zip(x.searchsorted(west), x.searchsorted(east, "right"), south, north, strict=True)
    boxed = [order[a:b][(y[a:b] >= low) & (y[a:b] <= high)] for a, b, low, high in strips]
    shape = np.repeat(np.arange(len(shapes)), [len(points) for points in boxed])
    return shape, np.concatenate([order[:0], *boxed])


def points_inside(shapes: Shapes, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ascending number of a polygon, and that of a point in it, for all such pairs."""
    x, y = xy.T
    pairs = [np.empty((2, 0), int)]
    for first, batch in in_batches(shapes):
        polygon, point = points_in_boxes(batch, x, y)
        shapely.prepare(batch)
        inside = shapely.contains_xy(batch[polygon], x[point], y[point])
        shapely.destroy_prepared(batch)
        pairs.append(np.array([first + polygon[inside], point[inside]]))
    polygon, point = np.hstack(pairs)
    return polygon, point


def polygon_at(polygons: Shapes, xy: np.ndarray, *, ordered: bool = False) -> np.ndarray:
    """The number of the smallest polygon around each point, or the first if they are `ordered`.

    A point in none gets -1.
    """
    order = np.arange(len(polygons))
    if not ordered:
        polygons = polygons[:]
        order = np.argsort(shapely.area(polygons), kind="stable")
        polygons = polygons[order]
    polygon, point = points_inside(polygons, xy)
    first = np.full(len(xy), len(polygons))
    np.minimum.at(first, point, polygon)
    return np.append(order, -1)[first]


def _between(values: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """An empty shape's bounds are NaN."""
    low, high = np.nanmin(lows, initial=np.inf), np.nanmax(highs, initial=-np.inf)
    return (values >= low) & (values <= high)


def shapes_of(rows: pl.DataFrame) -> np.ndarray:
    """The shapely geometries of graph rows; None where a row has none."""
    return shapely.from_wkb(rows["geometry"].to_numpy())


def boxes_near(rows: pl.DataFrame, centre: float) -> pl.DataFrame:
    """Graph rows with their points and boxes moved by whole turns to lie around `centre`."""

    def turns(lon: pl.Expr) -> pl.Expr:
        return 360 * ((lon - centre) / 360).round()

    if "lon" in rows.columns:
        rows = rows.with_columns(pl.col("lon") - turns(pl.col("lon")))
    if "west" in rows.columns:
        rows = rows.with_columns(pl.col("west", "east") - turns(pl.mean_horizontal("west", "east")))
    return rows


def shapes_near(rows: pl.DataFrame) -> np.ndarray:
    """The shapes of rows from `boxes_near`, each moved along with its box."""
    shapes = shapes_of(rows)
    shift = np.round(rows["west"].to_numpy() - shapely.bounds(shapes)[:, 0])
    for degrees in np.unique(shift[shift != 0]):
        moved = shift == degrees
        shapes[moved] = shapely.transform(shapes[moved], partial(np.add, [degrees, 0]))
    return shapes


def shape_columns(shapes: np.ndarray) -> pl.DataFrame:
    """What the graph stores of non-empty shapes: a point on each, WKB, bounding box and area."""
    inner = shapely.centroid(shapes)
    lon, lat = shapely.get_coordinates(inner).T
    astray = ~shapely.intersects_xy(shapes, lon, lat)
    lon[astray], lat[astray] = shapely.get_coordinates(shapely.point_on_surface(shapes[astray])).T
    west, south, east, north = shapely.bounds(shapes).T
    return pl.DataFrame(
        {
            "lon": wrap(lon),
            "lat": lat,
            "geometry": pack(shapes),
            "west": west,
            "south": south,
            "east": east,
            "north": north,
            "area": areas(shapes, inner),
        }
    )


@dataclass(frozen=True)
class Plane:
    """An equal-area map in metres around a centre, for distances, buffers and grids.

    Distances are true to 0.1% within 500 km of the centre, and to 2% within 2,500 km.
    """

    lon: float
    lat: float

    @classmethod
    def around(cls, lon: np.ndarray, lat: np.ndarray) -> Plane:
        """Centred on points, rounded so that their order does not matter."""
        return cls(round(central_longitude(lon), 2), round(float(np.mean(lat)), 2))

    @classmethod
    def of(cls, places: pl.DataFrame) -> Plane:
        """Centred on graph rows with `lon` and `lat`."""
        return cls.around(places["lon"].to_numpy(), places["lat"].to_numpy())

    @cached_property
    def _projection(self) -> pyproj.Proj:
        return pyproj.Proj(proj="laea", lon_0=self.lon, lat_0=self.lat, ellps="WGS84")

    def xy(self, places: pl.DataFrame) -> np.ndarray:
        """An (n, 2) array of metres for rows with `lon` and `lat`."""
        return np.column_stack(self._projection(places["lon"].to_numpy(), places["lat"].to_numpy()))

    def lonlat(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Degrees, with longitudes that run on across the antimeridian."""
        lon, lat = self._projection(x, y, inverse=True)
        return wrap(lon, self.lon), lat

    def to_metres(self, shapes: np.ndarray) -> np.ndarray:
        return _map_points(shapes, self._projection)

    def to_degrees(self, shapes: np.ndarray) -> np.ndarray:
        return _map_points(shapes, self.lonlat)


def _map_points(
    shapes: np.ndarray, move: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    return shapely.transform(shapes, move, interleaved=False)
