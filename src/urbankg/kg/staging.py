"""Rows on their way into or out of a graph.

A city's wait in memory. A country's wait in Parquet files, each of which covers a part of the map.
"""

import io
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain, compress, count, islice
from pathlib import Path
from typing import NamedTuple
from weakref import finalize

import numpy as np
import polars as pl

from urbankg.boxes import BOX, Box, box_of, meeting
from urbankg.files import scratch_folder

MEMORY_BYTES = 64 << 20
PART_ROWS, PART_BYTES = 250_000, 32 << 20
BATCH_BYTES = 48 << 20
_SAMPLES_A_PART = 200
_VIEW_BYTES = 16  # that Polars spends on each text or blob, and leaves out of its estimate


class Part(NamedTuple):
    rows: pl.LazyFrame
    height: int
    size: int  # in bytes, once it is read
    box: Box | None = None  # around its places; a part without one may lie anywhere
    is_on_disk: bool = False


@dataclass(frozen=True)
class Rows:
    """A table in parts, of which only the columns and parts in use are in memory."""

    parts: tuple[Part, ...] = ()

    @classmethod
    def of(cls, rows: pl.DataFrame) -> Rows:
        parts = [*rows.iter_slices(PART_ROWS)] or [rows]
        return cls(tuple(Part(part.lazy(), part.height, _size(part)) for part in parts))

    @classmethod
    def concat(cls, tables: Iterable[Rows]) -> Rows:
        return cls(tuple(part for table in tables for part in table.parts))

    @property
    def height(self) -> int:
        return sum(part.height for part in self.parts)

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def is_on_disk(self) -> bool:
        return any(part.is_on_disk for part in self.parts)

    def map(self, change: Callable[[pl.LazyFrame], pl.LazyFrame]) -> Rows:
        """`change` must treat each row on its own, and keep it."""
        return replace(self, parts=tuple(p._replace(rows=change(p.rows)) for p in self.parts))

    def near(self, box: Box | None) -> Rows:
        """The parts that may have a row in the box, and at least one."""
        if box is None or len(self.parts) < 2:
            return self
        boxes = pl.DataFrame([part.box or box for part in self.parts], BOX, orient="row")
        is_near = boxes.select(meeting(box, BOX)).to_series()
        return Rows((*compress(self.parts, is_near),) or self.parts[:1])

    def lying_in(self, box: Box | None) -> Rows:
        """For edges, which lie where the places do that they start from."""
        return Rows(tuple(part._replace(box=box) for part in self.parts))

    def scan(self) -> pl.LazyFrame:
        parts = [part for part in self.parts if part.height] or self.parts
        return pl.concat([part.rows for part in parts], how="diagonal")

    def collect(self) -> pl.DataFrame:
        return self.scan().collect()

    def batches(self, size: int | None = None) -> Iterator[pl.DataFrame]:
        """All rows in order, about `size` bytes at a time."""
        batch = Rows()
        for part in (part for part in self.parts if part.height):
            if batch.parts and batch.size + part.size > (size or BATCH_BYTES):
                yield batch.collect()
                batch = Rows()
            batch = Rows((*batch.parts, part))
        if batch.parts:
            yield batch.collect()


class Staging:
    """Keeps rows until it is closed."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._folder: Path | None = None
        self._held, self._numbers = 0, count()
        finalize(self, self._cleanup.close)  # the explorer's snapshots have no end but this

    def keep(self, rows: pl.DataFrame | Rows) -> Rows:
        if isinstance(rows, Rows):
            return rows
        if self._held + (size := _size(rows)) <= MEMORY_BYTES:
            self._held += size
            return Rows.of(rows)
        return Rows(tuple(map(self._write, rows.iter_slices(PART_ROWS))))

    def by_place(self, rows: Rows) -> Rows:
        """Rows on disk that have `lon` and `lat`, sorted into spatial partitions.

        Any other rows stay as they are.
        """
        if not rows.is_on_disk or "lon" not in rows.scan().collect_schema():
            return rows
        side = math.ceil(max(rows.height / PART_ROWS, rows.size / PART_BYTES) ** 0.5)
        step = max(rows.height // (side**2 * _SAMPLES_A_PART), 1)
        points = rows.map(lambda part: part.select("lon", "lat").gather_every(step)).collect()
        cell_of = _even_grid(points.fill_null(0).to_numpy(), side)
        heaps: dict[int, tuple[Path, list[int]]] = {}
        for batch in rows.batches():
            cell = cell_of(batch["lon", "lat"].fill_null(0).to_numpy())
            for (number,), own in batch.with_columns(_cell=cell).group_by("_cell"):
                path, sizes = heaps.setdefault(number, (self.new_file(), []))
                with path.open("ab") as file:
                    sizes.append(file.write(_as_parquet(own.drop("_cell"))))
        parts = []
        for _, (path, sizes) in sorted(heaps.items()):
            with path.open("rb") as file:
                own = pl.concat((pl.read_parquet(file.read(n)) for n in sizes), how="diagonal")
            path.unlink()
            parts.append(self._write(own))
        return Rows(tuple(parts))

    def keep_all(self, batches: Iterable[pl.DataFrame]) -> Rows:
        """Batches that were read from a graph. Several go to disk; one alone needs no room here."""
        first = [*islice(batches := iter(batches), 2)]
        if len(first) < 2:
            return Rows.concat(map(Rows.of, first))
        return self.by_place(Rows(tuple(map(self._write, chain(first, batches)))))

    def new_file(self) -> Path:
        self._folder = self._folder or self._cleanup.enter_context(scratch_folder())
        return self._folder / str(next(self._numbers))

    def close(self) -> None:
        self._cleanup.close()
        self._folder, self._held = None, 0

    def _write(self, rows: pl.DataFrame) -> Part:
        path = self.new_file()
        path.write_bytes(_as_parquet(rows))
        return Part(pl.scan_parquet(path, glob=False), rows.height, _size(rows), box_of(rows), True)


def _as_parquet(rows: pl.DataFrame) -> memoryview:
    """For Python to write: Polars' own error for a full disk has no number."""
    rows.write_parquet(data := io.BytesIO(), compression="lz4", statistics=False)
    return data.getbuffer()


def _even_grid(sample: np.ndarray, side: int) -> Callable[[np.ndarray], np.ndarray]:
    """From points to their cells: `side` strips of as many cells, which share the sample evenly."""
    cuts = np.linspace(0, 1, side + 1)[1:-1]
    strips = np.array_split(sample[np.argsort(sample[:, 0])], side)
    xs, ys = np.quantile(sample[:, 0], cuts), [np.quantile(s[:, 1], cuts) for s in strips]

    def cell_of(points: np.ndarray) -> np.ndarray:
        strip = xs.searchsorted(points[:, 0])
        return strip * side + (points[:, 1:] > np.array(ys)[strip]).sum(axis=1)

    return cell_of


def _size(rows: pl.DataFrame) -> int:
    views = sum(dtype in (pl.String, pl.Binary) for dtype in rows.dtypes)
    return int(rows.estimated_size()) + _VIEW_BYTES * views * rows.height
