"""The files that `run` leaves beside the graph."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
import polars as pl

from urbankg.analytics.landuse.fine_map.stored import FineMap
from urbankg.files import PathLike
from urbankg.kg.graph import Graph
from urbankg.progress import stage
from urbankg.report import OUTPUT_FILES
from urbankg.report.files.districts import hectares, write_districts
from urbankg.report.files.geopackage import write_geopackage, write_polygons
from urbankg.report.files.rasters import raster_grid, write_rasters
from urbankg.report.files.tables import write_json
from urbankg.report.maps.context import Context, attribution, place_name
from urbankg.report.maps.land_use_map import LandUseMap
from urbankg.report.maps.static import StaticMap
from urbankg.report.maps.themes import Theme, patch_themes, result_themes
from urbankg.report.pages.document import report_page
from urbankg.report.settings import ReportSettings
from urbankg.workers import in_background


def write_outputs(
    graph: Graph,
    regions: gpd.GeoDataFrame,
    metrics: Mapping[str, Any],
    folder: PathLike,
    *,
    region_set: str | None = None,
) -> None:
    """Write `OUTPUT_FILES`, and `FINE_MAP_FILES` if the graph has a fine map."""
    geopackage, scores, picture, report = (Path(folder, name) for name in OUTPUT_FILES)
    themes, fine = result_themes(regions), FineMap.read(graph, region_set)
    grid = fine and raster_grid(fine, ReportSettings.read(graph).resolution)
    credit = attribution(graph)

    def write_gis_files() -> None:
        """GDAL does most of this, and leaves Python free for the picture and the page."""
        if fine and grid:
            write_rasters(fine, grid, Path(folder), credit)
            _write_patches(fine, Path(folder))
        write_geopackage(regions, themes, geopackage)

    with stage("Writing the maps and the report"), in_background(write_gis_files):
        context, by_district = Context.of(graph), None
        if fine:
            by_district = hectares(graph, fine)
            write_districts(graph, by_district, Path(folder, "districts.csv"))
            LandUseMap(graph, fine, metrics, context).save(picture)
        else:
            _draw_regions(regions, themes[0], place_name(graph), context, picture)
        write_json(dict(metrics), scores)
        report_page(
            graph,
            regions,
            metrics,
            context=context,
            region_set=region_set,
            fine=fine,
            by_district=by_district,
        ).save(report)


def _write_patches(fine: FineMap, folder: Path) -> None:
    columns = pl.col("land_use").alias("class"), "source", "confidence"
    tables = (
        rows.select("id", *columns, hectares=pl.col("area") / 1e4, geometry="geometry")
        for rows in fine.partitions()
    )
    themes = patch_themes(fine.patches.select(columns).unique().to_pandas(), fine.classes)
    write_polygons(tables, themes, folder / "landuse.gpkg", "landuse")


def _draw_regions(
    regions: gpd.GeoDataFrame, theme: Theme, place: str, context: Context, target: Path
) -> None:
    subject = "land use" if theme.limits is None else theme.title
    picture = StaticMap(regions.geometry, f"{place}: {subject}", context, subtitle=theme.note)
    labels, missing = theme.labels, theme.missing
    picture.classes(
        regions.geometry, labels, colours=theme.legend, title=theme.title, missing=missing
    )
    picture.save(target)
