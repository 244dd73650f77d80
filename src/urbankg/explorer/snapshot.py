"""One commit of the graph as the explorer shows it: the page, and what a click asks for."""

import threading
import weakref
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from urbankg.analytics.landuse.explanation.explainer import Explainer
from urbankg.analytics.landuse.fine_map.stored import FineMap
from urbankg.analytics.landuse.results import metrics, region_table
from urbankg.embeddings.similarity import nearest, region_space
from urbankg.errors import StoreError, UrbanKGError
from urbankg.explorer.basemap import Basemap
from urbankg.explorer.contents import contents
from urbankg.explorer.neighbourhood import Neighbourhoods
from urbankg.files import PathLike
from urbankg.kg import cookbook
from urbankg.kg.connect import open_store
from urbankg.kg.cypher.process import Limits
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind
from urbankg.kg.schema import PLACE_LABELS
from urbankg.kg.views import census
from urbankg.report.files.tables import plain
from urbankg.report.maps.context import Context, place_name
from urbankg.report.maps.overlays import overlays
from urbankg.report.pages.captions import captions
from urbankg.report.pages.gazetteer import Scope
from urbankg.report.pages.hectare_tables import HectareTables
from urbankg.report.pages.page import Page, render
from urbankg.report.pages.places import packed_places, places_by_id
from urbankg.report.pages.trust import Trust, date_of_data
from urbankg.report.pages.web_map import WebMap

SIMILAR_REGIONS = 5
_TEMPLATE = Path(__file__).with_name("web") / "explorer.html"


class Snapshot:
    def __init__(
        self, db: PathLike, *, region_set: str | None, basemap: Basemap | None, limits: Limits
    ) -> None:
        self._db = db
        self._graph = graph = Graph(open_store(db, write=False))
        # Requests may still be reading a snapshot that a newer one has replaced.
        weakref.finalize(graph, graph.store.close).atexit = False
        has_regions = region_set or graph.of_kind(Kind.REGIONS)
        self._regions = graph.region_set(region_set).name if has_regions else ""
        web_map, trust = self._map_of_regions() if has_regions else (self._bare_map(), None)
        self.centre, self.region_names = web_map.centre, web_map.region_names
        self.page: Page = render(
            _TEMPLATE,
            web_map.data | {"basemap": basemap and vars(basemap)},
            has_answers=True,
            policy=f"{basemap.origin if basemap else ''}; connect-src 'self'",
            title=place_name(graph),
            trust=trust,
            dated=date_of_data(graph),
            questions=cookbook.questions(),
            limits=limits,
        )
        self._space = _once(lambda: region_space(graph, self._regions))
        self._explainer = _once(lambda: Explainer(graph, self._regions))
        self._contents = _once(lambda: contents(graph))

    def actions(self) -> dict[str, Callable[..., Any]]:
        return {
            "prepare": self._prepare,
            "neighbours": Neighbourhoods(self._graph, self.region_names).around,
            "similar": self._similar,
            "explain": self._explain,
            "place": self._place,
            "schema": self._contents,
        }

    def is_current(self) -> bool:
        with closing(open_store(self._db, write=False)) as store:
            latest = Graph(store).layers
        try:
            return Graph(self._graph.store).layers == latest
        except StoreError:  # Neo4j says so when it has changed under a reader
            return False

    def _map_of_regions(self) -> tuple[WebMap, Trust | None]:
        graph, name = self._graph, self._regions
        regions, fine = region_table(graph, name), FineMap.read(graph, name)
        scores = metrics(graph, name)
        web_map = WebMap(graph, overlays(graph, regions, name).sheets, Context.of(graph), Scope.ALL)
        web_map.add_results(scores, fine, HectareTables.of(graph, fine) if fine else None)
        return web_map, Trust.of(graph, regions, scores, fine)

    def _bare_map(self) -> WebMap:
        box = census.extent(self._graph)
        corners = [[box["west"], box["south"]], [box["east"], box["north"]]] if box else []
        around = shapely.points(np.reshape(corners, (-1, 2)))
        return WebMap(self._graph, [], Context.of(self._graph), Scope.ALL, around=around)

    def _prepare(self) -> dict[str, Any]:
        """Do the slow work before the first click needs it; that click reports any failure."""
        for slow in (self._space, self._explainer):
            with suppress(UrbanKGError):
                slow()
        return {}

    def _similar(self, key: str) -> dict[str, Any]:
        space, prefix = self._space(), f"{self._regions}/"
        found = nearest(space, space.of([prefix + key])[0], SIMILAR_REGIONS, without=prefix + key)
        rows = [{"id": id_.removeprefix(prefix), "similarity": cosine} for id_, cosine in found]
        return {"regions": rows}

    def _explain(self, key: str) -> dict[str, Any]:
        return plain(self._explainer().explain(key))

    def _place(self, label: str, id: str) -> dict[str, Any]:
        """A place that the page does not know, such as a building without a name."""
        labels = [label] if label in PLACE_LABELS else []
        places = list(places_by_id(self._graph, [id], labels).values())
        names = captions(self._graph, [one.node for one in places if one.node], self.region_names)
        return {"places": packed_places(places, names, self.centre) if places else None}


def _once[Value](make: Callable[[], Value]) -> Callable[[], Value]:
    """Threads that ask at the same time wait for one computation."""
    lock, cached = threading.Lock(), cache(make)

    def get() -> Value:
        with lock:
            return cached()

    return get
