"""What the page can ask for. Loading the page again moves on to the graph's latest commit."""

import threading
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

from urbankg.explorer.basemap import Basemap
from urbankg.explorer.snapshot import Snapshot
from urbankg.files import PathLike
from urbankg.kg.connect import open_store
from urbankg.kg.cypher.process import Limits, QueryProcess
from urbankg.kg.cypher.text import parameter_value
from urbankg.kg.graph import Graph
from urbankg.report.pages.answers import answer_data
from urbankg.report.pages.page import Page
from urbankg.report.pages.places import places_in

CONSOLE_LIMITS = Limits(seconds=10, rows=5_000, answer_megabytes=20)


class Session:
    def __init__(
        self,
        db: PathLike,
        *,
        region_set: str | None = None,
        basemap: str | None = None,
        limits: Limits = CONSOLE_LIMITS,
    ) -> None:
        self._db = db
        tiles = Basemap.of(basemap) if basemap else None
        self._take = lambda: Snapshot(db, region_set=region_set, basemap=tiles, limits=limits)
        self._snapshot = self._take()
        self._renewing = threading.Lock()
        self._queries = QueryProcess(db, limits)

    def page(self) -> Page:
        with self._renewing:
            if not self._snapshot.is_current():
                self._snapshot = self._take()
            return self._snapshot.page

    def actions(self) -> dict[str, Callable[..., Any]]:
        return self._snapshot.actions() | {"query": self._query, "stop": self._stop}

    def close(self) -> None:
        self._queries.close()

    def _query(self, cypher: str, parameters: Mapping[str, str] | None = None) -> dict[str, Any]:
        values = {name: parameter_value(text) for name, text in (parameters or {}).items()}
        answer, snapshot = self._queries.ask(cypher, values), self._snapshot
        with closing(open_store(self._db, write=False)) as store:
            graph = Graph(store)
            places = places_in(graph, answer)
            return answer_data(graph, answer, places, snapshot.centre, snapshot.region_names)

    def _stop(self) -> dict[str, Any]:
        self._queries.stop()
        return {}
