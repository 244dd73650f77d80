"""Reading the windows of a mosaic that lie around the graph's places."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from urbankg.errors import InputError
from urbankg.ingest.extent import Extent
from urbankg.ingest.rasters.content import Metadata, guess_content, name_bands, true_encoding
from urbankg.ingest.rasters.files import RasterFile, cell_boxes, opened
from urbankg.kg.rasters.grid import TILE, Grid, TileKey, tiles_of_boxes
from urbankg.kg.rasters.raster import Content, Encoding, Raster, Tile
from urbankg.progress import stage
from urbankg.workers import on_threads

# Cells are merged until they are this large, and until the tiles fit both limits.
FINEST_METRES = 10
MAX_BYTES = 128 << 20
MAX_CELLS = 32 << 20
_SAMPLED_WINDOWS = 4


def clip(
    files: list[RasterFile],
    extent: Extent,
    *,
    content: Content | None = None,
    finest: float = FINEST_METRES,
) -> Raster:
    """The mosaic on its first file's grid. Where files overlap, the first with data counts."""
    first, metadata = files[0], Metadata.of(files[0])
    if content in (Content.HEIGHTS, Content.CLASSES) and len(first.indexes) > 1:
        raise InputError(f"{first.origin} has {len(first.indexes)} bands, and {content} need one.")
    sample = _sample(first, extent)
    encoding = true_encoding(first.encoding, sample)
    content = content or guess_content(first, metadata, encoding.decode(sample[..., None])[..., 0])
    cells = [extent.cells[file.meets(extent)] for file in files]
    centre = np.median(extent.points, axis=0)
    grid = _coarse_enough(first, np.unique(np.vstack(cells), axis=0), centre, finest)
    raster = Raster(grid, grid.cell_metres(*centre), encoding, content)
    wanted = [sorted(tiles_of_boxes(cell_boxes(grid, met))) for met in cells]
    tiles: dict[TileKey, Tile] = {}
    with stage(f"Reading {first.name}", sum(map(len, wanted))) as advance:
        for file, keys in zip(files, wanted, strict=True):
            for key, part, (values, valid) in _read(file, raster, keys):
                _paste(tiles, key, part, values, valid)
            advance(len(keys))
    if not tiles:
        raise InputError(f"{first.origin} has only no-data over the graph's area. Check the file.")
    on_threads(lambda key: raster.put_tile(key, *tiles[key]), tiles)
    raster.tiles = dict(sorted(raster.tiles.items()))
    name_bands(raster, metadata, first.origin)
    return raster


