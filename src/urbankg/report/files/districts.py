"""Hectares of each land use by district, from the fine map and the districts' own outlines."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import shapely

from urbankg.analytics.landuse.fine_map.stored import FineMap
from urbankg.files import PathLike
from urbankg.geometry import areas, repair, shapes_of, unwrap
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind
from urbankg.kg.mapped_area import data_extent
from urbankg.kg.views.districts import read_districts
from urbankg.overlay import covered_parts
from urbankg.packed_shapes import BATCH
from urbankg.report.files.tables import write_table

type _Row = tuple[object, ...]

NO_DATA = "No data"
WHOLE_AREA = "Whole area"
OUTSIDE = "Outside the districts"
_HECTARE = 10_000
_CUT = 0.01  # a district with more of its area beyond the data is not shown whole
_ROUNDING = 2e-4  # of a district's area: a cut patch is shared out in degrees, not in metres
_OVERLAPPING = 0.999  # districts overlap if together they cover less than this of their areas' sum
_HEADS = {"id": pl.String, "district": pl.String, "layer": pl.String, "level": pl.Int64}


def hectares(graph: Graph, fine: FineMap) -> pl.DataFrame:
    """A row for each district and each class in it, with `hectares`, `observed` and `predicted`.

    `id`, `district`, `layer` and `level` say which district, and `cut` that part of it lies beyond
    the data. The rows without an id are the whole map, and the rest of it at each level.
    """
    districts = read_districts(graph).with_columns(district=pl.coalesce("name", "id"))
    districts = districts.sort("layer", "level", "district", "id", nulls_last=True)
    centre = fine.patches["lon"][0]
    outlines = repair(unwrap(shapes_of(districts), centre))
    whole, inside = _areas_inside(fine, outlines, centre)
    extent = unwrap(shapely.get_parts(data_extent(graph).in_degrees()), centre)
    district, _, part = covered_parts(outlines, extent)
    is_cut = np.bincount(district, part, len(outlines)) < 1 - _CUT
    sizes = areas(outlines)

    def rows(heads: _Row, found: np.ndarray, size: float = 0, cut: bool = False) -> Iterator[_Row]:
        for name, (observed, predicted) in zip(fine.classes, found / _HECTARE, strict=True):
            yield *heads, cut, name, observed + predicted, observed, predicted
        if (rest := size - found.sum()) > _ROUNDING * size:
            yield *heads, cut, NO_DATA, rest / _HECTARE, 0.0, 0.0

    table = list(rows((None, WHOLE_AREA, None, None), whole))
    for key, level in districts.with_row_index().group_by("layer", "level", maintain_order=True):
        for number, *heads in level.select("index", *_HEADS).rows():
            table += rows(tuple(heads), inside[number], sizes[number], bool(is_cut[number]))
        own = level["index"].to_numpy()
        covered, union = inside[own], np.array([shapely.union_all(outlines[own])])
        if shapely.area(union[0]) < _OVERLAPPING * shapely.area(outlines[own]).sum():
            _, covered = _areas_inside(fine, union, centre)
        table += rows((None, OUTSIDE, *key), np.maximum(whole - covered.sum(axis=0), 0))
    figures = dict.fromkeys(("hectares", "observed", "predicted"), pl.Float64)
    schema = {**_HEADS, "cut": pl.Boolean, "class": pl.String, **figures}
    rounded = pl.DataFrame(table, schema, orient="row").with_columns(pl.col(*figures).round(2))
    summed = (pl.col("observed") + pl.col("predicted")).round(2)
    is_class = pl.col("class") != NO_DATA
    rounded = rounded.with_columns(hectares=pl.when(is_class).then(summed).otherwise("hectares"))
    return rounded.filter(pl.col("hectares") > 0)


def write_districts(graph: Graph, table: pl.DataFrame, target: PathLike) -> None:
    """districts.csv. The user's districts that have no level get their layer's name as one."""
    own = pl.col("layer").is_in([layer.name for layer in graph.of_kind(Kind.DISTRICTS)])
    level = pl.concat_str(pl.when(own).then("layer"), "level", separator=" ", ignore_nulls=True)
    figures = "class", "hectares", "observed", "predicted"
    write_table(
        table.select("district", level.alias("level"), *figures, "cut", "id").to_pandas(), target
    )


def _areas_inside(
    fine: FineMap, outlines: np.ndarray, centre: float
) -> tuple[np.ndarray, np.ndarray]:
    """Square metres by class, observed and predicted: of the whole map, and in each outline."""
    whole = np.zeros((len(fine.classes), 2))
    found = np.zeros((len(outlines), *whole.shape))
    for rows in (batch for part in fine.partitions() for batch in part.iter_slices(BATCH)):
        use, area = rows["code"].to_numpy() - 1, rows["area"].to_numpy()
        source = (rows["source"] == "predicted").cast(int).to_numpy()
        np.add.at(whole, (use, source), area)
        if len(outlines):
            patch, outline, part = covered_parts(unwrap(shapes_of(rows), centre), outlines)
            np.add.at(found, (outline, use[patch], source[patch]), part * area[patch])
    return whole, found
