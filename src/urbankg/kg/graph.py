"""An open graph: its layers, the rows in them, and the changes that wait for a commit."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, count
from typing import Any

import polars as pl

from urbankg.boxes import BOX, Box, box_of, meeting
from urbankg.errors import InputError, unknown
from urbankg.kg import layers as catalog
from urbankg.kg.cypher import queries
from urbankg.kg.layers import MAP_SOURCES, RESULTS, Kind, Layer
from urbankg.kg.schema import (
    CATALOG_LAYER,
    EDGES,
    FORMAT_VERSION,
    NODES,
    REAL,
    TAG_LAYER,
    WHOLE,
    Edge,
    Properties,
    conform,
)
from urbankg.kg.staging import Rows, Staging
from urbankg.kg.store import Change, Store
from urbankg.progress import notice, stage

EdgeName = tuple[str, str, str]
type NewRows = pl.DataFrame | Rows

_POINT: Properties = {"lon": REAL, "lat": REAL}


class Graph:
    """Reads give the stored rows as the pending changes will leave them, sorted by id."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.memo: dict[str, Any] = {}  # what an analysis keeps for the next one in this command
        cypher = queries.read_nodes("Layer", NODES["Layer"])
        self._stored = catalog.from_rows(
            pl.concat(self._fetch(cypher, NODES["Layer"], [CATALOG_LAYER]))
        )
        version: Properties = {"format_version": WHOLE}
        cypher = queries.read_nodes("GraphInfo", version)
        info = pl.concat(self._fetch(cypher, version, [CATALOG_LAYER]))
        self._stored_version = next(iter(info["format_version"].drop_nulls()), FORMAT_VERSION)
        self.staging = Staging()  # a large source puts its rows there as it reads them
        self.roll_back()

    def roll_back(self) -> None:
        """Forget the pending changes."""
        self.staging.close()
        self.format_version: int = self._stored_version  # `migrations.migrate` raises it
        self.layers: dict[str, Layer] = dict(sorted(self._stored.items()))
        self.removed: dict[str, Layer] = {}  # replaced, dropped or outdated since the last commit
        self.added: set[str] = set()
        self.outdated: set[str] = set()  # removed only because an input went
        self.protected: set[str] = set()  # names that no new layer may take
        self.has_derived_layers = False  # until any layer but a result comes or goes
        self._removed_tags: set[str] = set()
        self.fetched: dict[tuple[str, ...], Rows] = {}  # large stored tables, by query
        self._nodes: dict[str, dict[str, Rows]] = {label: {} for label in NODES}
        self._edges: dict[Edge, dict[str, Rows]] = {edge: {} for edge in EDGES}

    def nodes(
        self,
        label: str,
        columns: Sequence[str] | None = None,
        *,
        layers: Iterable[str] | None = None,
        where: pl.Expr | bool = True,
        near: Box | None = None,
    ) -> pl.DataFrame:
        """`id` and the chosen columns (default: all) of the nodes in some layers (default: all).

        With `near`, only the places that meet that box, read from the partitions there.
        """
        columns = _pick(NODES[label], ["id"], columns)
        if near is None:
            rows = self._node_rows(label, columns, layers, whole=True).scan()
        else:
            placing = [name for name in ("lon", "lat", *BOX) if name in NODES[label]]
            parts = self.node_rows(label, _pick({}, columns, placing), layers=layers).near(near)
            rows = parts.scan().filter(meeting(near, placing)).select(columns)
        return self._without_removed_tags(rows.filter(where).collect(), {"id": label}).sort("id")

    def edges(
        self,
        name: EdgeName,
        columns: Sequence[str] | None = (),
        *,
        layers: Iterable[str] | None = None,
        of: pl.DataFrame | None = None,
    ) -> pl.DataFrame:
        """`source` and `target` ids, and the chosen columns, of `(label, type, label)` edges.

        With `of`, only those that start from these places, which have `id`, `lon` and `lat`.
        """
        edge = Edge(*name)
        columns = _pick(EDGES[edge], ["source", "target"], columns)
        rows = self.edge_rows(edge, columns, layers=layers, of=of).collect()
        ends = {"source": edge.source, "target": edge.target}
        return self._without_removed_tags(rows, ends).sort("source", "target")

    def node_rows(
        self, label: str, columns: Sequence[str], *, layers: Iterable[str] | None = None
    ) -> Rows:
        """Only these columns, in no order, for work that goes a batch at a time."""
        return self._node_rows(label, columns, layers, whole=False)

    def edge_rows(
        self,
        name: EdgeName,
        columns: Sequence[str],
        *,
        layers: Iterable[str] | None = None,
        of: pl.DataFrame | None = None,
    ) -> Rows:
        """In no order. `of` is as for `edges`."""
        edge = Edge(*name)
        wanted = {column: EDGES[edge][column] for column in columns}
        if of is None:
            cypher = queries.read_edges(edge, wanted)
            return self._read(cypher, wanted, self._edges[edge], layers, whole=True)
        cypher = queries.read_edges(edge, wanted, with_point=True)
        rows = self._read(cypher, wanted, self._edges[edge], layers, whole=False, also=_POINT)
        own = rows.near(box_of(of)).scan().join(of.lazy().select(source="id"), "source", "semi")
        return Rows.of(own.collect())

    def tagged(
        self,
        label: str,
        wanted: pl.Expr,
        *,
        layers: Iterable[str] | None = None,
        of: pl.DataFrame | None = None,
    ) -> pl.DataFrame:
        """`id`, `tag` and `rank` of the own tags of a label's nodes that meet a condition."""
        columns = ["source", "target", "rank"]
        edges = self.edge_rows((label, "HAS_TAG", "Tag"), columns, layers=layers, of=of)
        tags = edges.scan().select(id="source", tag="target", rank="rank")
        return tags.filter(wanted).collect().sort("id", "rank")

    def of_kind(self, *kinds: Kind) -> list[Layer]:
        return [
            self.layers[name] for name in sorted(self.layers) if self.layers[name].kind in kinds
        ]

    def layer(self, name: str, *kinds: Kind, what: str = "layer") -> Layer:
        """The layer of that name, or an error that lists the near ones."""
        choices = {layer.name: layer for layer in self.of_kind(*(kinds or Kind))}
        if name not in choices:
            raise unknown(what, name, choices)
        return choices[name]

    def latest(self, *kinds: Kind) -> Layer | None:
        return max(self.of_kind(*kinds), key=lambda layer: layer.priority or 0, default=None)

    def region_set(self, name: str | None = None) -> Layer:
        """The named region set, or the active one."""
        if name is not None:
            return self.layer(name, Kind.REGIONS, what="region set")
        if active := self.latest(Kind.REGIONS):
            return active
        raise InputError("The graph has no regions yet. Make some with `urbankg regions`.")

    def label_set(self, name: str | None = None) -> Layer | None:
        """The named label set, or the active one: the user's latest, or else OSM's.

        Corrections join either, and are a label set only where there is no other.
        """
        if name is not None:
            return self.layer(name, Kind.LANDUSE, Kind.OSM, Kind.CORRECTIONS, what="label set")
        return self.latest(Kind.LANDUSE) or self.latest(Kind.OSM) or self.latest(Kind.CORRECTIONS)

    def links(self, regions: str) -> list[str]:
        """The layers that hold the edges between a region set and the sources."""
        return [layer.name for layer in self.of_kind(Kind.LINKS) if regions in layer.inputs]

    def free_name(self, name: str, kind: Kind) -> str:
        """A default name, lengthened if a protected layer or one of another kind has it."""
        is_twin = name in self.protected and self.layers[name].kind == kind
        if self._is_taken(name, kind) and not is_twin:
            name = f"{name}-{kind}"
        names = chain([name], (f"{name}-{number}" for number in count(2)))
        return next(name for name in names if not self._is_taken(name, kind))

    def put(
        self,
        layer: Layer,
        *,
        nodes: Mapping[str, NewRows] | None = None,
        edges: Mapping[EdgeName, NewRows] | None = None,
    ) -> None:
        """Add or replace a layer. Rows need no `layer` column, and absent columns are null.

        Edges may bring the `lon` and `lat` of their source, to be laid out by place as nodes are.
        """
        if not layer.name.strip() or self._is_taken(layer.name, layer.kind):
            raise InputError(f"The name {layer.name!r} is not free. Choose another with --name.")
        if layer.name in self.layers:
            self.drop(layer.name)
        elif layer.kind in MAP_SOURCES:
            self.drop_results(layer.kind)
        if layer.priority is None:
            # An outdated region set is made again before the commit, and keeps its priority.
            rivals = [*self.layers.values(), *map(self.removed.get, self.outdated)]
            ranked = (other.priority or 0 for other in rivals if other and other.kind == layer.kind)
            layer = replace(layer, priority=max(ranked, default=0) + 1)
        self.layers[layer.name] = layer
        self.added.add(layer.name)
        self.has_derived_layers &= layer.kind in RESULTS or layer.kind == Kind.REPORT
        self._stage(layer.name, nodes or {}, edges or {})

    def drop(self, name: str) -> None:
        """Remove a layer and all that was made from it."""
        layer = self.layer(name)
        self.removed.setdefault(name, self.layers.pop(name))
        self.added.discard(name)
        self.has_derived_layers &= layer.kind in RESULTS or layer.kind == Kind.REPORT
        for pending in (*self._nodes.values(), *self._edges.values()):
            pending.pop(name, None)
        if layer.kind in MAP_SOURCES:
            self.drop_results(layer.kind)
        for other in list(self.layers.values()):
            if name in other.inputs and other.name in self.layers:
                self.drop(other.name)
                self.outdated.add(other.name)

    def drop_results(self, changed: Kind | None = None) -> None:
        """Of all results, only embeddings read districts."""
        outdated = (Kind.EMBEDDING,) if changed == Kind.DISTRICTS else RESULTS
        while results := self.of_kind(*outdated):
            self.drop(results[0].name)

    def set_tags(self, tags: pl.DataFrame, hierarchy: pl.DataFrame) -> None:
        """Make these the shared tags; those that are stored already stay as they are."""
        is_a = Edge("Tag", "IS_A", "Tag")
        self._removed_tags = set()
        self._nodes["Tag"].clear()
        self._edges[is_a].clear()
        stored = set(self.nodes("Tag", ())["id"])
        self._removed_tags = stored - set(tags["id"])
        self._stage(
            TAG_LAYER,
            {"Tag": tags.filter(~pl.col("id").is_in(list(stored)))},
            {is_a: hierarchy.join(self.edges(is_a), on=["source", "target"], how="anti")},
        )

    def catalog_rows(self) -> dict[str, pl.DataFrame]:
        """The nodes that describe the graph itself."""
        active = {layer.name for layer in (self.latest(Kind.REGIONS), self.label_set()) if layer}
        info = pl.DataFrame({"id": ["urbankg"], "format_version": [self.format_version]})
        return {"GraphInfo": info, "Layer": catalog.to_rows(self.of_kind(*Kind), active)}

    def commit(self, meanwhile: Callable[[], object] | None = None) -> None:
        """`meanwhile` may read the graph. The commit stands only if that succeeds."""
        version, migrates = self.format_version, self.format_version != self._stored_version
        if not (self.added or self.removed or migrates):
            if meanwhile:
                meanwhile()
            self.staging.close()
            self.fetched.clear()
            return
        self._stage(CATALOG_LAYER, self.catalog_rows(), {})
        gone = self._stored.keys() & self.removed.keys()
        change = Change({CATALOG_LAYER, *gone}, self._removed_tags)
        change.nodes = {n: Rows.concat(rows.values()) for n, rows in self._nodes.items() if rows}
        change.edges = {e: Rows.concat(rows.values()) for e, rows in self._edges.items() if rows}
        told = [self.removed[name] for name in sorted(gone)]
        committed = self.layers
        try:
            if meanwhile is None:
                self.memo.clear()
            with nullcontext() if meanwhile else stage("Writing the graph"):
                self.store.commit(change, meanwhile)
        finally:
            self.roll_back()
        self._stored, self.layers = committed, dict(committed)
        self._stored_version = self.format_version = version
        if migrates:
            notice(f"Migrated the graph to format version {version}.")
        for layer in told:
            if layer.kind != Kind.LINKS:
                verb = "Replaced" if layer.name in self.layers else "Removed"
                notice(f"{verb} the {layer.kind} layer {layer.name!r}.")

    def _is_taken(self, name: str, kind: Kind) -> bool:
        # Ids start with their layer's name, and OSM's with the object's type.
        reserved = name in (CATALOG_LAYER, TAG_LAYER, "node", "way", "relation", *self.protected)
        return reserved or (name in self.layers and self.layers[name].kind != kind)

    def _stage(
        self, layer: str, nodes: Mapping[str, NewRows], edges: Mapping[EdgeName, NewRows]
    ) -> None:
        def kept(rows: NewRows, properties: Properties) -> Rows:
            placed = self.staging.by_place(self.staging.keep(rows))
            if "lon" not in properties:
                placed = placed.map(lambda part: part.drop(_POINT, strict=False))
            named = placed.map(lambda part: part.with_columns(layer=pl.lit(layer)))
            return named.map(lambda part: conform(part, properties))

        for label, rows in nodes.items():
            if rows.height:
                self._nodes[label][layer] = kept(rows, NODES[label])
        for name, rows in edges.items():
            if rows.height:
                self._edges[Edge(*name)][layer] = kept(rows, EDGES[Edge(*name)])

    def _node_rows(
        self, label: str, columns: Sequence[str], layers: Iterable[str] | None, *, whole: bool
    ) -> Rows:
        wanted = {name: NODES[label][name] for name in columns}
        cypher = queries.read_nodes(label, wanted)
        return self._read(cypher, wanted, self._nodes[label], layers, whole=whole)

    def _read(
        self,
        cypher: str,
        columns: Properties,
        pending: Mapping[str, Rows],
        layers: Iterable[str] | None,
        *,
        whole: bool,
        also: Properties | None = None,
    ) -> Rows:
        """Unless the caller needs the `whole` table at once, a large stored one goes to disk.

        The query may `also` return columns that only serve to lay it out there.
        """
        wanted = {*self.layers, TAG_LAYER} if layers is None else set(layers)
        stored = sorted(wanted & ({TAG_LAYER} | self._stored.keys() - self.removed.keys()))
        if (fetched := self.fetched.get(key := (cypher, *stored))) is None:
            batches = self._fetch(cypher, columns | (also or {}), stored)
            fetched = Rows.of(pl.concat(batches)) if whole else self.staging.keep_all(batches)
            if fetched.is_on_disk:
                self.fetched[key] = fetched
        parts = [fetched, *(rows for name, rows in pending.items() if name in wanted)]
        return Rows.concat(parts).map(lambda part: part.select(list(columns)))

    def _fetch(self, cypher: str, columns: Properties, layers: list[str]) -> Iterator[pl.DataFrame]:
        """At least one batch."""
        may_have_rows = layers and not self.store.is_new
        found = self.store.query_batches(cypher, {"layers": layers}) if may_have_rows else ()
        batches = (conform(pl.DataFrame(batch), columns) for batch in found if batch.num_rows)
        yield next(batches, pl.DataFrame(schema=columns))
        yield from batches

    def _without_removed_tags(self, rows: pl.DataFrame, labels: dict[str, str]) -> pl.DataFrame:
        for column, label in labels.items():
            if label == "Tag" and self._removed_tags:
                rows = rows.filter(~pl.col(column).is_in(list(self._removed_tags)))
        return rows


def _pick(properties: Properties, keys: list[str], columns: Sequence[str] | None) -> list[str]:
    return list(properties if columns is None else dict.fromkeys([*keys, *columns]))
