"""The embedded store: one Ladybug file in a folder, replaced whole by each commit.

Ladybug lets a reader open a file that is being written, and a kill before a checkpoint can damage
it. So the live file is only ever read: a commit writes a copy beside it and renames that.
"""

import shutil
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import filelock
import ladybug
import pyarrow as pa

from urbankg import address_space
from urbankg.errors import StoreError
from urbankg.kg.cypher.ladybug.patterns import MAX_HOPS
from urbankg.kg.cypher.ladybug.statements import rewrite
from urbankg.kg.embedded import tables as embedded_tables
from urbankg.kg.embedded.batches import execute, read_batches
from urbankg.kg.embedded.draft import DRAFT_FILE, Draft, connect, disconnect, remove_drafts
from urbankg.kg.embedded.values import plain_rows
from urbankg.kg.schema import FORMAT_VERSION
from urbankg.kg.store import Answer, Change, Parameters, check_format

LIVE_FILE = "graph.lbug"
LOCK_FILE = "write.lock"

_NOT_WRITTEN = "written, and is unchanged. Check the disk's free space"
_SMALL_CHANGE = 256 << 20  # bytes; a larger one needs the memory to itself


class EmbeddedStore:
    def __init__(self, folder: Path, *, write: bool) -> None:
        self._folder = folder
        self._live = folder / LIVE_FILE
        self._made_folder = not folder.exists()
        self._lock = self._take_lock() if write else None
        self._connection: ladybug.Connection | None = None
        self._opened: tuple[int, int] | None = None  # which file that connection reads
        self._version = FORMAT_VERSION
        self._complete = False  # the live file is known to have the whole schema
        self._edited: Draft | None = None
        self._scratch: TemporaryDirectory[str] | None = None
        try:
            if self._live.exists():
                self._reader()
            elif not write:
                raise StoreError(
                    f"There is no graph at {folder}. Point --db at one, or make one with "
                    "`urbankg run` or `urbankg ingest`."
                )
        except BaseException:
            self.close()
            raise

    @property
    def is_new(self) -> bool:
        return self._edited is None and not self._live.exists()

    def query(self, cypher: str, parameters: Parameters | None = None) -> pa.Table:
        with self._explained("read"):
            return execute(self._reader(), cypher, parameters).get_as_arrow()

    def query_batches(
        self, cypher: str, parameters: Parameters | None = None
    ) -> Iterator[pa.Table]:
        with self._explained("read"):
            yield from read_batches(self._reader(), cypher, parameters, self._lean_reader)

    def ask(
        self,
        cypher: str,
        parameters: Parameters | None = None,
        *,
        timeout: float | None = None,
        max_rows: int | None = None,
    ) -> Answer:
        answer = _answer(self._reader(), cypher, parameters, timeout, max_rows)
        return replace(answer, format_version=self._version)

    @contextmanager
    def edit(
        self, cypher: str, parameters: Parameters | None = None, *, timeout: float | None = None
    ) -> Iterator[Answer]:
        with self._draft() as self._edited:
            try:
                yield _answer(self._edited.connection, cypher, parameters, timeout, None)
            finally:
                self._edited = None

    def commit(self, change: Change, meanwhile: Callable[[], object] | None = None) -> None:
        growth = sum(rows.size for rows in change.nodes.values())
        if meanwhile and (self._edited or growth > _SMALL_CHANGE or address_space.limit()):
            meanwhile()
            meanwhile = None
        with nullcontext(self._edited) if self._edited else self._draft(growth) as draft:
            if meanwhile is None:
                with self._explained(_NOT_WRITTEN):
                    return draft.write(change)
            # Ladybug writes on one core, and so does most of what waits for a commit.
            with ThreadPoolExecutor(1) as pool:
                writing = pool.submit(draft.write, change)
                try:
                    meanwhile()
                    with self._explained(_NOT_WRITTEN):
                        return writing.result()
                finally:
                    draft.given_up.set()

    def close(self) -> None:
        self._close_reader()
        self._remove_scratch()
        if self._lock:
            self._lock.release()
            if self._made_folder and not self._live.exists():
                with suppress(OSError):
                    (self._folder / LOCK_FILE).unlink(missing_ok=True)
                    self._folder.rmdir()

    def _take_lock(self) -> filelock.BaseFileLock:
        if not self._live.exists() and self._holds_other_files():
            raise StoreError(
                f"{self._folder} holds something other than a graph. Give --db a new path."
            )
        self._folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self._folder / LOCK_FILE, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise StoreError(
                f"Another process is writing to the graph at {self._folder}. "
                "Wait until it has finished, then run this again."
            ) from None
        return lock

    def _holds_other_files(self) -> bool:
        ours = (DRAFT_FILE, LOCK_FILE)
        return self._folder.is_file() or any(
            not path.name.startswith(ours) for path in self._folder.glob("*")
        )

    def _reader(self) -> ladybug.Connection:
        if self._edited is not None:
            return self._edited.connection
        if self._connection is None:
            with self._explained("read"):
                if self._scratch is None and self._live.exists():
                    self._opened = _identity(self._live)
                    self._connection = connect(self._live, read_only=True)
                    if self._missing_tables(self._connection):
                        self._close_reader()
                        self._make_scratch()
                if self._scratch is not None:
                    copy = Path(self._scratch.name, LIVE_FILE)
                    self._connection = connect(copy, read_only=True)
                elif self._connection is None:
                    self._connection = connect(None)
                    embedded_tables.create(self._connection)
        return self._connection

    @contextmanager
    def _lean_reader(self) -> Iterator[ladybug.Connection]:
        """For one large read, since only closing frees Ladybug's page cache."""
        if self._edited is None and self._scratch is None:
            lean = connect(self._live, read_only=True, lean=0)
            try:
                if _identity(self._live) == self._opened:  # else a writer has replaced the file
                    yield lean
                    return
            finally:
                disconnect(lean)
                address_space.release_freed_memory()
        yield self._reader()

    def _missing_tables(self, connection: ladybug.Connection) -> list[str]:
        cypher = "MATCH (n:GraphInfo) RETURN coalesce(max(n.format_version), 0)"
        [[version]] = execute(connection, cypher).get_all()
        self._version = int(version) or FORMAT_VERSION
        check_format(self._version, str(self._folder))
        if self._complete or (version == FORMAT_VERSION and not self._lock):
            return []
        statements = embedded_tables.missing(connection)
        self._complete = not statements
        return statements

    def _make_scratch(self) -> None:
        """A query cannot name a table that is absent, so an older graph is read through a copy."""
        self._scratch = TemporaryDirectory(prefix="urbankg-")
        copy = Path(self._scratch.name, LIVE_FILE)
        shutil.copyfile(self._live, copy)
        connection = connect(copy)
        try:
            embedded_tables.declare(connection, self._missing_tables(connection))
            connection.execute("CHECKPOINT")
        finally:
            disconnect(connection)

    def _remove_scratch(self) -> None:
        if self._scratch is not None:
            self._scratch.cleanup()
            self._scratch = None

    def _close_reader(self) -> None:
        if self._connection is not None:
            disconnect(self._connection)
            self._connection = None

    @contextmanager
    def _draft(self, growth: int = 0) -> Iterator[Draft]:
        """A writable copy of the graph, which becomes the graph if the block succeeds."""
        self._close_reader()
        remove_drafts(self._folder)
        try:
            with self._explained(_NOT_WRITTEN):
                draft = Draft(self._live, growth)
            with closing(draft):
                with self._explained(_NOT_WRITTEN):
                    if self._live.exists():
                        missing = self._missing_tables(draft.connection)
                        embedded_tables.declare(draft.connection, missing)
                    else:
                        embedded_tables.create(draft.connection)
                yield draft
                self._close_reader()
                self._remove_scratch()
                with self._explained(_NOT_WRITTEN):
                    draft.install()
        except StoreError as error:
            # The failed call's frames keep the draft open, and it writes again when they go.
            traceback.clear_frames((error.__cause__ or error).__traceback__)
            raise
        finally:
            remove_drafts(self._folder)

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, OSError) as error:
            # Ladybug calls a draft durable, though a draft that fails is thrown away.
            cause = str(error).rpartition("recovered on restart: ")[2]
            raise StoreError(f"The graph at {self._folder} could not be {verb}: {cause}") from error


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns


def _answer(
    connection: ladybug.Connection,
    cypher: str,
    parameters: Parameters | None,
    timeout: float | None,
    max_rows: int | None,
) -> Answer:
    statement = rewrite(cypher, parameters or {})
    connection.execute(f"CALL var_length_extend_max_depth={MAX_HOPS}")
    connection.set_query_timeout(round(1000 * (timeout or 0)))
    try:
        result = execute(connection, statement.cypher, statement.parameters)
        rows: list[Any] = result.get_all() if max_rows is None else result.get_n(max_rows)
        columns = result.get_column_names() if statement.columns is None else statement.columns
        return Answer(columns, plain_rows(rows), result.has_next())
    except RuntimeError as error:
        if timeout and "Interrupted" in str(error):
            raise StoreError(f"The query was stopped at the limit of {timeout:g} s.") from None
        raise statement.explain(error) from None
    finally:
        connection.set_query_timeout(0)
