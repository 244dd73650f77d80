"""The places that a page labels and searches: their names, kinds, whereabouts and shapes."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

import numpy as np
import polars as pl
import shapely

from urbankg.boxes import box_of
from urbankg.geometry import shapes_of
from urbankg.kg.evidence import Evidence
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind
from urbankg.kg.views.districts import read_districts
from urbankg.kg.views.names import names_at
from urbankg.packed_shapes import pack
from urbankg.report.pages.captions import kind_names
from urbankg.report.pages.packing import Compressed, mercator, packed_shapes
from urbankg.report.pages.tiers import LABELLED_TIERS, with_tiers

_OUTLINED_AREA = 2_000  # square metres from which a named place keeps its outline
_PATHS = ("footway", "path", "track", "cycleway", "steps", "bridleway")
# What these say of a place is not what it is.
_UNSEARCHED_KEYS = ("building", "access", "surface", "lit", "entrance", "parking", "roof:shape")

_COLUMNS = ("id", "name", "lon", "lat", "area")

_col = pl.col


class Scope(Enum):
    LABELS = auto()  # only what the map labels from afar
    PUBLIC = auto()  # for a file that is passed on: nothing from the user's own tables of places
    ALL = auto()


MAX_PLACES = {Scope.LABELS: 20_000, Scope.PUBLIC: 300_000, Scope.ALL: 1_000_000}


def gazetteer(graph: Graph, centre: float, scope: Scope) -> dict[str, Any]:
    """What web/search/gazetteer.js reads. The most important places come first."""
    sources, words = _Sources(graph, scope), _Words(graph)
    things, tags, unlisted = _best_known(sources.things(), words, MAX_PLACES[scope])
    parts = [_districts(graph), sources.streets(), sources.lines(), things, sources.stops()]
    places = with_tiers(pl.concat(parts, how="diagonal_relaxed"), tags)
    if scope == Scope.LABELS:
        places = places.filter(_col("tier").is_in(LABELLED_TIERS)).drop_nulls("name")
    numbers = places.select("id", place=pl.int_range(pl.len(), dtype=pl.UInt32))
    tags = tags.join(numbers.unique("id", keep="last"), on="id")
    kinds = words.with_places(tags.clear() if scope == Scope.LABELS else tags)
    places = places.head(MAX_PLACES[scope])
    lonlat = places.select("lon", "lat").to_numpy().reshape(-1, 2)
    shapes = shapes_of(places)
    shapes[shapely.is_missing(shapes)] = shapely.points(lonlat[shapely.is_missing(shapes)])
    wheres = names_at(graph, places, streets=False)["name"]
    return {
        "ids": Compressed(places["id"].to_list()),
        **{f"{name}s": _coded(places[name]) for name in ("name", "label", "kind", "tier")},
        "wheres": _coded(wheres),
        "sizes": places["size"].fill_null(0).to_numpy().astype(np.float32),
        "anchors": np.rint(mercator(lonlat, centre)).astype(np.int32).ravel(),
        "shapes": packed_shapes(shapes, centre),
        **_members(kinds, unlisted, places.height),
        "nothing": "No name or kind of place matches."
        + " A report leaves out the places of your own tables." * sources.leaves_out_tables,
    }


def _best_known(
    batches: Iterator[tuple[pl.DataFrame, pl.DataFrame]], words: _Words, most: int
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """At most that many places, their tags, and how many `others` each word has among the rest."""
    places, tags = next(batches)
    others = [pl.DataFrame(schema={"id": pl.String, "others": pl.UInt32})]
    for more, own in batches:
        places, tags = pl.concat([places, more], how="diagonal_relaxed"), pl.concat([tags, own])
        if places.height > most:
            ranked = with_tiers(places.with_columns(tier=pl.lit(None, pl.String)), tags)
            is_kept = _col("id").is_in(ranked["id"].head(most).implode())
            dropped = tags.filter(~is_kept).with_columns(place=_col("id").rank("dense"))
            others.append(words.with_places(dropped).select("id", others=_col("places").list.len()))
            places, tags = places.filter(is_kept), tags.filter(is_kept)
    return places, tags, pl.concat(others).group_by("id").sum()


class _Sources:
    """Rows with `id`, `label`, `name`, `kind`, `lon`, `lat`, `size` and perhaps a `geometry`."""

    def __init__(self, graph: Graph, scope: Scope) -> None:
        self._graph, self._scope = graph, scope
        self._evidence = Evidence(graph, hide_labels=False)
        self._osm = [layer.name for layer in graph.of_kind(Kind.OSM)]
        self._layers = None if scope == Scope.ALL else self._osm
        self._kinds = kind_names(graph)
        self.leaves_out_tables = scope != Scope.ALL and bool(graph.of_kind(Kind.POIS))

    def things(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Batches of POIs, parcels, named features and buildings, each with its `id` and `tag`."""
        is_named = _col("name").is_not_null()
        listed: dict[str, pl.Expr | bool] = {
            "POI": True,
            "Parcel": True,
            "Feature": is_named,
            "Building": self._listed_buildings(),
        }
        nothing = self._graph.nodes("Building", [*_COLUMNS, "address"], layers=[])
        yield self._described("Building", nothing)
        for number, (label, where) in enumerate(listed.items()):
            columns = [*_COLUMNS, "address" if label == "Building" else "geometry"]
            for rows in self._graph.node_rows(label, columns, layers=self._layers).batches():
                rows = rows.filter(where).sort("id")
                if label == "POI":
                    rows = self._evidence.shown(label, rows)  # without those that repeat another
                # An OSM object has one id under all its labels, and is listed under the first.
                for earlier, is_listed in [*listed.items()][:number]:
                    twins = self._graph.nodes(
                        earlier, ["name"], layers=self._layers, where=is_listed, near=box_of(rows)
                    )
                    rows = rows.join(twins, on="id", how="anti", maintain_order="left")
                yield self._described(label, rows)

    def _described(self, label: str, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        is_named = _col("name").is_not_null()
        if label == "Building":
            rows = rows.with_columns(name=pl.coalesce("name", "address"), is_address=~is_named)
        else:
            is_outlined = is_named & (_col("area") >= _OUTLINED_AREA)
            rows = rows.with_columns(geometry=pl.when(is_outlined).then("geometry"))
        tags = self._tags(label, rows)
        rows = self._with_kind(rows, tags).with_columns(label=pl.lit(label))
        if label != "POI":
            rows = rows.filter(pl.coalesce("name", "kind").is_not_null())
        return rows.rename({"area": "size"}), tags.unique()

    def streets(self) -> pl.DataFrame:
        """The ways of one street make one place."""
        columns = ["name", "ref", "street", "lon", "lat", "length", "geometry"]
        roads = self._read("Road", columns, _col("street").is_not_null())
        roads = self._with_kind(roads, self._tags("Road", roads))
        is_path = _col("tag").is_in([f"highway={value}" for value in _PATHS])
        return _joined(
            roads.filter(~_col("tag").is_in(["highway=platform", "highway=bus_stop"])).with_columns(
                name=pl.coalesce("name", "ref"),
                label=pl.lit("Road"),
                kind=pl.when(is_path.all().over("street"))
                .then(pl.lit("Path"))
                .otherwise(pl.lit("Street")),
                tier=pl.lit("street"),
            ),
            "street",
        )

    def lines(self) -> pl.DataFrame:
        lines = self._read(
            "Line", ["name", "lon", "lat", "length", "geometry"], _col("name").is_not_null()
        )
        lines = self._with_kind(lines, self._tags("Line", lines))
        is_water = _col("tag").is_in(["waterway=river", "waterway=canal", "waterway=stream"])
        tier = pl.when(is_water).then(pl.lit("street")).otherwise(pl.lit("minor"))
        return _joined(lines.with_columns(label=pl.lit("Line"), tier=tier), "name", "kind")

    def stops(self) -> pl.DataFrame:
        stops = self._read("Stop", ["name", "lon", "lat"]).drop_nulls("name")
        return stops.with_columns(label=pl.lit("Stop"), tier=pl.lit("stop"))

    def _listed_buildings(self) -> pl.Expr:
        """Those with a name or an address. A part of the addresses would only mislead."""
        addresses = self._graph.node_rows("Building", ["address"]).scan().count().collect().item()
        has_room = self._scope != Scope.LABELS and addresses <= MAX_PLACES[self._scope]
        return _col("name").is_not_null() | (_col("address").is_not_null() & has_room)

    def _read(self, label: str, columns: list[str], where: pl.Expr | bool = True) -> pl.DataFrame:
        return self._graph.nodes(label, columns, layers=self._layers, where=where)

    def _tags(self, label: str, rows: pl.DataFrame) -> pl.DataFrame:
        """Of these rows. The main tag of each comes first."""
        if label == "POI" and self._scope == Scope.ALL:
            own = self._graph.edges(("POI", "HAS_CATEGORY", "Category"), of=rows)
            meant = self._evidence.tags(label, of=rows).select("id", "tag")
            return pl.concat([meant, own.select(id="source", tag="target")])
        return self._graph.tagged(label, pl.lit(True), layers=self._osm, of=rows).drop("rank")

    def _with_kind(self, rows: pl.DataFrame, tags: pl.DataFrame) -> pl.DataFrame:
        main = tags.unique("id", keep="first").join(self._kinds, on="tag")
        return rows.join(main, on="id", how="left", maintain_order="left")


def _districts(graph: Graph) -> pl.DataFrame:
    districts = read_districts(graph).drop_nulls("name")
    kind = pl.format("District, level {}", "level").fill_null("District")
    return districts.select(
        *("id", "name", "lon", "lat", "geometry"),
        size="area",
        label=pl.lit("District"),
        kind=kind,
        tier=pl.lit("district"),
    )


def _joined(lines: pl.DataFrame, *by: str) -> pl.DataFrame:
    """One row for each group of lines. It has the id and the point of the longest."""
    lines = lines.sort("length", "id", descending=[True, False])
    groups = lines.group_by(group=pl.concat_str(by), maintain_order=True).agg(
        pl.first("id", "label", "name", "kind", "tier", "lon", "lat"),
        "geometry",
        size=pl.sum("length"),
    )
    group = np.repeat(np.arange(groups.height), groups["geometry"].list.len().to_numpy())
    members = shapes_of(groups.select("geometry").explode("geometry"))
    parts, member = shapely.get_parts(members, return_index=True)
    if not len(parts):
        return groups.drop("group", "geometry")
    merged = shapely.line_merge(shapely.multilinestrings(parts, indices=group[member]))
    return groups.drop("group").with_columns(geometry=pack(merged))


class _Words:
    """The tags, keys and categories by which places are found."""

    def __init__(self, graph: Graph) -> None:
        self._words = pl.concat(
            [graph.nodes("Tag", ["key", "name", "synonyms"]), graph.nodes("Category", ["name"])],
            how="diagonal",
        ).filter(~_col("key").is_in(_UNSEARCHED_KEYS).fill_null(False))
        # A tag leads only to its key: IS_A would make every pizza stand a restaurant.
        keys = self._words.select(source="id", target="key").drop_nulls()
        self._is_a = pl.concat([keys, graph.edges(("Category", "IS_A", "Category"))])

    def with_places(self, tags: pl.DataFrame) -> pl.DataFrame:
        """Each word with its `name`, `synonyms` and the numbers of its `places`."""
        reached = step = tags.select("tag").unique().with_columns(target="tag")
        while not step.is_empty():
            step = step.select("tag", source="target").join(self._is_a, on="source").drop("source")
            step = step.unique().join(reached, on=["tag", "target"], how="anti")
            reached = pl.concat([reached, step])
        # As codes, the millions of pairs take a tenth of the memory.
        coded = pl.Enum(self._words["id"].unique())
        reached = reached.select("tag", id=_col("target").cast(coded, strict=False)).drop_nulls()
        members = tags.select("tag", "place").join(reached, on="tag").drop("tag").unique()
        members = members.group_by("id").agg(places="place").cast({"id": pl.String})
        return self._words.join(members, on="id").sort("id")


def _members(kinds: pl.DataFrame, unlisted: pl.DataFrame, listed: int) -> dict[str, Any]:
    """`members` holds the numbers of each tag's places, `listed` of them from `start` on."""
    members = kinds.select(tag="id", number="places").explode("number")
    members = members.filter(_col("number") < listed).sort("tag", "number")
    spans = members.with_row_index().group_by(id="tag").agg(start=pl.min("index"), listed=pl.len())
    kinds = kinds.join(unlisted, on="id", how="left", maintain_order="left")
    tags = kinds.join(spans, on="id", maintain_order="left").select(
        *("id", "start", "listed"),
        name=pl.coalesce("name", "id"),
        synonyms=_col("synonyms").fill_null([]),
        count=_col("places").list.len() + _col("others").fill_null(0),
    )
    return {
        "tags": Compressed(tags.to_dicts()),
        "members": members["number"].to_numpy().astype(np.int32),
    }


def _coded(texts: pl.Series) -> dict[str, Any]:
    """Each distinct text once, and for each row the number of its own."""
    texts = texts.cast(pl.String).fill_null("")
    return {
        "values": Compressed(texts.unique().sort().to_list()),
        "codes": (texts.rank("dense") - 1).to_numpy().astype(np.int32),
    }
