"""A stored raster, and the numbers that its cells stand for."""

from compression import zstd
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
import polars as pl

from urbankg.kg.graph import Graph
from urbankg.kg.rasters.grid import TILE, Grid, TileKey

RELIEF_METRES = 250  # relief is the range of heights within this distance
ALPHAEARTH_STEPS = 127.5
_QUICKEST = -1  # Zstandard's level; higher ones take as long as reading the file, and gain little
_LARGEST = 1e30  # floats beyond it are no-data markers that a file failed to declare

Tile = tuple[np.ndarray, np.ndarray]  # cells with bands along the last axis, and which have data


class Content(StrEnum):
    HEIGHTS = "heights"
    CLASSES = "classes"
    VALUES = "values"


@dataclass(frozen=True)
class Encoding:
    """How a file's cells become numbers: `cell * scale + offset`, or AlphaEarth's squares."""

    dtype: str
    nodata: float | None
    scales: list[float]
    offsets: list[float]
    alphaearth: bool = False

    def decode(self, cells: np.ndarray) -> np.ndarray:
        """Floats with NaN for no data. Bands run along the last axis."""
        with np.errstate(over="ignore"):
            values = cells.astype(np.float32)
        if cells.dtype.kind == "f":
            values[np.abs(values) > _LARGEST] = np.nan
        if self.alphaearth:
            values *= np.abs(values)
            values *= ALPHAEARTH_STEPS**-2
        elif set(self.scales) != {1} or set(self.offsets) != {0}:
            values = values * np.float32(self.scales) + np.float32(self.offsets)
        if self.nodata is not None and (missing := cells == self.nodata).any():
            values[missing] = np.nan
        return values


