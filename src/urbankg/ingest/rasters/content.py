"""Telling what a raster holds, from its header and a sample of its cells."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from urbankg.errors import InputError
from urbankg.ingest.rasters.files import RasterFile, opened
from urbankg.kg.rasters.raster import Content, Encoding, Raster

MAX_CLASSES = 255
ALPHAEARTH_CREDIT = (
    "The AlphaEarth Foundations Satellite Embedding dataset is produced by Google and Google "
    "DeepMind."
)
_HEIGHT_WORDS = re.compile(
    r"(?<![a-z])(d[eghst]m|mn[st]|elev\w*|heights?|altitude|terrain)(?![a-z])"
    r"|srtm|nasadem|fabdem|gdem|aw3d"
)
_NO_COLOUR = ("gray", "undefined", "palette")
_USUAL_NODATA = (-9999, -32767, -32768, -99999)
_WORLDCOVER = {
    **{10: "tree cover", 20: "shrubland", 30: "grassland", 40: "cropland", 50: "built-up"},
    **{60: "bare", 70: "snow and ice", 80: "water", 90: "wetland", 95: "mangroves"},
    100: "moss and lichen",
}
# What Sentinel-2's band numbers mean. Only its stacks have both a band 8 and a band 8A or 12.
_SENTINEL_2 = {"b3": "green", "b4": "red", "b8": "nir", "b11": "swir16"}
_INDICES = {"NDVI": ("nir", "red"), "NDWI": ("green", "nir"), "NDBI": ("swir16", "nir")}


@dataclass(frozen=True)
class Metadata:
    """What a file says about itself."""

    bands: list[str]
    unit: str
    tags: dict[str, str]
    words: str  # its name, its bands' names and its title, in lower case

    @classmethod
    def of(cls, file: RasterFile) -> Metadata:
        with opened(file.address, file.driver, file.origin) as dataset:
            colours = ["" if each.name in _NO_COLOUR else each.name for each in dataset.colorinterp]
            bands = [dataset.descriptions[n - 1] or colours[n - 1] for n in file.indexes]
            tags, unit = dataset.tags(), dataset.units[0] or ""
        words = " ".join([file.name, *bands, tags.get("title", "")]).lower()
        return cls(bands, unit.lower(), tags, words)


def true_encoding(stated: Encoding, sample: np.ndarray) -> Encoding:
    """With what well-known products leave out of their headers."""
    if stated.dtype == "int8" and stated.scales == [1] * 64:
        return replace(stated, nodata=-128, alphaearth=True)
    if stated.nodata is None and sample.size and sample.min() in _USUAL_NODATA:
        return replace(stated, nodata=float(sample.min()))
    if stated.nodata is None and stated.dtype == "uint16" and len(stated.scales) > 1:
        return replace(stated, nodata=0)  # Sentinel-2 and Landsat
    return stated


def guess_content(file: RasterFile, metadata: Metadata, sample: np.ndarray) -> Content:
    """`sample` holds rows of the first band's decoded cells."""
    if len(file.indexes) > 1:
        return Content.VALUES
    if file.driver == "SRTMHGT" or _HEIGHT_WORDS.search(metadata.words):
        return Content.HEIGHTS
    if "CLASSES" in metadata.tags or "worldcover" in metadata.words:
        return Content.CLASSES
    pairs = np.column_stack([sample[:, :-1].ravel(), sample[:, 1:].ravel()])
    cell, beside = pairs[np.isfinite(pairs).all(axis=1)].T
    if not len(cell):
        return Content.VALUES
    if _forms_patches(cell, beside):
        return Content.CLASSES
    low, high = np.quantile(cell, [0.01, 0.99])
    # Terrain changes little from cell to cell. Percentages and densities jump, or sit at zero.
    is_smooth = np.mean(np.square(cell - beside)) < 0.02 * cell.var() and np.mean(cell == 0) < 0.5
    is_terrain = is_smooth and low > -450 and high < 8900 and high - low > 30
    in_metres = metadata.unit in ("m", "metre", "meter", "metres", "meters")
    is_heights = in_metres or (is_terrain and np.dtype(file.encoding.dtype).itemsize > 1)
    return Content.HEIGHTS if is_heights else Content.VALUES


def _forms_patches(cell: np.ndarray, beside: np.ndarray) -> bool:
    """Few whole numbers, of which a typical one mostly lies beside itself."""
    codes, which = np.unique(cell, return_inverse=True)
    if len(codes) > 64 or (codes % 1).any():
        return False
    repeats = np.bincount(which, cell == beside) / np.bincount(which)
    # A gentle ramp also forms patches, but passes only from one number to the next.
    steps = np.abs(np.searchsorted(codes, beside) - which)
    is_ramp = len(codes) > 8 and np.mean(steps[steps > 0] == 1) > 0.9
    return bool(np.median(repeats) > 0.4) and not is_ramp


def name_bands(raster: Raster, metadata: Metadata, origin: str) -> None:
    """Fill in `bands`, with the `codes` or `ratios` behind them, once the tiles are read."""
    if raster.content == Content.HEIGHTS:
        raster.bands = ["height", "slope", "relief"]
    elif raster.content == Content.CLASSES:
        raster.codes = _codes(raster, origin)
        legend = _legend(metadata)
        raster.bands = _distinct([legend.get(code, f"{code:.10g}") for code in raster.codes])
    else:
        single = len(metadata.bands) == 1
        stated = [
            name or ("value" if single else f"band {number}")
            for number, name in enumerate(metadata.bands, 1)
        ]
        colours = _colours(stated)
        indices = {name: pair for name, pair in _INDICES.items() if set(pair) <= set(colours)}
        raster.ratios = [[colours.index(band) for band in pair] for pair in indices.values()]
        raster.bands = _distinct([*stated, *indices])


def _codes(raster: Raster, origin: str) -> list[float]:
    parts = (np.unique(cells[valid]) for cells, valid in map(raster.tile, raster.tiles))
    codes = raster.encoding.decode(np.unique(np.concatenate(list(parts)))[:, None])
    codes = np.unique(codes[np.isfinite(codes)])
    if len(codes) > MAX_CLASSES:
        raise InputError(
            f"{origin} has {len(codes):,} different values, and a class raster may have "
            f"{MAX_CLASSES}. If they are measurements, load it with `ingest raster --kind values`."
        )
    return codes.tolist()


def _legend(metadata: Metadata) -> dict[Any, str]:
    """Our own landuse.tif lists its classes, and WorldCover's are known."""
    with suppress(LookupError, TypeError, ValueError, RecursionError):
        return dict(enumerate(map(str, json.loads(metadata.tags["CLASSES"])), 1))
    return _WORLDCOVER if "worldcover" in metadata.words else {}


def _colours(bands: list[str]) -> list[str]:
    """Band names such as B04 as the colours that they stand for."""
    plain = [re.sub(r"^b0", "b", name.lower()) for name in bands]
    # Landsat 8 numbers its bands otherwise, and has a band 1 but none of these.
    is_sentinel = "b8" in plain and ("b1" not in plain or bool({"b8a", "b12"} & set(plain)))
    return [_SENTINEL_2.get(name, name) for name in plain] if is_sentinel else plain


def _distinct(names: list[str]) -> list[str]:
    return [
        f"{name} ({number})" if names.count(name) > 1 else name
        for number, name in enumerate(names, 1)
    ]
