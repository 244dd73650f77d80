"""Land-cover shares of tiles from the graph's own polygons and roads."""

import numpy as np
import polars as pl
import shapely
from scipy.spatial import KDTree

from urbankg.analytics.features.sampling import points_along
from urbankg.analytics.interests.visits import places_in_tiles, tile_boxes
from urbankg.geometry import Plane, areas, on_globe, polygon_at, shapes_of
from urbankg.kg.evidence import Evidence

# Each cover's tags, and for roads and rivers their width in metres.
AREAS = {
    "water": "natural=water waterway=riverbank landuse=reservoir landuse=basin",
    "forest": "landuse=forest natural=wood",
    "grass": "landuse=grass landuse=meadow landuse=village_green natural=grassland natural=scrub "
    "natural=heath natural=wetland",
    "park": "leisure=park leisure=garden leisure=pitch leisure=golf_course leisure=playground "
    "landuse=recreation_ground landuse=cemetery",
    "farmland": "landuse=farmland landuse=farmyard landuse=orchard landuse=vineyard "
    "landuse=allotments",
    "residential": "landuse=residential",
    "commercial": "landuse=commercial",
    "retail": "landuse=retail",
    "industrial": "landuse=industrial landuse=railway landuse=port",
}
LINES = {
    "motorway": {"highway=motorway": 12, "highway=motorway_link": 6},
    "trunk road": {"highway=trunk": 10, "highway=trunk_link": 6},
    "primary road": {"highway=primary": 9},
    "secondary road": {"highway=secondary": 8},
    "minor road": {
        **{"highway=tertiary": 7, "highway=residential": 6, "highway=unclassified": 5},
        **{"highway=living_street": 5, "highway=service": 3},
    },
    "water": {"waterway=river": 10, "waterway=canal": 8, "waterway=stream": 2},
}
COVERS = list(dict.fromkeys([*AREAS, "building", *LINES, "land"]))
LATTICE = 12  # points along a tile's side
LINE_STEP = 25

_LAND, _WATER = COVERS.index("land"), COVERS.index("water")


def vector_cover(evidence: Evidence, tiles: pl.DataFrame) -> np.ndarray:
    """For each tile's box, shares of `COVERS` that sum to 1. Unmapped ground is plain land."""
    boxes = tile_boxes(tiles)
    lattice = _lattice_covers(evidence, tiles)
    shares = np.column_stack([(lattice == cover).mean(axis=1) for cover in range(len(COVERS))])
    drawn = _drawn_on_top(evidence, boxes)
    tile, piece = places_in_tiles(tiles, drawn)
    on_top = np.zeros(shares.shape)
    np.add.at(on_top, (tile, drawn["cover"].to_numpy()[piece]), drawn["area"].to_numpy()[piece])
    on_top /= np.maximum(areas(boxes), on_top.sum(axis=1))[:, None]
    return on_top + shares * (1 - on_top.sum(axis=1, keepdims=True)).clip(0)


def _lattice_covers(evidence: Evidence, tiles: pl.DataFrame) -> np.ndarray:
    """The cover at each point of each tile's lattice. Of two polygons, the smaller counts."""
    steps = (np.indices((LATTICE, LATTICE)).reshape(2, -1) + 0.5) / LATTICE
    west, south, east, north = tiles["west", "south", "east", "north"].to_numpy().T[:, :, None]
    lon, lat = west + steps[0] * (east - west), south + steps[1] * (north - south)
    lattice = np.where(_at_sea(evidence, lon, lat), _WATER, _LAND).astype(np.int8)
    cover_of = {tag: COVERS.index(name) for name, tags in AREAS.items() for tag in tags.split()}
    polygons = (
        pl.concat(
            _tagged(evidence, label, list(cover_of), ["geometry", "area"])
            for label in ("Parcel", "Feature", "POI")
        )
        .drop_nulls()
        .sort("area", "id")
    )
    covers = polygons["tag"].replace_strict(cover_of, return_dtype=pl.Int8).to_numpy()
    points = np.column_stack([lon.ravel(), lat.ravel()])
    found = polygon_at(shapes_of(polygons), points, ordered=True).reshape(lon.shape)
    lattice[found >= 0] = covers[found[found >= 0]]
    return lattice


def _at_sea(evidence: Evidence, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """OSM draws coastlines with the sea on their right, and no polygon for it."""
    coasts = shapes_of(_tagged(evidence, "Line", ["natural=coastline"], ["geometry"]))
    points, line = shapely.get_coordinates(
        shapely.segmentize(shapely.get_parts(coasts), 0.001), return_index=True
    )
    if not len(points):
        return np.zeros(lon.shape, bool)
    corners = on_globe(pl.DataFrame(points, ["lon", "lat"], orient="row"))
    joined = line[1:] == line[:-1]
    middle = (corners[1:] + corners[:-1])[joined] / 2
    seaward = np.cross(np.diff(corners, axis=0)[joined], middle)
    seaward /= np.linalg.norm(seaward, axis=1, keepdims=True) + 1e-9
    asked = on_globe(pl.DataFrame({"lon": lon.ravel(), "lat": lat.ravel()}))
    # Two segments settle the side at a sharp corner, where one alone may face away.
    _, nearest = KDTree(middle).query(asked, [1, min(2, len(middle))], eps=0.1, workers=-1)
    side = sum(np.einsum("ij,ij->i", asked - middle[each], seaward[each]) for each in nearest.T)
    return np.reshape(side, lon.shape) > 0


def _drawn_on_top(evidence: Evidence, boxes: np.ndarray) -> pl.DataFrame:
    """`lon`, `lat`, `area` and `cover` of buildings, and of short pieces of roads and rivers."""
    buildings = evidence.places("Building", ["lon", "lat", "area"]).drop("id")
    widths = pl.DataFrame(
        [
            (tag, COVERS.index(name), wide)
            for name, own in LINES.items()
            for tag, wide in own.items()
        ],
        ["tag", "cover", "width"],
        orient="row",
    )
    lines = pl.concat(
        _tagged(evidence, label, widths["tag"].to_list(), ["geometry"])
        for label in ("Road", "Line")
    ).join(widths, on="tag", maintain_order="left")
    shapes = shapes_of(lines)
    seen = np.unique(shapely.STRtree(boxes).query(shapes)[0])
    plane = Plane.around(*shapely.bounds(boxes)[:, :2].T)
    xy, line, metres = points_along(plane.to_metres(shapes[seen]), LINE_STEP)
    lon, lat = plane.lonlat(*xy.T)
    pieces = lines["cover", "width"][seen[line]].with_columns(lon=lon, lat=lat, metres=metres)
    return pl.concat(
        [
            buildings.with_columns(cover=pl.lit(COVERS.index("building"), pl.Int64)),
            pieces.select("lon", "lat", area=pl.col("metres") * pl.col("width"), cover="cover"),
        ]
    ).drop_nulls()


def _tagged(evidence: Evidence, label: str, tags: list[str], columns: list[str]) -> pl.DataFrame:
    found = evidence.tags(label).filter(pl.col("tag").is_in(tags)).unique("id", keep="first")
    return evidence.places(label, columns).join(found["id", "tag"], on="id", maintain_order="left")
