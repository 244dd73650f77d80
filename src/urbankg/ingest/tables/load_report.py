"""Keeping count while a source loads: the rows that are left out, the ids and the summary."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from urbankg.errors import InputError
from urbankg.geometry import shape_columns
from urbankg.ingest.tables.shapes import ID_COLUMNS, Shapes, own_ids
from urbankg.ingest.tables.table import Table, all_distinct, as_text
from urbankg.progress import notice

NAME_COLUMNS = (
    *("name", "名称", "名字", "poi_name", "poi名称", "place_name", "venue_name", "business_name"),
    *("facility_name", "district_name", "title", "店名", "地名", "nom", "nombre"),
)
_REJECT_COLUMNS = ("file", "row", "reason")


@dataclass
class LoadReport:
    """What was read and what was left out of one source, which may have several files."""

    layer: str
    files: list[str] = field(default_factory=list)
    systems: set[str] = field(default_factory=set)
    skipped: Counter[str] = field(default_factory=Counter)
    repaired: int = 0
    at_sea: int = 0
    guessed_encoding: str | None = None
    _rejects: list[pl.DataFrame] = field(default_factory=list)

    def admit(self, table: Table, fault: pl.Series, crs: str) -> pl.Series:
        """Which rows have no `fault`. The others become rejects."""
        self.add_file(table, crs)
        self.reject(table, fault)
        return fault.is_null()

    def add_file(self, table: Table, crs: str) -> None:
        self.files.append(table.origin)
        self.systems.add(crs)
        self.guessed_encoding = self.guessed_encoding or table.guessed_encoding

    def reject(self, table: Table, fault: pl.Series) -> None:
        faulty, reasons = table.filter(fault.is_not_null()), fault.drop_nulls()
        if reasons.is_empty():
            return
        self.skipped.update(dict(reasons.value_counts().iter_rows()))
        cells = {
            f"{name} (yours)" if name in _REJECT_COLUMNS else name: as_text(faulty.rows[name])
            for name, dtype in faulty.rows.schema.items()
            if dtype != pl.Binary
        }
        place = pl.select(file=pl.lit(table.origin), row=faulty.row_numbers, reason=reasons)
        self._rejects.append(place.with_columns(**cells))

    def rejects(self) -> pl.DataFrame:
        """`file`, `row`, `reason` and the user's own columns."""
        return pl.concat(self._rejects, how="diagonal") if self._rejects else pl.DataFrame()

    def shape_rows(
        self, shapes: Shapes, id_column: str | None, name_column: str | None
    ) -> tuple[Table, pl.DataFrame]:
        """The rows that have a shape, and their columns for the graph: `key`, `name`, geometry."""
        self.repaired += shapes.repaired
        self.at_sea += shapes.at_sea
        keys = _keys(shapes.table, id_column, shapes.fault.is_null())
        usable = self.admit(shapes.table, shapes.fault, shapes.crs)
        table = shapes.table.filter(usable)
        rows = shape_columns(shapes.geometry[np.asarray(usable)])
        names = table.text(table.choose(name_column, NAME_COLUMNS))
        return table, rows.with_columns(key=keys, name=names)

    def with_ids(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Ids from `key`. A key that several rows share is numbered from its second use."""
        key = pl.col("key")
        if not all_distinct(rows["key"]):
            use = pl.int_range(1, pl.len() + 1).over("key")
            key = pl.when(use > 1).then(pl.format("{}#{}", key, use)).otherwise(key)
        rows = rows.with_columns(key=key)
        return rows.with_columns(id=pl.lit(f"{self.layer}/") + pl.col("key"))

    def summary(self, counts: dict[str, int], **more: Any) -> dict[str, Any]:
        notes = {
            "guessed encoding": self.guessed_encoding,
            "repaired polygons": self.repaired,
            "in the open sea or Antarctica": self.at_sea,
        }
        return {
            "layer": self.layer,
            "counts": counts,
            "coordinates": ", ".join(sorted(self.systems)),
            **more,
            **{name: note for name, note in notes.items() if note},
            "skipped": dict(sorted((+self.skipped).items())),
        }


def _keys(table: Table, column: str | None, usable: pl.Series) -> pl.Series:
    """The user's ids, or positions if a column that merely has a usual name holds no ids."""
    positions = pl.int_range(table.rows.height, eager=True).cast(pl.String).filter(usable)
    if table.choose(column, ID_COLUMNS) is None:
        return positions
    try:
        return own_ids(table.filter(usable), column)
    except InputError:
        if column:
            raise
        notice(f"{table.origin}: its ids are empty or repeated, so rows are numbered from 0.")
        return positions