def _sample(file: RasterFile, extent: Extent) -> np.ndarray:
    """Rows from a few windows in the extent; none where the header leaves nothing to guess."""
    if len(file.indexes) > 1 or file.driver == "SRTMHGT":
        return np.zeros((0, 1), file.encoding.dtype)
    step = max(1, len(extent.points) // 1000)
    places = np.column_stack(file.grid.cells(*extent.points[::step].T))
    size = np.array([file.width, file.height])
    inside = places[((places >= 0) & (places < size)).all(axis=1)]
    inside = inside[np.argsort(inside.sum(axis=1))] if len(inside) else size[None] / 2
    centres = inside[
        (np.arange(0.5, _SAMPLED_WINDOWS) * len(inside) / _SAMPLED_WINDOWS).astype(int)
    ]
    side = np.minimum(size, TILE // 2)
    corners = (centres - side / 2).clip(0, size - side).astype(int).tolist()
    with opened(file.address, file.driver, file.origin) as dataset:
        windows = [Window(*corner, *side.tolist()) for corner in corners]
        return np.vstack([dataset.read(file.indexes[0], window=window) for window in windows])


def _coarse_enough(file: RasterFile, cells: np.ndarray, centre: np.ndarray, finest: float) -> Grid:
    cell_bytes = len(file.indexes) * np.dtype(file.encoding.dtype).itemsize
    most = max(4, min(MAX_CELLS, MAX_BYTES // cell_bytes) // TILE**2)
    boxes = cell_boxes(file.grid, cells)
    needed = np.nansum(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)) / (most * TILE**2)
    factor = max(1, round(finest / max(file.grid.cell_metres(*centre))), int(needed**0.5))
    while len(tiles_of_boxes(boxes / factor)) > most:
        factor += max(1, factor // 8)
    return file.grid.coarsened(factor)


def _read(
    file: RasterFile, raster: Raster, keys: list[TileKey]
) -> Iterator[tuple[TileKey, tuple[slice, slice], Tile]]:
    """For each tile, the part that the file covers and its cells there."""
    # The mean of codes is no class, and that of AlphaEarth's roots is not the mean's root.
    is_linear = raster.content != Content.CLASSES and not raster.encoding.alphaearth
    # GDAL would mix a no-data value that the file does not declare into its means.
    averages = is_linear and raster.encoding.nodata == file.encoding.nodata
    resampling = Resampling.average if averages else Resampling.nearest
    with ExitStack() as stack:
        dataset = stack.enter_context(opened(file.address, file.driver, file.origin))
        maps = [np.linalg.solve(matrix, raster.grid.matrix) for matrix in file.shifts()]
        (a, b), (d, e) = maps[0][:2, :2]
        if file.grid.crs != raster.grid.crs or min(a, e) <= 0 or abs(b) + abs(d) > 1e-9:
            corner = np.min(keys, axis=0)[::-1] * TILE
            size = (np.max(keys, axis=0)[::-1] + 1) * TILE - corner
            dataset = stack.enter_context(_warped(dataset, file, raster.grid, corner, size))
            maps = [np.array([[1, 0, -corner[0]], [0, 1, -corner[1]]])]
        for (a, _, c), (_, e, f), *_ in maps:
            for key in keys:
                rows, top, height = _span(key[0], e, f, dataset.height)
                columns, left, width = _span(key[1], a, c, dataset.width)
                if height > 0 and width > 0:
                    shape = rows.stop - rows.start, columns.stop - columns.start
                    how = {"window": Window(left, top, width, height), "resampling": resampling}
                    tile = _read_window(dataset, file.indexes, raster.encoding, shape, how)
                    yield key, (rows, columns), tile


def _warped(
    dataset: rasterio.DatasetReader,
    file: RasterFile,
    grid: Grid,
    corner: np.ndarray,
    size: np.ndarray,
) -> WarpedVRT:
    return WarpedVRT(
        dataset,
        src_crs=file.grid.crs,
        crs=grid.crs,
        transform=rasterio.Affine(*grid.transform) @ rasterio.Affine.translation(*corner),
        width=int(size[0]),
        height=int(size[1]),
        add_alpha=dataset.nodata is None and ColorInterp.alpha not in dataset.colorinterp,
    )


def _span(tile: int, step: float, start: float, size: int) -> tuple[slice, float, float]:
    """Along one axis: a tile's cells whose centres the file holds, and their start and size there.

    Cell n begins at `start + n * step` in the file.
    """
    start += tile * TILE * step
    low, high = (int(np.clip(np.ceil((edge - start) / step - 0.5), 0, TILE)) for edge in (0, size))
    first, last = (round(min(max(start + cell * step, 0), size), 3) for cell in (low, high))
    return slice(low, high), first, (last - first) * (high > low)


def _read_window(
    dataset: rasterio.DatasetReader,
    indexes: list[int],
    encoding: Encoding,
    shape: tuple[int, int],
    how: dict[str, object],
) -> Tile:
    cells = np.moveaxis(dataset.read(indexes, out_shape=(len(indexes), *shape), **how), 0, 2)
    first_band = replace(encoding, scales=[1], offsets=[0])
    valid = np.isfinite(first_band.decode(cells[..., 0]))
    valid[~valid] = np.isfinite(encoding.decode(cells[~valid])).any(axis=1)
    if ColorInterp.alpha in dataset.colorinterp:
        alpha = dataset.colorinterp.index(ColorInterp.alpha) + 1
        valid &= dataset.read(alpha, out_shape=shape, **how) > 0
    elif MaskFlags.per_dataset in dataset.mask_flag_enums[0]:
        valid &= dataset.read_masks(1, out_shape=shape, **how) > 0
    return cells, valid


def _paste(
    tiles: dict[TileKey, Tile],
    key: TileKey,
    part: tuple[slice, slice],
    cells: np.ndarray,
    valid: np.ndarray,
) -> None:
    if not valid.any():
        return
    if key not in tiles and valid.shape == (TILE, TILE):
        tiles[key] = cells, valid
        return
    is_first = key not in tiles
    if is_first:
        by_band = np.zeros((cells.shape[2], TILE, TILE), cells.dtype)
        tiles[key] = np.moveaxis(by_band, 0, 2), np.zeros((TILE, TILE), bool)
    all_cells, known = tiles[key]
    np.copyto(all_cells[part], cells, where=is_first or ~known[part][..., None])
    known[part] |= valid
