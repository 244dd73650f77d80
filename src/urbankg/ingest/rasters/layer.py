"""Rasters as layers, and each region's summary of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from urbankg.errors import InputError
from urbankg.files import PathLike, source_name
from urbankg.ingest.extent import Extent
from urbankg.ingest.rasters.clip import clip
from urbankg.ingest.rasters.content import ALPHAEARTH_CREDIT
from urbankg.ingest.rasters.files import RasterFile, find_mosaics
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind, Layer
from urbankg.kg.rasters.grid import TILE
from urbankg.kg.rasters.raster import Content, Raster
from urbankg.options import one_of

_LISTED_BANDS = 12
_SAMPLED_PLACES = 20_000


def put_rasters(
    graph: Graph, sources: Sequence[PathLike], *, name: str | None, kind: str | None, crs: Any
) -> list[dict[str, Any]]:
    """Put one layer for each mosaic among the sources, and return their summaries."""
    if not sources:
        raise InputError("Give at least one raster file, or a folder of tiles.")
    content = None if kind is None else one_of("kind of raster", kind, Content)
    extent = Extent.required(graph, str(sources[0]))
    mosaics = find_mosaics(sources, extent, crs)
    names = _names(mosaics, sources, name)
    summaries = []
    for files, own_name in zip(mosaics, names, strict=True):
        raster = clip(files, extent, content=content)
        layer = own_name if name else graph.free_name(own_name, Kind.RASTER)
        summaries.append(_put(graph, layer, raster, files, extent))
    return summaries


def _names(
    mosaics: list[list[RasterFile]], sources: Sequence[PathLike], name: str | None
) -> list[str]:
    if len(mosaics) == 1 and (name or len(sources) == 1):
        return [name or source_name(Path(sources[0]).resolve())]
    stems = [f"{name}-" * bool(name) + source_name(files[0].name) for files in mosaics]
    return [
        f"{stem}-{number}" if stems.count(stem) > 1 else stem
        for number, stem in enumerate(stems, 1)
    ]


def _put(
    graph: Graph, name: str, raster: Raster, files: list[RasterFile], extent: Extent
) -> dict[str, Any]:
    if not (covered := _covered(raster, extent)):
        raise InputError(
            f"{files[0].origin} has no data at any place of the graph. Check its area."
        )
    more = ", ..." if len(raster.bands) > _LISTED_BANDS else ""
    summary = {
        "layer": name,
        "counts": {"Band": len(raster.bands)},
        "kind": raster.content.value,
        "bands": ", ".join(raster.bands[:_LISTED_BANDS]) + more,
        "files": len(files),
        "cell metres": round(max(raster.metres), 1),
        "places covered": round(covered, 3),
    } | ({"attribution": ALPHAEARTH_CREDIT} if raster.encoding.alphaearth else {})
    settings = {"files": sorted({file.origin for file in files}), "raster": raster.settings()}
    bands = pl.DataFrame({"name": raster.bands}).with_columns(
        id=pl.lit(f"{name}/") + pl.col("name")
    )
    layer = Layer(name, Kind.RASTER, settings=settings, summary=summary)
    graph.put(layer, nodes={"Band": bands, "Attachment": raster.attachments(name)})
    return summary


def _covered(raster: Raster, extent: Extent) -> float:
    """The share of the graph's places at which the raster has data."""
    points = extent.points[:: 1 + len(extent.points) // _SAMPLED_PLACES]
    column, row = np.floor(raster.grid.cells(*points.T))
    tile_row, tile_column = row // TILE, column // TILE
    hits = 0
    for key in raster.tiles:
        inside = (tile_row == key[0]) & (tile_column == key[1])
        cells = (row[inside] % TILE).astype(int), (column[inside] % TILE).astype(int)
        hits += int(raster.tile(key)[1][cells].sum())
    return hits / len(points)
