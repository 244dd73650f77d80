"""Opening the graph for one command, or for several that commit together."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from urbankg.files import PathLike
from urbankg.kg.connect import open_store
from urbankg.kg.graph import Graph
from urbankg.workers import on_cluster


class GraphHandle:
    """Holds only the graph's address, so each call sees the latest commit."""

    def __init__(self, db: PathLike | None = None, *, scheduler: str | None = None) -> None:
        """`db` is a folder or a `neo4j://` address; by default $URBANKG_DB, or `./graph`.

        With `scheduler`, a Dask address, its workers share the work on partitions.
        """
        named = db or os.environ.get("URBANKG_DB")
        self.db, self._db_was_named = named or "graph", bool(named)
        self.scheduler = scheduler
        self._open: Graph | None = None
        self._depth = 0  # of transactions

    @contextmanager
    def reading(self) -> Iterator[Graph]:
        """The graph as of one commit, or as the surrounding transaction has left it."""
        if self._open is not None:
            yield self._open
            return
        with on_cluster(self.scheduler), closing(open_store(self.db, write=False)) as store:
            graph = Graph(store)
            with closing(graph.staging):
                yield graph

    @contextmanager
    def exclusive(self) -> Iterator[Graph]:
        """Keep other writers out, across any number of transactions."""
        if self._open is not None:
            yield self._open
            return
        with on_cluster(self.scheduler), closing(open_store(self.db, write=True)) as store:
            self._open = Graph(store)
            try:
                yield self._open
            finally:
                self._open.staging.close()
                self._open = None

    @contextmanager
    def transaction(self) -> Iterator[Graph]:
        """The calls inside commit together when the block ends, or not at all."""
        from urbankg.ingest.linking.derived import update_derived_layers

        with self.exclusive() as graph:
            self._depth += 1
            try:
                yield graph
                if self._depth == 1:
                    update_derived_layers(graph)
                    graph.commit()
            except BaseException:
                if self._depth == 1:
                    graph.roll_back()
                raise
            finally:
                self._depth -= 1

    def _finish_with[Result](self, read: Callable[[], Result]) -> Result:
        """The last step of a transaction. It only reads, so the commit is written meanwhile."""
        from urbankg.ingest.linking.derived import update_derived_layers

        assert self._open is not None
        update_derived_layers(self._open)
        if self._depth > 1:
            return read()
        results = []
        self._open.commit(lambda: results.append(read()))
        return results[0]
