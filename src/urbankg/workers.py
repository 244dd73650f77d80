"""Running one pure function over spatial partitions, on threads or on Dask workers."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

from urbankg.errors import InputError

Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_CONNECT_SECONDS = 10
_cluster: ContextVar[tuple[Executor, int] | None] = ContextVar("cluster", default=None)


def partition(points: np.ndarray, size: int) -> list[np.ndarray]:
    """Row numbers of compact groups of at most `size` points, by halving the longer side."""
    groups, pending = [], [np.arange(len(points))]
    while pending:
        rows = pending.pop()
        if len(rows) <= size:
            groups.append(np.sort(rows))
            continue
        along = points[rows, np.ptp(points[rows], axis=0).argmax()]
        pending.extend(np.array_split(rows[np.argsort(along, kind="stable")], 2))
    return [rows for rows in groups if len(rows)]


def run_all(function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
    """Results in the order of the tasks. Few are in flight at once, which bounds memory."""
    with ExitStack() as stack:
        executor, slots = _cluster.get() or (stack.enter_context(ThreadPoolExecutor(CORES)), CORES)
        running: deque[Future[Result]] = deque()
        try:
            for arguments in tasks:
                running.append(executor.submit(function, *arguments))
                if len(running) > 2 * slots:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future.cancel()


def on_threads(function: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
    """For work that shares large arrays. Each thread's linear algebra keeps to one core."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(function, items))


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Send partitions to the workers of a Dask scheduler while the block runs."""
    if address is None or _cluster.get():
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install urbankg with its `dask` extra.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`."
        ) from None
    with client:
        if not (slots := sum(client.nthreads().values())):
            raise InputError(
                f"The scheduler has no workers. Start some with `dask worker {address}`."
            )
        token = _cluster.set((client.get_executor(pure=False), slots))
        try:
            yield
        finally:
            _cluster.reset(token)
