"""The buildings in a polygon: how much they cover, their form, and what they are tagged as."""

import numpy as np
import polars as pl
import shapely

from urbankg.analytics.features.channels import channels_of_tags, theme_channels
from urbankg.analytics.parcels.outlines import Columns
from urbankg.boxes import BOX
from urbankg.geometry import Plane, metres_per_degree, points_inside
from urbankg.kg.evidence import Evidence

THEMES = [channel for channel in theme_channels() if channel.group in ("buildings", "pois")]


def read_buildings(evidence: Evidence, plane: Plane) -> pl.DataFrame:
    """With `x`, `y` and the box's diagonal `span` in metres, and the numbers of its `themes`."""
    rows = evidence.places("Building", ("lon", "lat", "area", "levels", "geometry", *BOX))
    tags = evidence.tags("Building")
    fed = tags.join(channels_of_tags(tags["tag"], "Building", THEMES), on="tag")
    themes = fed.group_by("id").agg(themes=pl.col("channel").unique().sort())
    x, y = plane.xy(rows).T
    west, south, east, north = rows.select(BOX).to_numpy().T
    eastwards, northwards = metres_per_degree(south)
    span = np.hypot((east - west) * eastwards, (north - south) * northwards)
    rows = rows.drop(BOX).with_columns(pl.col("area").fill_null(0) + 1, x=x, y=y, span=span)
    return rows.join(themes, on="id", how="left", maintain_order="left")


def built_form(shapes: np.ndarray, buildings: pl.DataFrame, footprints: np.ndarray) -> Columns:
    """A building counts in the polygons that hold its middle."""
    polygon, building = points_inside(shapes, buildings.select("x", "y").to_numpy())
    area = pl.col("area")
    held = buildings.select(
        "area",
        "levels",
        "themes",
        corners=shapely.get_num_coordinates(footprints),
        perimeter=shapely.length(footprints),
    )[building].with_columns(polygon=polygon, plot=shapely.area(shapes)[polygon] + 1)
    measures = {
        "cover": (area.sum() / pl.col("plot").first()).clip(0, 1).sqrt(),
        "count": pl.len().log1p(),
        "footprint": area.sum().log(),
        "largest": area.max().log(),
        "smallest": area.min().log(),
        "median size": area.median().log(),
        "size of the typical square metre": (area.log() * area).sum() / area.sum(),
        "spread of sizes": area.log().std(ddof=0),
        "part of the largest": area.max() / area.sum(),
        "cover of the largest": (area.max() / pl.col("plot").first()).clip(0, 1).sqrt(),
        "levels": pl.col("levels").clip(0, 100).mean().log1p(),
        "corners": (pl.col("corners").log1p() * area).sum() / area.sum(),
        "sprawl": (pl.col("perimeter") * area.sqrt()).sum() / area.sum(),
    }
    by_polygon = held.group_by("polygon").agg(**measures).fill_null(0)
    table = np.zeros((len(shapes), len(measures)))
    table[by_polygon["polygon"].to_numpy()] = by_polygon.drop("polygon").to_numpy()
    themed = held.select("polygon", "themes", part=area / area.sum().over("polygon"))
    themed = themed.drop_nulls().explode("themes")
    parts = np.zeros((len(shapes), len(THEMES)))
    where = themed["polygon"].to_numpy(), themed["themes"].to_numpy()
    np.add.at(parts, where, themed["part"].to_numpy())
    names = [*measures, *(f"part that is {theme.name}" for theme in THEMES)]
    columns = zip(names, np.hstack([table, np.sqrt(parts)]).T, strict=True)
    return {f"buildings: {name}": column for name, column in columns}


def building_cover(shapes: np.ndarray, buildings: pl.DataFrame) -> Columns:
    """The two measures that say most about a polygon to its neighbours."""
    polygon, building = points_inside(shapes, buildings.select("x", "y").to_numpy())
    area = buildings["area"].to_numpy()[building]
    total = np.bincount(polygon, area, len(shapes))
    return {
        "built-on": np.sqrt(np.minimum(total / (shapely.area(shapes) + 1), 1)),
        "building size": np.bincount(polygon, area * np.log(area), len(shapes)) / (total + 1),
    }
