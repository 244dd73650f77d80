"""The one view through which embeddings, features and topics read the graph.

It leaves out every object that supplies a label, and every record that repeats another.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from urbankg.boxes import BOX, Box
from urbankg.errors import InputError
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind

CATEGORY_LEVELS = (1, 2, 3)
_SAME_DEGREES = 3e-5  # about 3 m, which a change of datum can move a copy
_MANY_COPIES = 0.3


class Evidence:
    """What may be known about places without knowing the labels of the set `labels`.

    An analysis that predicts no land use has nothing to hide, and passes `hide_labels=False`.
    """

    def __init__(
        self, graph: Graph, *, labels: str | None = None, hide_labels: bool = True
    ) -> None:
        self.graph = graph
        self.label_set = graph.label_set(labels) if hide_labels else None

    def places(
        self,
        label: str,
        columns: Sequence[str] = ("lon", "lat"),
        *,
        where: pl.Expr | bool = True,
        near: Box | None = None,
    ) -> pl.DataFrame:
        """POIs, Buildings, Roads, Lines, Features, Stops, or OSM's Parcels unless they label."""
        layers = self._layers(label)
        return self.shown(
            label, self.graph.nodes(label, columns, layers=layers, where=where, near=near)
        )

    def partitions(self, label: str, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The same places with their `lon` and `lat`, a part of a large area at a time."""
        wanted = [*dict.fromkeys(["id", "lon", "lat", *columns])]
        for rows in self.graph.node_rows(label, wanted, layers=self._layers(label)).batches():
            yield self.shown(label, rows.sort("id"))

    def tags(
        self, label: str, *, ordered: bool = True, of: pl.DataFrame | None = None
    ) -> pl.DataFrame:
        """`id`, `tag` and `rank` (0 for the main tag); if `ordered`, by id and rank.

        `of` limits them to some places. A provider's category counts as the tags that it means.
        One that means none is a word of its own: its `tag` is the Category's id.
        """
        columns = ["source", "target", "rank"]
        edges = self.graph.edge_rows((label, "HAS_TAG", "Tag"), columns, of=of)
        rows = edges.collect().select(id="source", tag="target", rank="rank")
        if label == "POI":
            rows = pl.concat([rows, self._category_tags(of)])
        rows = self._visible(rows, "id")
        return rows.sort("id", "rank", "tag") if ordered else rows

    def words(self, label: str = "POI", *, level: int = 2) -> pl.DataFrame:
        """`id` and one `word` for each tagged object; every word is a Tag's or a Category's id.

        Level 1 is the key (`amenity`), level 2 the main tag (`amenity=restaurant`), and level 3
        a tag that refines it (`cuisine=chinese`) where the object has one.
        """
        if level not in CATEGORY_LEVELS:
            raise InputError(f"The category level must be 1, 2 or 3, not {level}.")
        tags = self.tags(label)
        main = tags.unique("id", keep="first", maintain_order=True).select("id", word="tag")
        if level == 1:
            keys = self.graph.nodes("Tag", ["key"])
            return main.with_columns(pl.col("word").replace(keys["id"], keys["key"]))
        if level == 2:
            return main
        is_a = self.graph.edges(("Tag", "IS_A", "Tag")).select(tag="source", word="target")
        finer = main.join(tags, on="id").join(is_a, on=["tag", "word"]).sort("id", "rank", "tag")
        return main.update(finer.unique("id", keep="first").select("id", word="tag"), on="id")

    def members(self, label: str, regions: str, *, of: pl.DataFrame | None = None) -> pl.DataFrame:
        """`id` and `region` of the objects in a region set; Roads and Lines add their `length`.

        `of` limits those that are points to some places.
        """
        links = self.graph.links(regions)
        if label in ("Road", "Line"):
            edge = ("Region", f"HAS_{label.upper()}", label)
            rows = self.graph.edges(edge, ["length"], layers=links)
            rows = rows.select(id="target", region="source", length="length")
        else:
            rows = self.graph.edges((label, "IN_REGION", "Region"), layers=links, of=of)
            rows = rows.select(id="source", region="target")
        return self._visible(rows, "id")

    @cached_property
    def _hidden(self) -> pl.DataFrame:
        """An OSM object has one id under all its labels, so a label's twin POI is hidden too."""
        layers = [self.label_set.name] if self.label_set else []
        labelled = self.graph.nodes("Parcel", (), layers=layers)
        repeats = self.graph.edges(("POI", "SAME_AS", "POI")).select(id="source")
        return pl.concat([labelled, self._copied(), repeats])

    def _copied(self) -> pl.DataFrame:
        """OSM's parcels that the labels repeat: scores on such labels would be perfect and false.

        A copy may have been cut or simplified in places. So if many labels are plainly copies, all
        of OSM's parcels are hidden.
        """
        name = self.label_set.name if self.label_set else None
        others = [layer.name for layer in self.graph.of_kind(Kind.OSM) if layer.name != name]
        osm = self.graph.nodes("Parcel", ["area", *BOX], layers=others if name else []).drop_nulls()
        if osm.is_empty():
            return osm.select("id")
        own = self.graph.nodes("Parcel", ["area", *BOX], layers=[name or ""]).drop_nulls()
        apart, twin = KDTree(osm.select(BOX).to_numpy()).query(own.select(BOX).to_numpy(), p=np.inf)
        areas = osm["area"].to_numpy()[twin], own["area"].to_numpy()
        copies = twin[(apart < _SAME_DEGREES) & np.isclose(*areas, rtol=0.05)]
        return (osm if len(copies) > _MANY_COPIES * own.height else osm[copies]).select("id")

    def _layers(self, label: str) -> list[str] | None:
        return [layer.name for layer in self.graph.of_kind(Kind.OSM)] if label == "Parcel" else None

    def shown(self, label: str, rows: pl.DataFrame) -> pl.DataFrame:
        """What `places` and `partitions` give of a label's rows."""
        if label == "Building" and "levels" in rows.columns and self.graph.of_kind(Kind.BUILDINGS):
            rows = self._with_levels_of_repeats(rows)
        return self._visible(rows, "id")

    def _visible(self, rows: pl.DataFrame, column: str) -> pl.DataFrame:
        return rows.join(
            self._hidden, left_on=column, right_on="id", how="anti", maintain_order="left"
        )

    def _with_levels_of_repeats(self, buildings: pl.DataFrame) -> pl.DataFrame:
        """A file's footprint may state the floors that OSM's own lacks."""
        same = self.graph.edges(("Footprint", "SAME_AS", "Building"))
        stated = same.join(
            self.graph.nodes("Footprint", ["levels"]), left_on="source", right_on="id"
        )
        stated = stated.group_by(id="target").agg(stated=pl.max("levels"))
        both = buildings.join(stated, on="id", how="left", maintain_order="left")
        return both.with_columns(levels=pl.coalesce("levels", "stated")).drop("stated")

    def _category_tags(self, of: pl.DataFrame | None) -> pl.DataFrame:
        categories = self.graph.edges(("POI", "HAS_CATEGORY", "Category"), ["rank"], of=of)
        meanings = self.graph.edges(("Category", "MEANS", "Tag"), ["rank"])
        meanings = meanings.select(target="source", tag="target", tag_rank="rank")
        return (
            categories.join(meanings, on="target", how="left")
            .select(id="source", tag=pl.coalesce("tag", "target"), rank="rank", tag_rank="tag_rank")
            .sort("id", "rank", "tag_rank", "tag")
            .unique(["id", "tag"], keep="first", maintain_order=True)
            .select("id", "tag", rank=pl.int_range(pl.len()).over("id"))
        )
