"""Running one pure function over spatial partitions, on threads or on Dask workers."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from urbankg.address_space import release_freed_memory, usable_cores
from urbankg.progress import track

if TYPE_CHECKING:
    from urbankg.cluster import Cluster

Result = TypeVar("Result")

CORES = usable_cores()
_RELEASE_SECONDS = 1.5
_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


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


def run_all[Result](
    function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]]
) -> Iterator[Result]:
    """Results in the order of the tasks. Few are in flight at once, which bounds memory."""
    cluster = _cluster.get()
    slots, result = (cluster.slots, cluster.result) if cluster else (CORES, Future.result)
    running: deque[Any] = deque()
    released = time.monotonic()
    with nullcontext(cluster) if cluster else _threads() as executor:
        try:
            for arguments in tasks:
                running.append(executor.submit(function, *arguments))
                if len(running) > 2 * slots:
                    yield result(running.popleft())
                if time.monotonic() > released + _RELEASE_SECONDS:
                    release_freed_memory()
                    released = time.monotonic()
            while running:
                yield result(running.popleft())
        finally:
            for future in running:
                future.cancel()


def on_threads[Result](
    function: Callable[[Any], Result], items: Iterable[Any], title: str | None = None
) -> list[Result]:
    """For work that shares large arrays.

    With a `title`, a bar counts the finished items.
    """
    with _threads() as pool:
        futures = [pool.submit(copy_context().run, function, item) for item in items]
        try:
            return [future.result() for future in (track(futures, title) if title else futures)]
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def in_background(job: Callable[[], object]) -> Iterator[None]:
    """Do a job while the block runs, if there is a core for it. Its error is raised at the end."""
    if CORES == 1:
        job()
        yield
        return
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(copy_context().run, job)
        yield
        running.result()


@contextmanager
def _threads() -> Iterator[ThreadPoolExecutor]:
    """Each thread's linear algebra keeps to one core."""
    with _thread_pools().limit(limits=1), ThreadPoolExecutor(CORES) as pool:
        yield pool


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the loaded libraries is slow. NumPy's, the one that matters, is loaded by now."""
    return ThreadpoolController()


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Send partitions to the workers of a Dask scheduler while the block runs."""
    if address is None or _cluster.get():
        yield
        return
    from urbankg.cluster import connect

    with connect(address) as cluster:
        token = _cluster.set(cluster)
        try:
            yield
        finally:
            _cluster.reset(token)
