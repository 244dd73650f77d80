"""Reading the number that `estimate` learns: by region id, or from points, polygons or a raster."""

from typing import Any

import numpy as np
import polars as pl
import shapely
from scipy import sparse

from urbankg.errors import InputError, unknown
from urbankg.files import source_name
from urbankg.geometry import Plane, repair, shapes_of
from urbankg.ingest.extent import Extent
from urbankg.ingest.observations.columns import KINDS, choose_column, is_a_count, read_numbers
from urbankg.ingest.rasters.clip import clip
from urbankg.ingest.rasters.files import find_mosaics
from urbankg.ingest.rasters.formats import is_raster
from urbankg.ingest.tables import positions
from urbankg.ingest.tables.reader import read_table
from urbankg.ingest.tables.shapes import ID_COLUMNS, shapes_in
from urbankg.ingest.tables.table import Table
from urbankg.kg.graph import Graph
from urbankg.kg.rasters.raster import Content
from urbankg.kg.rasters.sampling import zonal_means
from urbankg.kg.views.observations import Observations
from urbankg.options import one_of
from urbankg.overlay import intersections
from urbankg.progress import notice

MIN_COVERED = 0.8  # of a region's land, or of a large polygon, for its count to be taken as whole
_LARGE = 2  # polygons of this many regions are learnt from as they are
_REGION_IDS = ("region", "region_id", "id", "h3", "h3_index", "cell", "key")


def read_observations(
    graph: Graph,
    region_set: str,
    mapped: np.ndarray,
    source: Any,
    *,
    column: str | None = None,
    kind: str | None = None,
    id: str | None = None,
    layer: str | None = None,
    encoding: str | None = None,
    **placing: Any,
) -> Observations:
    """`mapped` is each region's part that is land. `placing` holds `lon`, `lat` and `crs`."""
    kind = None if kind is None else one_of("kind of number", kind, KINDS)
    regions = graph.nodes("Region", ["key", "lon", "lat", "geometry"], layers=[region_set])
    if is_raster(source):
        return _from_raster(graph, regions, mapped, source, column, kind, placing.get("crs"))
    table = read_table(source, layer=layer, encoding=encoding)
    rows, id_column = _region_rows(table, regions, id)
    name = choose_column(table, column, id_column, placing)
    values = read_numbers(table, name, kind) if name else np.ones(table.rows.height)
    is_count = is_a_count(name or "count", values, kind)
    if rows is not None:
        if name is None:
            raise InputError(f"{table.origin} has no column of numbers. It has: {table.listing()}.")
        return Observations.of_regions(name, is_count, _by_id(table, rows, values, regions.height))
    shapes = _shapes(table, regions, placing)
    usable = np.isfinite(values) & ~shapely.is_missing(shapes)
    plane = Plane.of(regions)
    outlines, shapes = repair(plane.to_metres(shapes_of(regions))), plane.to_metres(shapes[usable])
    share = _from_polygons if shapely.area(shapes).any() else _from_points
    found = share(name or "count", is_count, values[usable], repair(shapes), outlines, mapped)
    if not len(found.values):
        raise InputError(
            f"{table.origin} covers none of the regions. Check its area and its coordinate system."
        )
    return found


def _region_rows(
    table: Table, regions: pl.DataFrame, column: str | None
) -> tuple[np.ndarray | None, str | None]:
    """Each row's region (-1 for none), if a column holds the regions' ids, and that column."""
    numbers = {key: n for name in ("id", "key") for n, key in enumerate(regions[name])}
    usual = filter(None, map(table.find, (*_REGION_IDS, *ID_COLUMNS)))
    has_place = table.find(*positions.SHAPES, *positions.LON, *positions.X)
    for name in [table.column(column)] if column else dict.fromkeys(usual):
        rows = table.text(name).replace_strict(numbers, default=-1).fill_null(-1).to_numpy()
        # Rows with a place of their own may be numbered like the regions by chance.
        is_certain = column or not has_place or not table.numbers(name).count()
        if (rows >= 0).any() and is_certain:
            return rows, name
    if column:
        raise InputError(
            f"{table.origin}: no cell under {column!r} is the id of a region, such as "
            f"{regions['key'][0]!r}. Check --id and --set."
        )
    return None, None


