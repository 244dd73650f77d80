"""The graph in a Neo4j database, which it may share with other people's data."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import batched
from typing import Any

import neo4j
import pyarrow as pa
from neo4j.exceptions import DriverError, Neo4jError

from urbankg.errors import StoreError
from urbankg.kg.cypher.text import placed_by_neo4j
from urbankg.kg.neo4j import commit as neo4j_commit
from urbankg.kg.neo4j.commit import MARKER, NEW_REVISION
from urbankg.kg.neo4j.lock import Writer
from urbankg.kg.neo4j.schema import ANY_LABEL
from urbankg.kg.neo4j.server import Server
from urbankg.kg.neo4j.values import CHUNK_ROWS, plain_rows, read_chunks, read_table
from urbankg.kg.schema import FORMAT_VERSION, NODES
from urbankg.kg.store import BATCH_ROWS, Answer, Change, Parameters, check_format

PATIENCE_SECONDS = 2.0  # a reader sits out a short commit
_KEEP_VERSION = f"marker.format_version = coalesce(marker.format_version, {FORMAT_VERSION})"


class Neo4jStore:
    """Neo4j keeps no snapshots, so a reader checks after each query that no commit has begun."""

    is_new = False  # finding out would cost as much as it saves

    def __init__(self, address: str, *, write: bool) -> None:
        self._server = Server(address)
        self._version = FORMAT_VERSION
        self._writer: Writer | None = None
        try:
            with self._server.explained("opened"):
                if write:
                    self._open_to_write()
                else:
                    self._open_to_read()
        except BaseException:
            self.close()
            raise

    def query(self, cypher: str, parameters: Parameters | None = None) -> pa.Table:
        with self._server.explained("read"):
            try:
                with self._server.reader() as reader:
                    return read_table(reader, cypher, parameters or {})
            finally:
                self._check_unchanged()

    def query_batches(
        self, cypher: str, parameters: Parameters | None = None
    ) -> Iterator[pa.Table]:
        with self._server.explained("read"):
            try:
                with self._server.reader(fetch_size=BATCH_ROWS // CHUNK_ROWS) as reader:
                    chunks = read_chunks(reader, cypher, parameters or {})
                    for batch in batched(chunks, BATCH_ROWS // CHUNK_ROWS, strict=False):
                        yield pa.concat_tables(batch, promote_options="permissive")
            finally:
                self._check_unchanged()

    def ask(
        self,
        cypher: str,
        parameters: Parameters | None = None,
        *,
        timeout: float | None = None,
        max_rows: int | None = None,
    ) -> Answer:
        fetch_size = -1 if max_rows is None else max_rows + 1
        with (
            self._server.explained("queried"),
            self._server.session(write=False, fetch_size=fetch_size) as session,
        ):
            try:
                with session.begin_transaction(timeout=timeout or None) as transaction:
                    answer = _answer(transaction, cypher, parameters, timeout, max_rows)
                return replace(answer, format_version=self._version)
            finally:
                self._check_unchanged()

    @contextmanager
    def edit(
        self, cypher: str, parameters: Parameters | None = None, *, timeout: float | None = None
    ) -> Iterator[Answer]:
        assert self._writer is not None
        with self._server.explained("written"), self._writer.transaction() as transaction:
            with self._writer.time_limit(timeout):
                answer = _answer(transaction, cypher, parameters, timeout, None)
            transaction.run(f"{NEW_REVISION}, {_KEEP_VERSION}")
            self._server.edit = transaction
            try:
                yield answer
            finally:
                self._server.edit = None

    def commit(self, change: Change, meanwhile: Callable[[], object] | None = None) -> None:
        assert self._writer is not None
        if meanwhile:
            meanwhile()
        with self._server.explained("written"):
            neo4j_commit.recover(self._writer)
            try:
                neo4j_commit.commit(self._writer, change)
            except BaseException:
                with suppress(DriverError, Neo4jError, OSError):  # then the next writer does it
                    neo4j_commit.recover(self._writer)
                raise

    def close(self) -> None:
        if self._writer:
            self._writer.close()
        self._server.close()

    def _open_to_write(self) -> None:
        if not self._marker():
            self._refuse_foreign_labels()
        self._writer = Writer(self._server)
        neo4j_commit.recover(self._writer)

    def _open_to_read(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while {"phase", "outdated"} & (marker := self._marker()).keys():
            if time.monotonic() > deadline:
                raise StoreError(
                    f"The graph at {self._server.address} is incomplete: a load is under way, or "
                    "was interrupted. Wait for it to finish, or run the interrupted command again."
                )
            time.sleep(0.1)
        if not marker:
            raise StoreError(
                f"There is no graph at {self._server.address}. Point --db at one, or make one "
                "with `urbankg run`, `urbankg ingest` or `urbankg import`."
            )
        self._opened_at = marker

    def _marker(self) -> dict[str, Any]:
        for [marker] in self._server.read(f"MATCH {MARKER} RETURN properties(marker)"):
            check_format(marker.get("format_version", 0), self._server.address)
            self._version = marker.get("format_version", FORMAT_VERSION)
            return marker
        return {}

    def _refuse_foreign_labels(self) -> None:
        taken = self._server.read(f"MATCH (n:{ANY_LABEL}) RETURN labels(n) LIMIT 1")
        if taken and not self._marker():  # else a first writer has only just begun
            label = next(label for label in taken[0][0] if label in NODES)
            raise StoreError(
                f"The database at {self._server.address} holds {label} nodes that urbankg did not "
                "write, and urbankg uses that label too. Nothing was changed. Point --db at a "
                "database without urbankg's labels."
            )

    def _check_unchanged(self) -> None:
        if self._writer is None and self._marker() != self._opened_at:
            raise StoreError(
                f"The graph at {self._server.address} was changed while it was being read, so the "
                "answer would be incomplete. Run this again."
            )


def _answer(
    transaction: neo4j.Transaction,
    cypher: str,
    parameters: Parameters | None,
    timeout: float | None,
    max_rows: int | None,
) -> Answer:
    try:
        result = transaction.run(cypher, dict(parameters or {}))
        records = list(result) if max_rows is None else result.fetch(max_rows + 1)
    except Neo4jError as error:
        raise _query_error(error, cypher, timeout) from None
    except (TypeError, ValueError, OverflowError) as error:  # a value that cannot travel
        raise StoreError(f"The query failed. {error}") from None
    rows = plain_rows([list(record) for record in records[:max_rows]])
    return Answer(list(result.keys()), rows, len(records) > len(rows))


def _query_error(error: Neo4jError, cypher: str, timeout: float | None) -> StoreError:
    stopped = ("TimedOut", "LockClientStopped", "Terminated")
    if timeout and any(word in str(error.code) for word in stopped):
        return StoreError(f"The query was stopped at the limit of {timeout:g} s.")
    return placed_by_neo4j(cypher, f"The query failed. {error.message}")
