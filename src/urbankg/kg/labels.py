"""The one view of known land use: a label set, with the user's corrections on top of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from urbankg.boxes import BOX, Box, meeting
from urbankg.errors import TooFewLabelsError
from urbankg.geometry import Plane, areas, polygon_at, shapes_of, unwrap
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind, Layer
from urbankg.overlay import visible_intersections
from urbankg.packed_shapes import PackedShapes

MIN_COVERAGE = 0.5  # a region that is less labelled than this is no training example
HOW_TO_GET_LABELS = (
    "Use a larger extract or finer regions (--regions h3:10), add official land use with "
    "--landuse, or apply a model from another city with --from-model."
)
_PARCEL_COLUMNS = ("layer", "key", "name", "lon", "lat", "area", "geometry", *BOX)


@dataclass(frozen=True)
class Observed:
    """For each region, in the order of ids: the shares of its labelled area, and that area's part.

    The shares are zeros where nothing is labelled.
    """

    shares: np.ndarray
    coverage: np.ndarray

    @property
    def labelled(self) -> np.ndarray:
        return self.coverage >= MIN_COVERAGE

    def in_classes(self, own: list[str], wanted: list[str]) -> Observed:
        """The same under a longer list of classes."""
        return Observed(self.shares @ np.equal.outer(own, wanted), self.coverage)


@dataclass(frozen=True)
class LabelSet:
    """Classes are sorted by name, and each array has one row for each of `parcels` (sorted by id).

    `parcels` has `id`, `layer`, `key`, `name`, `lon`, `lat`, `area` (0 for a labelled point),
    `geometry` and its box. `sources` are the layers that supply at least one of them.

    Where polygons overlap, a correction hides any other label, and a later file of corrections an
    earlier one. Otherwise the smaller polygon hides the larger.
    """

    name: str
    classes: list[str]
    class_ids: list[str]
    groups: list[str | None]
    parcels: pl.DataFrame
    shares: np.ndarray
    sources: list[Layer]

    @classmethod
    def read(cls, graph: Graph, name: str | None = None) -> LabelSet:
        """The named label set, or the active one, with the corrections that fit its classes."""
        base = graph.label_set(name)
        classes = usable_classes(graph, base) if base else pl.DataFrame()
        if base is None or classes.is_empty():
            raise TooFewLabelsError(f"The graph has no known land use. {HOW_TO_GET_LABELS}")
        layers = classes["layer"].unique(maintain_order=True).to_list()
        uses = graph.edges(("Parcel", "HAS_USE", "LandUse"), ["share"], layers=layers)
        uses = uses.join(classes.select(target="id", name="name"), on="target")
        parcels = graph.nodes("Parcel", _PARCEL_COLUMNS, layers=layers)
        parcels = parcels.filter(pl.col("id").is_in(uses["source"].implode()))
        classes = classes.unique("name", keep="first", maintain_order=True).sort("name")
        shares = np.zeros((parcels.height, classes.height))
        rows = row_numbers(uses["source"], parcels["id"])
        shares[rows, row_numbers(uses["name"], classes["name"])] = uses["share"].to_numpy()
        names, ids, groups = (classes[column].to_list() for column in ("name", "id", "group_name"))
        parcels = parcels.with_columns(pl.col("area").fill_null(0))
        sources = [graph.layers[layer] for layer in layers]
        return cls(base.name, names, ids, groups, parcels, shares, sources)

    @cached_property
    def shapes(self) -> np.ndarray:
        """WGS84 polygons, or points where `is_point`. A correction is always a polygon."""
        return shapes_of(self.parcels)

    @property
    def is_point(self) -> np.ndarray:
        return self.parcels["area"].to_numpy() == 0

    @cached_property
    def corrected(self) -> np.ndarray:
        """Which parcels are corrections."""
        return self.parcels["layer"].is_in(self._corrections).to_numpy()

    @cached_property
    def precedence(self) -> np.ndarray:
        """The numbers of the polygons, from the topmost down. Draw them in reverse."""
        priority = {
            layer.name: layer.priority for layer in self.sources if layer.kind == Kind.CORRECTIONS
        }
        file = pl.col("layer").replace_strict(priority, default=0, return_dtype=pl.Int64)
        polygons = self.parcels.with_row_index().filter(pl.col("area") > 0)
        return polygons.sort(-file, pl.col("area").round(3), "index")["index"].to_numpy()

    def meets(self, box: Box) -> np.ndarray:
        """Which parcels may reach into a box."""
        return self.parcels.select(meeting(box, ["lon", "lat", *BOX])).to_series().to_numpy()

    def parcel_at(self, xy: np.ndarray, plane: Plane) -> np.ndarray:
        """The number of the topmost polygon at each point, given in metres; -1 where none is."""
        polygons = PackedShapes(self.parcels["geometry"][self.precedence], plane.to_metres)
        found = polygon_at(polygons, xy, ordered=True)
        return np.append(self.precedence.astype(int), -1)[found]

    def shares_at(self, xy: np.ndarray, plane: Plane) -> np.ndarray:
        """The shares of the topmost polygon at each point; zeros where there is none."""
        return np.vstack([self.shares, np.zeros(len(self.classes))])[self.parcel_at(xy, plane)]

    def observed(self, graph: Graph, region_set: str) -> Observed:
        regions = graph.nodes("Region", ["area"], layers=[region_set])
        sources = {layer.name for layer in self.sources}
        links = [name for name in graph.links(region_set) if sources & {*graph.layers[name].inputs}]
        edges = graph.edges(("Region", "OVERLAPS", "Parcel"), ["area"], layers=links)
        overlaps = pl.DataFrame(
            {
                "region": row_numbers(edges["source"], regions["id"]),
                "parcel": row_numbers(edges["target"], self.parcels["id"]),
                "area": edges["area"],
            }
        ).filter(pl.col("parcel") >= 0)
        if self.corrected.any():
            overlaps = self._under_corrections(overlaps, graph, region_set)
        region, parcel, area = (column.to_numpy() for column in overlaps)
        by_class = np.zeros((regions.height, len(self.classes)))
        np.add.at(by_class, region, self.shares[parcel] * area[:, None])
        total = by_class.sum(axis=1)
        coverage = np.minimum(total / regions["area"].to_numpy(), 1)
        return Observed(by_class / np.where(total > 0, total, 1)[:, None], coverage)

    def group_matrix(self) -> tuple[list[str], np.ndarray]:
        """The groups, and the 0/1 matrix that sums class shares into theirs."""
        of_class = [group or name for name, group in zip(self.classes, self.groups, strict=True)]
        names = sorted(set(of_class))
        return names, np.equal.outer(of_class, names).astype(float)

    @property
    def _corrections(self) -> list[str]:
        return [layer.name for layer in self.sources if layer.kind == Kind.CORRECTIONS]

    def _under_corrections(
        self, overlaps: pl.DataFrame, graph: Graph, region_set: str
    ) -> pl.DataFrame:
        """Measure the corrected regions again: a stored overlap knows only its own layer."""
        region, parcel = overlaps["region"].to_numpy(), overlaps["parcel"].to_numpy()
        touched = np.unique(region[self.corrected[parcel]])
        if not len(touched):
            return overlaps
        regions = graph.nodes("Region", ["lon", "area", "geometry"], layers=[region_set])
        is_stale, centre = np.isin(region, touched), regions["lon"][0]
        near = self.precedence[np.isin(self.precedence, parcel[is_stale])].astype(int)
        outline, shape, pieces = visible_intersections(
            unwrap(shapes_of(regions[touched]), centre), unwrap(self.shapes[near], centre)
        )
        area = areas(pieces)
        polygons = pl.DataFrame({"region": touched[outline], "parcel": near[shape], "area": area})
        # Labelled points share equally the ground of their region that no polygon covers.
        covered = np.bincount(touched[outline], area, minlength=regions.height)
        free = pl.Series(np.maximum(regions["area"].to_numpy() - covered, 0))
        points = overlaps.filter(is_stale & self.is_point[parcel])
        points = points.with_columns(area=free.gather(points["region"]) / pl.len().over("region"))
        return pl.concat([overlaps.filter(~is_stale), polygons, points])


def usable_classes(graph: Graph, base: Layer) -> pl.DataFrame:
    """The LandUse rows of a label set, and then those of the corrections that fit it.

    Corrections outlive the labels that they were written for. Each layer of them records the
    classes that it could choose from, and brings a new class only to labels of that same scheme.
    """
    columns = ["layer", "name", "group_name"]
    parts = [graph.nodes("LandUse", columns, layers=[base.name])]
    own = parts[0]["name"].to_list()
    spelling = {name.casefold(): name for name in own}
    for layer in graph.of_kind(Kind.CORRECTIONS):
        if layer.name != base.name:
            rows = graph.nodes("LandUse", columns, layers=[layer.name])
            names = pl.Series([spelling.get(name.casefold(), name) for name in rows["name"]])
            same_scheme = spelling.keys() <= {name.casefold() for name in layer.settings["classes"]}
            parts.append(rows.with_columns(name=names).filter(names.is_in(own) | same_scheme))
    return pl.concat(parts)


def row_numbers(ids: pl.Series, known: pl.Series) -> np.ndarray:
    """Where each id stands among the distinct `known` ones; -1 if it is not there."""
    index = known.alias("id").to_frame().with_row_index()
    found = ids.alias("id").to_frame().join(index, on="id", how="left", maintain_order="left")
    return found["index"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)