def _by_id(table: Table, rows: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    if strays := int((rows < 0).sum()):
        first = table.row_numbers.filter(rows < 0)[0]
        notice(f"{table.origin}: left out {strays:,} rows that name no region, first row {first}.")
    known = (rows >= 0) & np.isfinite(values)
    if (repeated := pl.Series(rows[known]).is_duplicated()).any():
        first = table.row_numbers.filter(known).filter(repeated)[0]
        raise InputError(
            f"{table.origin}: the region of row {first} has several rows. Keep one for each."
        )
    by_region = np.full(count, np.nan)
    by_region[rows[known]] = values[known]
    return by_region


def _shapes(table: Table, regions: pl.DataFrame, placing: dict[str, Any]) -> np.ndarray:
    try:
        return shapes_in(table, points=True, **placing).geometry
    except InputError as error:
        ids = f"Or name a column of region ids, such as {regions['key'][0]!r}, with --id."
        raise InputError(f"{error} {ids}") from None


def _from_points(
    name: str,
    is_count: bool,
    values: np.ndarray,
    points: np.ndarray,
    outlines: np.ndarray,
    _: np.ndarray,
) -> Observations:
    """A region without a point counts zero if it lies among the points, and has no rate."""
    region, point = shapely.STRtree(points).query(outlines, "intersects")
    point, first = np.unique(point, return_index=True)  # one on a border counts once
    total, held = (
        np.bincount(region[first], each, len(outlines)) for each in (values[point], None)
    )
    if not is_count:
        return Observations.of_regions(name, False, total / np.where(held, held, np.nan))
    among = _among(points[point], outlines)
    return Observations.of_regions(name, True, np.where(among | (held > 0), total, np.nan))


def _among(shapes: np.ndarray, outlines: np.ndarray) -> np.ndarray:
    """Which outlines have their centre in the convex hull of some shapes."""
    hull = shapely.convex_hull(shapely.multipoints(shapely.get_coordinates(shapes)))
    return shapely.intersects(shapely.centroid(outlines), hull)


def _from_polygons(
    name: str,
    is_count: bool,
    values: np.ndarray,
    shapes: np.ndarray,
    outlines: np.ndarray,
    mapped: np.ndarray,
) -> Observations:
    """Small polygons are gathered into regions by area. Large ones stay the units."""
    region, polygon, pieces = intersections(outlines, shapes)
    area, own, size = shapely.area(pieces), shapely.area(shapes), shapely.area(outlines)
    if len(area) and np.median(own[polygon] / size[region]) > _LARGE:
        parts = sparse.csr_array((area / size[region], (polygon, region)), (len(shapes), len(size)))
        inside = (parts @ size) / np.maximum(own, 1e-9)
        kept = np.flatnonzero(inside >= (MIN_COVERED if is_count else 0.1))
        if outside := int((inside > 0).sum()) - len(kept):
            notice(f"Left out {outside:,} polygons that reach far beyond the regions.")
        return Observations(name, is_count, values[kept], parts[kept], "polygons")
    held = np.bincount(region, area, len(size))
    covered = held / np.maximum(size * mapped, 1e-9)
    if not is_count:
        means = np.bincount(region, values[polygon] * area, len(size)) / np.where(
            held, held, np.nan
        )
        return Observations.of_regions(name, False, np.where(covered > 0.01, means, np.nan))
    total = np.bincount(region, values[polygon] * area / own[polygon], len(size))
    return Observations.of_regions(
        name, True, np.where(_is_whole(covered, outlines), total, np.nan)
    )


def _is_whole(covered: np.ndarray, outlines: np.ndarray) -> np.ndarray:
    """Which regions' counts are complete, given the part of their land that the data covers.

    Data that covers little of most regions, such as buildings or settled cells, leaves out the
    ground where it counts nothing.
    """
    if (reached := covered > 0).any() and np.median(covered[reached]) < 0.5:
        return reached | _among(shapely.centroid(outlines[reached]), outlines)
    return covered >= MIN_COVERED


def _from_raster(
    graph: Graph,
    regions: pl.DataFrame,
    mapped: np.ndarray,
    source: Any,
    band: str | None,
    kind: str | None,
    crs: Any,
) -> Observations:
    extent = Extent.required(graph, str(source))
    files, *others = find_mosaics([source], extent, crs)
    if others:
        raise InputError(f"{source} holds several rasters of one area. Give one of them.")
    raster = clip(files, extent, content=Content.VALUES, finest=0)
    if band is None and len(raster.bands) > 1:
        raise InputError(
            f"{source} has the bands {', '.join(raster.bands[:30])}. Choose one with --column."
        )
    names = {name.lower(): number for number, name in enumerate(raster.bands)}
    names |= {str(number + 1): number for number in names.values()}
    if (number := names.get((band or "1").lower())) is None:
        raise InputError(f"{source}: {unknown('band', str(band), raster.bands)}")
    shapes = shapes_of(regions)
    means, covered = (each[:, number] for each in zonal_means(raster, shapes))
    if not covered.any():
        raise InputError(f"{source} has no data in any region. Check its area.")
    name = source_name(source) + f" {raster.bands[number]}" * (len(raster.bands) > 1)
    if not is_a_count(name, means, kind):
        return Observations.of_regions(name, False, np.where(covered >= mapped / 2, means, np.nan))
    # Counts are those of the file's own cells, which the stored ones may merge.
    cells = shapely.area(files[0].grid.to_cells(shapes))
    is_whole = _is_whole(covered / np.maximum(mapped, 1e-9), Plane.of(regions).to_metres(shapes))
    return Observations.of_regions(
        name, True, np.where(is_whole, np.nan_to_num(means) * covered * cells, np.nan)
    )
