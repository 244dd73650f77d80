"""A table of any size, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import polars as pl

from urbankg.ingest.tables.table import FIRST_CELLS, Table
from urbankg.kg.staging import Rows, Staging

BATCH_BYTES = 64 << 20
SAMPLE_ROWS = 20_000

_ROW = "row"


@dataclass(frozen=True)
class Batches:
    """They can be read several times.

    What a column holds, and where the rows lie, is judged from the `sample`, so that all batches
    are treated alike. A table of one batch is its own sample.
    """

    sample: Table
    height: int
    _read: Callable[[], Iterable[Table]] | None = None

    @classmethod
    def of(cls, table: Table) -> Batches:
        return cls(table, table.rows.height)

    @classmethod
    def staged(cls, parts: Iterable[Table], staging: Staging) -> Batches:
        """From at least one part. They all have the same columns."""
        kept = []
        for part in parts:
            # Under numbers, since staging gives a meaning to some names.
            cells = part.rows.rename({name: str(at) for at, name in enumerate(part.rows.columns)})
            kept.append(staging.keep(cells.with_columns(part.row_numbers.alias(_ROW))))
        rows, names = Rows.concat(kept), dict(zip(cells.columns, part.rows.columns, strict=True))
        blank = replace(part, rows=pl.DataFrame(), row_numbers=pl.Series())

        def named(cells: pl.DataFrame) -> Table:
            return replace(blank, rows=cells.drop(_ROW).rename(names), row_numbers=cells[_ROW])

        if rows.size <= BATCH_BYTES or not rows.height:
            return cls.of(named(rows.collect()))
        return cls(named(_sample(rows)), rows.height, lambda: map(named, rows.batches(BATCH_BYTES)))

    def __iter__(self) -> Iterator[Table]:
        if self._read is None:
            return iter([self.sample])
        return (replace(batch, sample=self.sample) for batch in self._read())

    def map(self, change: Callable[[Table], Table]) -> Batches:
        """`change` must keep every row."""
        return Batches(change(self.sample), self.height, self._read and (lambda: map(change, self)))


def grouped(rows: Rows, key: str, staging: Staging) -> Iterator[pl.DataFrame]:
    """Batches that keep the rows of each key together, and in their order."""
    if rows.size <= BATCH_BYTES:
        yield rows.collect()
        return
    keys = rows.map(lambda part: part.select(pl.col(key).hash()))
    hashes = Rows.concat(map(staging.keep, keys.batches(BATCH_BYTES)))
    if all(batch.n_unique() == batch.height for batch in _shuffled(hashes, key, staging)):
        yield from rows.batches(BATCH_BYTES)
    else:
        yield from _shuffled(rows, key, staging)


def _shuffled(rows: Rows, key: str, staging: Staging) -> Iterator[pl.DataFrame]:
    groups: list[list[Rows]] = [[] for _ in range(rows.size // BATCH_BYTES + 1)]
    for batch in rows.batches(BATCH_BYTES):
        for (number,), own in batch.group_by(pl.col(key).hash().alias("group") % len(groups)):
            groups[number].append(staging.keep(own))
    yield from (Rows.concat(parts).collect() for parts in groups if parts)


def _sample(rows: Rows) -> pl.DataFrame:
    """Evenly spaced rows, and those with the first filled cells of each column."""
    step, start, parts = rows.height // SAMPLE_ROWS + 1, 0, []
    lacking = dict.fromkeys(rows.scan().collect_schema(), FIRST_CELLS)
    for batch in rows.batches(BATCH_BYTES):
        chosen = pl.int_range(start, start + batch.height, eager=True) % step == 0
        for name in [name for name, count in lacking.items() if count]:
            first = batch[name].is_not_null().arg_true().head(lacking[name])
            chosen.scatter(first, True)
            lacking[name] -= len(first)
        # Text that is merely filtered keeps the whole batch's buffers alive.
        parts.append(pl.DataFrame.deserialize(batch.filter(chosen).serialize()))
        start += batch.height
    return pl.concat(parts, rechunk=True)
