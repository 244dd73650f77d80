"""Opening Ladybug's files, and the copy of the graph that a commit writes."""

import os
import shutil
from contextlib import closing
from pathlib import Path
from threading import Event

import ladybug
import polars as pl
import pyarrow as pa

from urbankg import address_space
from urbankg.kg.embedded import tables
from urbankg.kg.schema import Edge
from urbankg.kg.staging import Staging
from urbankg.kg.store import Change

DRAFT_FILE = "draft.lbug"
# Each COPY into a table of edges writes much of it again, so batches are large.
COPY_BYTES = 128 << 20
# Ladybug reserves this much address space; its default of 8 TB fails under `ulimit -v`.
_SMALLEST_RESERVE = 1 << 30
_BYTES_AN_EDGE = 40  # in Ladybug's memory, besides its properties


def connect(
    path: Path | None, *, read_only: bool = False, growth: int = 0, lean: int | None = None
) -> ladybug.Connection:
    """A `lean` connection only copies batches in, which need that many bytes at most."""
    size = growth + (path.stat().st_size if path and path.exists() else 0)
    smallest, headroom = _SMALLEST_RESERVE, 8
    if allowed := address_space.limit():
        # Ladybug reserves three times `reserve`, and two databases can be open at once.
        smallest, headroom = min(smallest, allowed // 16), 2
    reserve = 1 << (max(smallest, headroom * size) - 1).bit_length()
    # A writer would otherwise keep every page that it has written.
    pool = smallest + size // 2 if lean is None else max(smallest // 2 + size // 6, lean)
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
        if live.exists():
            shutil.copyfile(live, self._path)
        self.connection = connect(self._path, growth=growth)

    def write(self, change: Change) -> None:
        cached, lean = 0, None
        with closing(Staging()) as staging:
            for table, into, rows in tables.make_room(self.connection, change, staging):
                for batch in map(pl.DataFrame.to_arrow, rows.batches(COPY_BYTES)):
                    if self.given_up.is_set():
                        return
                    is_full = cached > COPY_BYTES / 2
                    if is_full or lean is not None:
                        needed = self._memory_for(table, batch)
                        if is_full or needed > max(lean or 0, COPY_BYTES):
                            self._reopen(lean := needed)
                            cached = 0
                    tables.copy(self.connection, into, batch)
                    cached += batch.nbytes
                    del batch

    def install(self) -> None:
        self.connection.execute("CHECKPOINT")
        disconnect(self.connection)
        with self._path.open("rb+") as written:
            os.fsync(written.fileno())
        self._path.replace(self._live)

    def close(self) -> None:
        disconnect(self.connection)

    def _memory_for(self, table: str | Edge, batch: pa.Table) -> int:
        """Edges that lead to few nodes, as to regions, are all in memory when more are added."""
        edges = tables.count_edges(self.connection, table) if isinstance(table, Edge) else 0
        return (edges + batch.num_rows) * (batch.nbytes // batch.num_rows + _BYTES_AN_EDGE)

    def _reopen(self, lean: int) -> None:
        """Nothing else frees Ladybug's page cache."""
        self.connection.execute("CHECKPOINT")
        disconnect(self.connection)
        pa.default_memory_pool().release_unused()
        address_space.release_freed_memory()
        self.connection = connect(self._path, growth=self._growth, lean=lean)
