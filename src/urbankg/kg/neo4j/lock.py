"""One writer at a time, by a lock that ends with its holder's connection.

The writer creates a node with a unique id in a transaction that it never commits, so nothing is
left to clear after a kill. A second writer sees that transaction and gives up; if both began at
the same moment, its attempt at the same id waits until the first has finished.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock, Timer
from typing import Any
from uuid import uuid4

import neo4j
from neo4j.exceptions import DriverError, Neo4jError, TransientError

from urbankg.errors import StoreError
from urbankg.kg.neo4j.schema import CONSTRAINTS
from urbankg.kg.neo4j.server import Server

PATIENCE_SECONDS = 1.0  # the server takes a moment to notice that a writer was killed
DEADLOCK_RETRIES = 5

_METADATA = {"urbankg": "writer"}
_WRITERS = """
SHOW TRANSACTIONS YIELD database, metaData
WHERE database = $database AND metaData.urbankg = 'writer' RETURN database
"""
_STOP_RUNNING = """
SHOW TRANSACTIONS YIELD transactionId AS running, metaData WHERE metaData.writer = $writer
TERMINATE TRANSACTIONS running YIELD message RETURN message
"""


class Writer:
    """The right to write. Every transaction checks, before it commits, that this still holds."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._metadata = _METADATA | {"writer": uuid4().hex}
        self._one_thread = Lock()
        self._open = ExitStack()
        try:
            self._held = self._claim()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def transaction(self) -> Iterator[neo4j.Transaction]:
        """Unlike an auto-commit statement, this cannot commit after its client has died."""
        with (
            self.server.session(write=True) as session,
            session.begin_transaction(metadata=self._metadata) as transaction,
        ):
            yield transaction
            self.check()

    def check(self) -> None:
        with self._one_thread:
            self._held.run("RETURN 1").consume()

    @contextmanager
    def time_limit(self, seconds: float | None) -> Iterator[None]:
        """For one statement of an open transaction, whose own limit would cover all of them."""

        def stop() -> None:
            with suppress(DriverError, Neo4jError, OSError):
                self.server.read(_STOP_RUNNING, writer=self._metadata["writer"])

        timer = Timer(seconds or 0, stop)
        if seconds:
            timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def write(self, cypher: str, **parameters: Any) -> list[list[Any]]:
        """In a transaction of its own, which is tried again if it loses a deadlock."""
        for retries_left in reversed(range(DEADLOCK_RETRIES + 1)):
            try:
                with self.transaction() as transaction:
                    rows = transaction.run(cypher, parameters).values()
                break
            except TransientError as error:
                if not (retries_left and str(error.code).endswith("DeadlockDetected")):
                    raise
        return rows

    def close(self) -> None:
        with suppress(DriverError, Neo4jError, OSError):
            self._open.close()

    def _claim(self) -> neo4j.Transaction:
        session = self._open.enter_context(self.server.session(write=True))
        database = session.run("RETURN 1").consume().database
        deadline = time.monotonic() + PATIENCE_SECONDS
        while session.run(_WRITERS, database=database).values():
            if time.monotonic() > deadline:
                raise StoreError(
                    f"Another process is writing to the graph at {self.server.address}. "
                    "Wait until it has finished, then run this again."
                )
            time.sleep(0.1)
        # Two first writers can deadlock over the constraint, and the driver tries the loser again.
        session.execute_write(lambda work: work.run(CONSTRAINTS["GraphInfo"]).consume())
        held = session.begin_transaction(metadata=_METADATA, timeout=0)
        self._open.callback(held.close)
        held.run("CREATE (:GraphInfo {id: 'writer'})").consume()
        return held
