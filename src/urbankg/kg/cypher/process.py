"""Users' queries in a process of their own, which can be stopped whatever the store is doing.

The stores' own time limits are not enough: Ladybug neither interrupts nor accounts for the
building of one huge value, and Neo4j sends such a value whole.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import psutil

from urbankg.errors import StoreError, UrbanKGError
from urbankg.files import PathLike
from urbankg.kg.cypher.read_only import reading_statement
from urbankg.kg.cypher.text import QueryError, located

if TYPE_CHECKING:
    from urbankg.kg.store import Answer, Parameters

_WATCH_SECONDS = 0.02
_GRACE_SECONDS = 1.0  # in which the store may stop the query by itself
_NARROW = "Narrow it down with WHERE or LIMIT."


@dataclass(frozen=True)
class Limits:
    seconds: float
    rows: int | None
    gigabytes: float = 2.0  # of memory, beyond what the open graph takes
    answer_megabytes: float | None = None


class QueryProcess:
    """Answers reading queries one at a time, each on the graph's latest commit."""

    def __init__(self, db: PathLike, limits: Limits) -> None:
        self._db, self._limits = db, limits
        self._turn = threading.Lock()
        self._stopped = threading.Event()
        self._listener = ThreadPoolExecutor(1)
        self._child = _start()

    def ask(self, cypher: str, parameters: Parameters | None = None) -> Answer:
        request = (self._db, reading_statement(cypher), dict(parameters or {}), self._limits)
        with self._turn:
            self._stopped.clear()
            try:
                reply = self._exchange(request)
            except BaseException:
                _stop(self._child)
                self._child = _start()
                raise
        if isinstance(reply, StoreError):
            raise located(cypher, reply)
        return cast("Answer", reply)

    def stop(self) -> None:
        """End the query that is running, if one is. Any thread may call this."""
        self._stopped.set()

    def close(self) -> None:
        _stop(self._child)
        self._listener.shutdown()

    def _exchange(self, request: tuple[Any, ...]) -> Any:
        replies = cast(BinaryIO, self._child.stdout)
        try:
            _send(pickle.dumps(request), cast(BinaryIO, self._child.stdin))
            if (failure := pickle.load(replies)) is not None:  # opening the graph is not timed
                return failure
            watched = psutil.Process(self._child.pid)
            ceiling = _memory(watched) + self._limits.gigabytes * 1e9
            deadline = time.monotonic() + self._limits.seconds + _GRACE_SECONDS
            reply = self._listener.submit(pickle.load, replies)
            while not wait([reply], _WATCH_SECONDS).done:
                if self._stopped.is_set():
                    raise QueryError("The query was stopped.")
                if time.monotonic() > deadline:
                    limit = f"{self._limits.seconds:g} s"
                elif _memory(watched) > ceiling:
                    limit = f"{self._limits.gigabytes:g} GB of memory"
                else:
                    continue
                raise QueryError(f"The query was stopped at the limit of {limit}. {_NARROW}")
            return reply.result()
        except EOFError, OSError, pickle.UnpicklingError, psutil.Error:
            raise QueryError("The store broke off on this query. Try a simpler one.") from None


def _start() -> subprocess.Popen[bytes]:
    # -P keeps the working folder, which may hold anyone's files, off the import path.
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _stop(child: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), child:
        child.kill()


def _memory(process: psutil.Process) -> int:
    # On Windows a virtual environment's python.exe only launches the real one.
    family = [process, *process.children()] if sys.platform == "win32" else [process]
    return sum(member.memory_info().rss for member in family)


def _send(message: bytes, pipe: BinaryIO) -> None:
    pipe.write(message)
    pipe.flush()


def serve() -> None:
    """The child: replies None once the graph is open, then an Answer; or an error."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    from urbankg.kg.connect import open_store

    with suppress(EOFError, BrokenPipeError):
        while True:
            db, cypher, parameters, limits = pickle.load(sys.stdin.buffer)
            try:
                with closing(open_store(db, write=False)) as store:
                    _send(pickle.dumps(None), replies)
                    answer = store.ask(
                        cypher, parameters, timeout=limits.seconds, max_rows=limits.rows
                    )
                    _send(_packed(answer, limits.answer_megabytes), replies)
            except UrbanKGError as error:
                failure = error if isinstance(error, StoreError) else StoreError(str(error))
                _send(pickle.dumps(failure), replies)


def _packed(answer: Answer, megabytes: float | None) -> bytes:
    packed = pickle.dumps(answer)
    if megabytes and len(packed) > megabytes * 1e6:
        raise StoreError(f"The answer is over the limit of {megabytes:g} MB. {_NARROW}")
    return packed
