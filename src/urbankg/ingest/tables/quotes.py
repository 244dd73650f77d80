"""Rewriting delimited text whose quotes do not follow RFC 4180, so that a parser loses no row."""

import csv
import re
from collections.abc import Iterable, Iterator

LOOKAHEAD_BYTES = 16 << 20  # the longest cell of several lines that is sure to be seen as one
_REACH = 1024  # bytes around a stray quote in which its row is looked for
_QUOTED = rb'"(?:[^"]++|"")*+"'
_QUOTED_IN_LINE = rb'"(?:[^"\r\n]++|"")*+"'
_LINE_END = re.compile(rb"\r\n?|\n")
_COORDINATE = re.compile(rb"\d[.,]\d|\d{5}")


def standard_quotes(
    data: bytes, separator: bytes, width: int, *, multiline: bool = True
) -> tuple[bytes, list[int]]:
    """The text with valid quoting, and the positions in it of cells that held a stray quote.

    Rows have `width` cells. Unless `multiline`, no cell runs past the end of its line.
    """
    if _has_backslashes([data], separator):
        data = _without_backslashes(data)
    return _mend(data, separator, width, multiline=multiline)[:2]


def standard_blocks(
    blocks: Iterable[bytes], separator: bytes, width: int
) -> Iterator[tuple[bytes, list[int]]]:
    """As `standard_quotes`, from blocks of whole lines to blocks of whole rows. Reads twice."""
    escaped, rest = _has_backslashes(blocks, separator), b""
    for block in blocks:
        rest += _without_backslashes(block) if escaped else block
        if len(rest) > LOOKAHEAD_BYTES:
            rows, strays, rest = _mend(rest, separator, width, leave=LOOKAHEAD_BYTES)
            yield rows, strays
    yield _mend(rest, separator, width)[:2]


def _borders(separator: bytes) -> tuple[bytes, bytes, bytes]:
    """Patterns for what stands between cells, for a cell's start, and for its end."""
    border = re.escape(separator) + rb"\r\n"
    return border, rb"(?<![^%b])" % border, rb" *(?![^%b])" % border


def _mend(
    data: bytes, separator: bytes, width: int, *, multiline: bool = True, leave: int = 0
) -> tuple[bytes, list[int], bytes]:
    """The mended rows, their strays, and the rows in about the last `leave` bytes, unmended."""
    border, starts_cell, ends_cell = _borders(separator)
    if b'"' in data and separator + b' "' in data and separator != b" ":  # as in: 1, "Jo, Ltd"
        data = re.sub(rb"%b *+(%b)%b" % (starts_cell, _QUOTED, ends_cell), rb"\1", data)
    # A quote is an ordinary character unless it starts a cell.
    valid = re.compile(rb'(?:[^"]++|(?<=[^%b])"|%b)*+' % (border, _QUOTED_IN_LINE + ends_cell))
    several_lines = re.compile(_QUOTED + ends_cell)
    inner_quotes = re.compile(rb'"([^\r\n]{0,%d}?)"' % _REACH + ends_cell)
    unquoted = re.compile(rb"([^%b]*)" % border)
    mended, strays, copied, position = bytearray(), [], 0, 0
    stop = _line_end(data, max(len(data) - leave, 0))
    while (position := _end(valid, data, position, stop)) < stop:
        cell = several_lines.match(data, position) if multiline else None
        if cell and not _swallows_rows(cell, separator, width):
            position = cell.end()
            stop = stop if position < stop else _line_end(data, position)
            continue
        cell = inner_quotes.match(data, position)
        if not cell or (separator in cell[1] and _row_width(cell, separator) != width):
            cell = unquoted.match(data, position)
        assert cell
        mended += data[copied:position]
        strays.append(len(mended))
        mended += b'"%b"' % cell[1].replace(b'"', b'""')
        copied = position = cell.end()
    if leave and stop == len(data):  # the last row may go on
        return b"", [], data
    rows = b"".join([mended, memoryview(data)[copied:stop]]) if strays else data[:stop]
    return rows, strays, data[stop:]


def _has_backslashes(blocks: Iterable[bytes], separator: bytes) -> bool:
    """MySQL and Spark write a quote as \\". In other files that is a backslash that ends a cell."""
    _, starts_cell, ends_cell = _borders(separator)

    def loose_quotes(text: bytes) -> int:
        return re.sub(starts_cell + _QUOTED + ends_cell, b"", text).count(b'"')

    doubtful = (block for block in blocks if b"\\" in block and b'\\"' in block)
    return sum(loose_quotes(it) - loose_quotes(_without_backslashes(it)) for it in doubtful) > 0


def _without_backslashes(data: bytes) -> bytes:
    return re.sub(rb'\\(["\\])', lambda escape: b'""' if escape[1] == b'"' else b"\\", data)


def _swallows_rows(cell: re.Match[bytes], separator: bytes, width: int) -> bool:
    """Two stray quotes look like one cell of several lines, but their lines are whole rows."""
    before, after = _rest_of_lines(cell)
    lines = cell[0].splitlines()
    first = _cells(before, separator)[:-1] + lines[0].split(separator)
    last = lines[-1].split(separator) + _cells(after, separator)[1:]
    return len(first) == len(last) == width and any(
        _COORDINATE.search(one) and _COORDINATE.search(other)
        for one, other in zip(first, last, strict=True)
    )


def _row_width(cell: re.Match[bytes], separator: bytes) -> int:
    return len(_cells(b"cell".join(_rest_of_lines(cell)), separator))


def _rest_of_lines(cell: re.Match[bytes]) -> tuple[bytes, bytes]:
    """What stands before a cell on its first line, and after it on its last."""
    before = cell.string[max(0, cell.start() - _REACH) : cell.start()]
    after = cell.string[cell.end() : cell.end() + _REACH]
    return (before + b".").splitlines()[-1][:-1], (b"." + after).splitlines()[0][1:]


def _cells(line: bytes, separator: bytes) -> list[bytes]:
    cells = next(csv.reader([line.decode("latin-1")], delimiter=separator.decode()), [])
    return [cell.encode("latin-1") for cell in cells]


def _end(pattern: re.Pattern[bytes], data: bytes, position: int, stop: int) -> int:
    if data.find(b'"', position, stop) < 0:
        return stop
    found = pattern.match(data, position, stop)
    return found.end() if found else position


def _line_end(data: bytes, position: int) -> int:
    found = _LINE_END.search(data, position)
    return found.end() if found else len(data)
