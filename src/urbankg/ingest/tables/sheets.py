"""CSV files and workbooks as people save them: with titles, empty rows and repeated headers."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from statistics import median_high
from typing import Any

import polars as pl
import python_calamine

from urbankg.errors import InputError
from urbankg.ingest.tables import delimited
from urbankg.ingest.tables.archives import choose_layer
from urbankg.ingest.tables.quotes import standard_blocks
from urbankg.ingest.tables.table import MAX_COLUMNS, Table
from urbankg.progress import notice

MAX_SHEET_CELLS = 100_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?r="([A-Z]+)(\d+)"[^>/]*>')
_NUMBER = re.compile(r"\s*[-+]?\d+([.,]\d+)?\s*")


def read_delimited(text: Iterable[bytes], origin: str) -> Iterator[Table]:
    """The table in blocks of whole lines of UTF-8, whatever its separator. Reads them thrice."""
    shown, width = delimited.separator_and_width(_start(text))
    separator = shown if shown.isascii() else "\x1f"  # the parser takes one byte
    if separator != shown:
        text = _Replaced(text, shown.encode(), separator.encode())
    blocks = _telling_strays(standard_blocks(text, separator.encode(), width), origin)
    start = _start(blocks)
    sample = delimited.first_rows(start, separator)
    top, before = _header_position(sample, origin), 0
    for block in chain([start], blocks):
        cells, overlong = delimited.parse_rows(block, separator, len(sample[top]))
        if row := next((number for number in overlong if before + number > top), None):
            raise InputError(
                f"{origin}: row {before + row} has {overlong[row]} cells under a header of "
                f"{len(sample[top])}. Put quotes around any cell that holds {shown!r}, and close "
                "every quote."
            )
        yield _under_header(cells.with_columns(pl.col("row") + before), sample[top], top, origin)
        before += cells.height + len(overlong)


@dataclass(frozen=True)
class _Replaced:
    blocks: Iterable[bytes]
    old: bytes
    new: bytes

    def __iter__(self) -> Iterator[bytes]:
        return (block.replace(self.old, self.new) for block in self.blocks)


def _start(blocks: Iterable[bytes]) -> bytes:
    start = b""
    for block in blocks:
        if len(start := start + block) >= delimited.SAMPLE_BYTES:
            break
    return start


def _telling_strays(blocks: Iterable[tuple[bytes, list[int]]], origin: str) -> Iterator[bytes]:
    line, is_told = 1, False
    for block, strays in blocks:
        line += block.count(b"\n", 0, strays[0] if strays else None)
        if strays and not is_told:
            notice(f"{origin}: stray quotes are read as text, first in line {line}.")
            is_told = True
        if block:
            yield block


def read_workbook(path: Path, origin: str, layer: str | None) -> Table:
    if zipfile.is_zipfile(path):
        _check_span(path, origin)
    try:
        with path.open("rb") as file:
            book = python_calamine.CalamineWorkbook.from_filelike(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
    except python_calamine.CalamineError as error:
        raise InputError(f"{origin} is not a whole workbook ({error}). Save it again.") from None
    # A sheet of one column holds notes, not a table.
    tables = [name for name, sheet in sheets.items() if sheet.width > 1 and sheet.height > 1]
    sheet = sheets[choose_layer(list(sheets) if layer else tables or list(sheets), layer, origin)]
    grid = [[_cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    top = _header_position(grid[: delimited.SAMPLE_ROWS], origin)
    return _under_header(delimited.cells_of(grid, len(grid[top])), grid[top], top, origin)


def _check_span(path: Path, origin: str) -> None:
    """Calamine allocates every cell up to the farthest filled one, which can exhaust memory."""
    with zipfile.ZipFile(path) as book:
        for name in book.namelist():
            xml = book.read(name) if "worksheets/" in name else b""
            columns = {match[1] for match in _FILLED_CELL.finditer(xml)}
            width = max((26 ** (len(each) - 1) * (each[0] - 63) for each in columns), default=0)
            if (
                width > 26
                and width * max(int(m[2]) for m in _FILLED_CELL.finditer(xml)) > MAX_SHEET_CELLS
            ):
                raise InputError(
                    f"{origin} has a sheet that spans over {MAX_SHEET_CELLS:,} cells. "
                    "Delete stray cells far from the table, or save it as CSV."
                )


def _cell_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _header_position(sample: delimited.Grid, origin: str) -> int:
    """The first row that is as full as the rows of data; titles and notes are shorter."""
    filled = {at: sum(bool(cell.strip()) for cell in row) for at, row in enumerate(sample)}
    filled = {at: count for at, count in filled.items() if count}
    if not filled:
        raise InputError(f"{origin} has no rows. Export it again.")
    usual = median_high(list(filled.values())[len(filled) // 2 :])
    usual = max(usual, min(2, max(filled.values())))
    first = next(at for at, count in filled.items() if count >= usual)
    if len(sample[first]) > MAX_COLUMNS:
        raise InputError(f"{origin} has over {MAX_COLUMNS} columns. Keep those that you need.")
    # A header that leaves columns unnamed is less full than the data under it.
    above = [at for at, count in filled.items() if at <= first and 2 * count > usual]
    worded = [at for at in above if not any(map(_NUMBER.fullmatch, sample[at]))]
    return worded[-1] if worded else above[0]


def _under_header(cells: pl.DataFrame, header: Sequence[str], top: int, origin: str) -> Table:
    """The rows below the header, which is at position `top`, under distinct column names."""
    body = delimited.filled_rows(cells.slice(cells["row"].search_sorted(top + 2)), header)
    names: dict[str, str] = {}
    for at, title in enumerate(map(str.strip, header)):
        taken = not title or title in names
        names[f"{title or 'column'} {at + 1}" if taken else title] = str(at)
    rows = pl.DataFrame([body[position].alias(name) for name, position in names.items()])
    untitled = tuple(name for name, position in names.items() if not header[int(position)].strip())
    return Table(origin, rows, body["row"], untitled=untitled)
