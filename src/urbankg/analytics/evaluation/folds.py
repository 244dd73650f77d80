"""Spatial folds. Neighbours resemble each other, so whole blocks of ground are held out."""

from dataclasses import dataclass

import h3
import numpy as np
import polars as pl

FOLDS = 5
_BLOCK_RESOLUTION = 8  # H3 cells of about 0.7 km²
_FINEST_RESOLUTION = 13
_MIN_BLOCKS = 2 * FOLDS
_MIN_PLACES_A_BLOCK = 2


@dataclass(frozen=True)
class Folds:
    """Each place's block, and the fold that holds that block out."""

    block: np.ndarray
    fold: np.ndarray
    count: int
    block_metres: float  # the side of a square of the same area; 0 for random folds


def spatial_folds(
    places: pl.DataFrame, labelled: np.ndarray | None = None, *, seed: int = 0
) -> Folds:
    """Folds of rows with `lon` and `lat`, which share out the `labelled` ones (default: all).

    Blocks grow where the places are large, and shrink where the labelled area is small.
    """
    labelled = np.ones(places.height, bool) if labelled is None else labelled
    points = places.select("lat", "lon").rows()

    def blocks_at(resolution: int) -> np.ndarray:
        cells = [h3.latlng_to_cell(lat, lon, resolution) for lat, lon in points]
        return pl.Series(cells).rank("dense").to_numpy().astype(int) - 1

    resolution = _BLOCK_RESOLUTION
    block = blocks_at(resolution)
    while resolution and len(block) < _MIN_PLACES_A_BLOCK * (block.max() + 1):
        block = blocks_at(resolution := resolution - 1)
    wanted = min(_MIN_BLOCKS, int(labelled.sum()))
    while resolution < _FINEST_RESOLUTION and len(np.unique(block[labelled])) < wanted:
        block = blocks_at(resolution := resolution + 1)
    return _deal(block, labelled, seed, h3.average_hexagon_area(resolution, unit="m^2") ** 0.5)


def random_folds(labelled: np.ndarray, *, seed: int = 0, count: int = FOLDS) -> Folds:
    """The papers' split, which flatters every model. For comparison only."""
    return _deal(np.arange(len(labelled)), labelled, seed, 0, count)


def _deal(
    block: np.ndarray, labelled: np.ndarray, seed: int, metres: float, count: int = FOLDS
) -> Folds:
    """Assign blocks to folds in turn, the most labelled first, so that each fold has examples."""
    sizes = np.bincount(block, labelled)
    count = max(1, min(count, int(np.count_nonzero(sizes))))
    order = np.lexsort([np.random.default_rng(seed).random(len(sizes)), -(sizes**0.5).round()])
    fold_of_block = np.empty(len(sizes), int)
    fold_of_block[order] = np.arange(len(sizes)) % count
    return Folds(block, fold_of_block[block], count, metres)