@dataclass
class Raster:
    """`bands` names what `window` gives for each cell.

    Heights come with their slope and relief. Classes give a share of 0 or 1 for each of `codes`.
    Values give the file's bands, and then the normalised difference of each pair in `ratios`.
    """

    grid: Grid
    metres: tuple[float, float]  # the width and height of a cell
    encoding: Encoding
    content: Content
    bands: list[str] = field(default_factory=list)
    codes: list[float] = field(default_factory=list)
    ratios: list[list[int]] = field(default_factory=list)
    tiles: dict[TileKey, bytes] = field(default_factory=dict, repr=False)
    _unpacked: dict[TileKey, Tile] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def read(cls, graph: Graph, layer: str) -> Raster:
        stored = dict(graph.layers[layer].settings["raster"])
        rows = graph.nodes("Attachment", ["name", "data"], layers=[layer])
        keys = (name.partition("/") for name in rows["name"])
        tiles = {(int(r), int(c)): data for (r, _, c), data in zip(keys, rows["data"], strict=True)}
        stored["grid"], stored["encoding"] = Grid(**stored["grid"]), Encoding(**stored["encoding"])
        stored["content"] = Content(stored["content"])
        return cls(**stored, tiles=tiles)

    def settings(self) -> dict[str, Any]:
        """All but the tiles, for the layer's record."""
        plain = {
            key: getattr(self, key) for key in ("metres", "content", "bands", "codes", "ratios")
        }
        return plain | {"grid": asdict(self.grid), "encoding": asdict(self.encoding)}

    def attachments(self, layer: str) -> pl.DataFrame:
        names = [f"{row}/{column}" for row, column in self.tiles]
        ids = [f"{layer}/tile/{name}" for name in names]
        return pl.DataFrame({"id": ids, "name": names, "data": list(self.tiles.values())})

    def put_tile(self, key: TileKey, cells: np.ndarray, valid: np.ndarray) -> None:
        """`cells` has rows, columns and bands. Stored are a bit a cell, then band after band."""
        data = b"".join([np.packbits(valid), np.ascontiguousarray(np.moveaxis(cells, 2, 0))])
        self.tiles[key] = zstd.compress(data, _QUICKEST)
        self._unpacked[key] = cells, valid

    def tile(self, key: TileKey) -> Tile:
        """The cells as the file stores them, and which of them have data."""
        if key not in self._unpacked:
            dtype, mask = np.dtype(self.encoding.dtype), TILE * TILE // 8
            size = mask + TILE * TILE * len(self.encoding.scales) * dtype.itemsize
            data = zstd.ZstdDecompressor().decompress(self.tiles[key], size)
            valid = np.unpackbits(np.frombuffer(data, np.uint8, mask)).reshape(TILE, TILE)
            cells = np.frombuffer(data, dtype, offset=mask).reshape(-1, TILE, TILE)
            self._unpacked[key] = np.moveaxis(cells, 0, 2), valid.view(bool)
        return self._unpacked[key]

    def reach(self, metres: float) -> tuple[int, int]:
        """A distance as a number of rows and of columns."""
        return round(metres / self.metres[1]), round(metres / self.metres[0])

    def window(self, top: int, left: int, height: int, width: int) -> np.ndarray:
        """Rows, columns and `bands`, with NaN for no data."""
        if self.content == Content.HEIGHTS:
            down, across = (max(1, cells) for cells in self.reach(RELIEF_METRES))
            heights = self._decoded(
                top - down, left - across, height + 2 * down, width + 2 * across
            )
            return _terrain(heights[..., 0], self.metres, down, across)[down:-down, across:-across]
        values = self._decoded(top, left, height, width)
        if self.content == Content.CLASSES:
            shares = (values == np.float32(self.codes)).astype(np.float32)
            shares[np.isnan(values[..., 0])] = np.nan
            return shares
        ratios = [_normalised_difference(values[..., a], values[..., b]) for a, b in self.ratios]
        return np.dstack([values, *ratios]) if ratios else values

    def _decoded(self, top: int, left: int, height: int, width: int) -> np.ndarray:
        cells = np.zeros((height, width, len(self.encoding.scales)), self.encoding.dtype)
        valid = np.zeros((height, width), bool)
        for row in range(top // TILE, (top + height - 1) // TILE + 1):
            for column in range(left // TILE, (left + width - 1) // TILE + 1):
                if (row, column) in self.tiles:
                    rows, own_rows = _overlap(top, height, row * TILE)
                    columns, own_columns = _overlap(left, width, column * TILE)
                    for whole, part in zip((cells, valid), self.tile((row, column)), strict=True):
                        whole[rows, columns] = part[own_rows, own_columns]
        values = self.encoding.decode(cells)
        values[~valid] = np.nan
        return values


def _overlap(start: int, size: int, tile_start: int) -> tuple[slice, slice]:
    """What a window and a tile share along one axis, counted in each."""
    low, high = max(start, tile_start), min(start + size, tile_start + TILE)
    return slice(low - start, high - start), slice(low - tile_start, high - tile_start)


def _normalised_difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a - b) / np.maximum(np.abs(a) + np.abs(b), 1e-9)


def _terrain(
    heights: np.ndarray, metres: tuple[float, float], down: int, across: int
) -> np.ndarray:
    """Height, slope in degrees, and relief."""
    from scipy import ndimage

    missing, size = np.isnan(heights), (2 * down + 1, 2 * across + 1)
    gradient = np.hypot(_rise(heights) / metres[1], _rise(heights.T).T / metres[0])
    highest = ndimage.maximum_filter(np.where(missing, -np.inf, heights), size)
    lowest = ndimage.minimum_filter(np.where(missing, np.inf, heights), size)
    terrain = np.dstack([heights, np.degrees(np.arctan(gradient)), highest - lowest])
    terrain[missing] = np.nan
    return terrain


def _rise(heights: np.ndarray) -> np.ndarray:
    """The change from row to row: a central difference, or a one-sided one beside a void."""
    steps = np.pad(np.diff(heights, axis=0), ((1, 1), (0, 0)), constant_values=np.nan)
    known = np.isfinite(steps).astype(np.float32)
    steps = np.nan_to_num(steps)
    return (steps[1:] + steps[:-1]) / np.maximum(known[1:] + known[:-1], 1)
