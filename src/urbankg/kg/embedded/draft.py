"""Opening Ladybug's files, and the copy of the graph that a commit writes."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from threading import Event

import ladybug
import polars as pl
import pyarrow as pa

from urbankg import address_space
from urbankg.kg.embedded import tables
from urbankg.kg.embedded.batches import copy, copy_through_file
from urbankg.kg.schema import Edge
from urbankg.kg.staging import Rows, Staging
from urbankg.kg.store import Change

DRAFT_FILE = "draft.lbug"
SMALL_BYTES = 64 << 20  # a larger table is loaded from a file
# Each COPY into a table writes much of its index or its edges again, but holds its rows' keys in
# memory. A fixed number of them keeps the time linear.
MOST_COPIES = 4
LEAST_COPY_ROWS = 3_000_000
# Ladybug reserves this much address space; its default of 8 TB fails under `ulimit -v`.
_SMALLEST_RESERVE = 1 << 30
# Measured in Ladybug's memory, besides the values: for a row in a COPY, and for an edge before it.
_BYTES_A_NEW_ROW = 130
_BYTES_AN_EDGE = 40
_BYTES_A_COPY = 96 << 20  # whatever its rows
_GROUP_ROWS = 1 << 17  # nodes that each of Ladybug's threads holds before it writes them


def connect(
    path: Path | None, *, read_only: bool = False, growth: int = 0, lean: int | None = None
) -> ladybug.Connection:
    """A `lean` connection serves one large read or COPY, which needs that many bytes at most."""
    size = growth + (path.stat().st_size if path and path.exists() else 0)
    smallest, headroom = _SMALLEST_RESERVE, 8
    if allowed := address_space.limit():
        # Ladybug reserves three times `reserve`, and two databases can be open at once.
        smallest, headroom = min(smallest, allowed // 16), 2
    reserve = 1 << (max(smallest, headroom * size) - 1).bit_length()
    # A writer would otherwise keep every page that it has written.
    pool = smallest + size // 2
    if lean is not None:
        pool = max(smallest // 2 + size // 6, _BYTES_A_COPY + lean)
    database = ladybug.Database(
        path,
        read_only=read_only,
        max_db_size=2 * reserve,
        buffer_pool_size=reserve if read_only and lean is None else pool,
    )
    return ladybug.Connection(database)


def disconnect(connection: ladybug.Connection) -> None:
    connection.close()
    connection.database.close()


def remove_drafts(folder: Path) -> None:
    for leftover in folder.glob(f"{DRAFT_FILE}*"):
        leftover.unlink()


class Draft:
    """A writable copy of the `live` file, which will gain about `growth` bytes."""

    def __init__(self, live: Path, growth: int) -> None:
        self._live, self._path, self._growth = live, live.with_name(DRAFT_FILE), growth
        self.given_up = Event()  # ends `write` early, from another thread
        self._lean: int | None = None
        if live.exists():
            shutil.copyfile(live, self._path)
        self.connection = connect(self._path, growth=growth)

    def write(self, change: Change) -> None:
        cached = 0  # bytes written through this connection
        with closing(Staging()) as staging:
            for table, into, rows in tables.make_room(self.connection, change, staging):
                for piece in _pieces(rows):
                    if self.given_up.is_set():
                        return
                    is_large = piece.size > SMALL_BYTES
                    if is_large or cached > SMALL_BYTES or self._lean is not None:
                        needed = self._memory_for(table, piece)
                        if cached > SMALL_BYTES or needed > max(self._lean or 0, SMALL_BYTES):
                            self._reopen(needed)
                            cached = 0
                    (copy_through_file if is_large else copy)(self.connection, into, piece)
                    cached += piece.size

    def install(self) -> None:
        self.connection.execute("CHECKPOINT")
        disconnect(self.connection)
        with self._path.open("rb+") as written:
            os.fsync(written.fileno())
        self._path.replace(self._live)

    def close(self) -> None:
        disconnect(self.connection)

    def _memory_for(self, table: str | Edge, rows: Rows) -> int:
        # The size leaves out columns that were added after staging, such as `layer`.
        firsts = pl.concat(part.rows.head(1) for part in rows.parts).collect().to_arrow()
        width = max(rows.size // rows.height, firsts.nbytes // firsts.num_rows)
        if not isinstance(table, Edge):
            unwritten = min(rows.height, _GROUP_ROWS * address_space.usable_cores())
            return rows.height * _BYTES_A_NEW_ROW + 3 * unwritten * width
        # Edges that lead to few nodes, as to regions, are all in memory when more are added.
        edges = tables.count_edges(self.connection, table) + rows.height
        return max(edges * (width + _BYTES_AN_EDGE), rows.height * (width + _BYTES_A_NEW_ROW))

    def _reopen(self, lean: int) -> None:
        """Nothing else frees Ladybug's page cache."""
        self.connection.execute("CHECKPOINT")
        disconnect(self.connection)
        pa.default_memory_pool().release_unused()
        address_space.release_freed_memory()
        self.connection = connect(self._path, growth=self._growth, lean=lean)
        self._lean = lean


def _pieces(rows: Rows) -> Iterator[Rows]:
    """The rows for each COPY."""
    least, piece = max(LEAST_COPY_ROWS, rows.height / MOST_COPIES), Rows()
    for part in rows.parts:
        piece = Rows((*piece.parts, part))
        if piece.height >= least:
            yield piece
            piece = Rows()
    if piece.height:
        yield piece
