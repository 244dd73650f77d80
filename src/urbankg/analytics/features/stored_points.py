"""All the weighted points of an area. A city's stay in memory, and a country's wait in a file."""

from collections.abc import Iterable, Iterator
from mmap import ACCESS_READ, mmap
from tempfile import TemporaryFile
from typing import IO
from weakref import finalize

import numpy as np
from scipy import sparse

from urbankg.analytics.features.source import WeightedPoints

MAX_HELD_POINTS = 1_500_000
_SAMPLED = 500  # points for which one is counted

type _Layout = list[tuple[int, np.dtype, tuple[int, ...]]]  # each array's offset, type and shape


class StoredPoints:
    """`kept` are the numbers of the channels that remain, and `totals` their sums."""

    def __init__(self, parts: Iterable[WeightedPoints], width: int, *, keep_empty: bool) -> None:
        count, totals, samples = 0, np.zeros(width), [np.empty((0, 2))]
        self._file: IO[bytes] | None = None
        self._layouts: list[_Layout] = []
        self._boxes: list[np.ndarray] = []
        held = [WeightedPoints(np.empty((0, 2)), sparse.csr_array((0, width), dtype=np.float32))]
        for part in (part for part in parts if len(part.xy)):
            count += len(part.xy)
            samples.append(part.xy[::_SAMPLED].copy())
            totals += np.bincount(part.amounts.indices, part.amounts.data, width)
            held.append(part)
            while count > MAX_HELD_POINTS and len(held) > 1:
                self._write(held.pop(1).from_west_to_east())
        self._sample = np.vstack(samples)
        is_kept = (totals != 0) | keep_empty
        self.kept, self.totals = np.flatnonzero(is_kept), totals[is_kept]
        self._columns = np.cumsum(is_kept) - 1
        self._held = self._narrowed(WeightedPoints.concat(held).from_west_to_east())

    def __iter__(self) -> Iterator[WeightedPoints]:
        yield self._held
        yield from (self._narrowed(self._read(layout)) for layout in self._layouts)

    def near(self, points: np.ndarray, margin: float) -> WeightedPoints:
        """Those within `margin` of the box around the points."""
        low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
        found = [
            self._read(layout).between(low, high)
            for layout, box in zip(self._layouts, self._boxes, strict=True)
            if (box[0] <= high).all() and (box[1] >= low).all()
        ]
        return (
            self._narrowed(WeightedPoints.concat(found)) if found else self._held.between(low, high)
        )

    def count_among(self, points: np.ndarray) -> int:
        """Roughly how many lie in the box around the points."""
        low, high = points.min(axis=0, initial=np.inf), points.max(axis=0, initial=-np.inf)
        return _SAMPLED * int(((self._sample >= low) & (self._sample <= high)).all(axis=1).sum())

    def _narrowed(self, points: WeightedPoints) -> WeightedPoints:
        return points.in_columns(self._columns, len(self.kept))

    def _write(self, points: WeightedPoints) -> None:
        if self._file is None:
            self._file = TemporaryFile()  # noqa: SIM115 (closed with this object)
            finalize(self, self._file.close)
        layout, amounts = [], points.amounts
        for array in (points.xy, amounts.data, amounts.indices, amounts.indptr):
            self._file.write(bytes(-self._file.tell() % 8))  # NumPy copies what is not aligned
            layout.append((self._file.tell(), array.dtype, array.shape))
            self._file.write(np.ascontiguousarray(array).ravel().data)
        self._file.flush()
        self._layouts.append(layout)
        self._boxes.append(np.array([points.xy.min(axis=0), points.xy.max(axis=0)]))

    def _read(self, layout: _Layout) -> WeightedPoints:
        """Only the pages in use take memory, and they go with the result."""
        assert self._file
        whole = mmap(self._file.fileno(), 0, access=ACCESS_READ)
        xy, *entries = (np.ndarray(shape, dtype, whole, offset) for offset, dtype, shape in layout)
        return WeightedPoints(xy, sparse.csr_array(tuple(entries), (len(xy), len(self._columns))))
