"""landuse.tif and confidence.tif: cloud-optimised GeoTIFFs, with their styles for QGIS."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import rasterio
import rasterio.shutil

from urbankg.analytics.landuse.fine_map.stored import FINEST_CELL, OBSERVED, FineMap, Grid
from urbankg.errors import InputError
from urbankg.files import replacing, scratch_folder
from urbankg.progress import notice
from urbankg.report.maps import palette
from urbankg.report.maps.themes import CONFIDENCE_BANDS, CONFIDENCE_LIMITS

MAX_CELLS = 20e9
_BLOCK = 512  # cells
_CACHE_BYTES = 64 * 2**20  # GDAL would take a twentieth of the machine's memory


def raster_grid(fine: FineMap, resolution: float | None) -> Grid:
    """The grid of the user's resolution, or the default one."""
    if resolution is None:
        grid = fine.grid()
        if grid.cell > FINEST_CELL:
            notice(
                f"The area is too large for cells of {FINEST_CELL} m, so the rasters have "
                f"{grid.cell:g} m. Set another size with --resolution."
            )
        return grid
    grid = fine.grid(cell=resolution, max_cells=math.inf)
    if grid.width * grid.height > MAX_CELLS:
        enough = fine.grid(cell=resolution, max_cells=MAX_CELLS).cell
        raise InputError(
            f"Cells of {resolution:g} m make a raster of {grid.width:,} by {grid.height:,}. "
            f"Give a --resolution of {enough:g} or more."
        )
    return grid


def write_rasters(fine: FineMap, grid: Grid, folder: Path, credit: str) -> None:
    """One tile is in memory at a time."""
    colours = palette.class_colours(fine.classes)
    band = np.searchsorted(CONFIDENCE_LIMITS, np.arange(1, OBSERVED + 1), side="right")
    shades = np.array(list(CONFIDENCE_BANDS.values()))[band].tolist()
    profile = {
        **{"driver": "GTiff", "count": 1, "dtype": "uint8", "nodata": 0, "crs": grid.crs.to_wkt()},
        **{"transform": grid.transform, "width": grid.width, "height": grid.height},
        **{"tiled": True, "blockxsize": _BLOCK, "blockysize": _BLOCK, "sparse_ok": True},
        **{"compress": "packbits", "bigtiff": "if_safer"},
    }
    with scratch_folder() as drafts, rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
        with (
            rasterio.open(drafts / "landuse.tif", "w+", **profile) as classes,
            rasterio.open(drafts / "confidence.tif", "w+", **profile) as confidence,
        ):
            classes.update_tags(CLASSES=json.dumps(fine.classes))
            for raster, name, table in (
                (classes, "land use", colours.values()),
                (confidence, "confidence", shades),
            ):
                raster.update_tags(TIFFTAG_COPYRIGHT=credit)
                raster.set_band_description(1, name)
                rgb = {code: tuple(bytes.fromhex(c[1:])) for code, c in enumerate(table, 1)}
                raster.write_colormap(1, {0: (255, 255, 255), **rgb})
            written = set()
            for tile, bands in fine.tiles(grid):
                row, column, height, width = tile
                place = (row, row + height), (column, column + width)
                for raster, values in zip((classes, confidence), bands, strict=True):
                    if tile in written:
                        values = np.where(bands[0] > 0, values, raster.read(1, window=place))
                    raster.write(values, 1, window=place)
                written.add(tile)
        for name in ("landuse.tif", "confidence.tif"):
            with replacing(folder / name) as target:
                options = {"compress": "deflate", "level": 3, "resampling": "nearest"}
                rasterio.shutil.copy(drafts / name, target, "COG", bigtiff="if_safer", **options)
    present = set(fine.patches["land_use"])
    names = [name for name in palette.in_legend_order(fine.classes) if name in present]
    legend = {fine.classes.index(name) + 1: (name, colours[name]) for name in names}
    _write_style(_paletted(legend), folder / "landuse.qml")
    _write_style(_banded(), folder / "confidence.qml")


def _paletted(legend: Mapping[int, tuple[str, str]]) -> Element:
    renderer = Element("rasterrenderer", type="paletted", band="1", opacity="1")
    entries = SubElement(renderer, "colorPalette")
    for code, (name, colour) in legend.items():
        SubElement(entries, "paletteEntry", value=str(code), color=colour, alpha="255", label=name)
    return renderer


def _banded() -> Element:
    renderer = Element("rasterrenderer", type="singlebandpseudocolor", band="1", opacity="1")
    shader = SubElement(SubElement(renderer, "rastershader"), "colorrampshader")
    shader.set("colorRampType", "DISCRETE")
    # A QGIS band holds its upper limit, and one of ours its lower.
    uppers = [limit - 1 for limit in CONFIDENCE_LIMITS] + [OBSERVED]
    for upper, (name, colour) in zip(uppers, CONFIDENCE_BANDS.items(), strict=True):
        SubElement(shader, "item", value=str(upper), color=colour, alpha="255", label=name)
    return renderer


def _write_style(renderer: Element, target: Path) -> None:
    """QGIS applies the .qml file of a raster's name. A GeoPackage's own style comes before it."""
    root = Element("qgis", version="3.28.0", styleCategories="Symbology")
    SubElement(root, "pipe").append(renderer)
    with replacing(target) as scratch:
        scratch.write_bytes(tostring(root, encoding="utf-8", xml_declaration=True))
