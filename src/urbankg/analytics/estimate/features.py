"""What `estimate` knows of each region. Each column is a density or a mean, so it averages."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from urbankg.analytics.features import GROUPS, FeatureExtractor, describe_polygons, rasters
from urbankg.embeddings.stored import read_region_vectors
from urbankg.geometry import Plane, shapes_of
from urbankg.kg.evidence import Evidence
from urbankg.kg.graph import Graph
from urbankg.kg.labels import row_numbers
from urbankg.kg.layers import Kind

BUILT_AREA = "building area"
LAND = "share of land"
LOCATION = "location"
_POINTS_A_REGION = 4
_DIRECTIONS = 4


@dataclass(frozen=True)
class RegionFeatures:
    """`subjects` names what each column measures, in the words that reasons use."""

    matrix: np.ndarray
    subjects: list[str]


def region_features(
    graph: Graph, region_set: str, mapped: np.ndarray, hidden_files: Collection[str] = ()
) -> RegionFeatures:
    """Rasters from `hidden_files` are left out, since they hold the answer."""
    evidence = Evidence(graph, hide_labels=False)
    regions = graph.nodes("Region", ["lon", "lat", "area", "geometry"], layers=[region_set])
    plane = Plane.of(regions)
    extractor = FeatureExtractor(evidence, plane, groups=GROUPS.keys() - {rasters.GROUP})
    described = describe_polygons(extractor, shapes_of(regions), most=_POINTS_A_REGION)
    columns = [
        (name.rpartition(": ")[0], np.expm1(values) if name.endswith(": inside") else values)
        for name, values in zip(described.names, described.matrix.T, strict=True)
        if ": " in name  # a region's shape says nothing of a polygon that spans many
    ]
    columns += [(LAND, mapped), *_buildings(evidence, regions, region_set)]
    columns += _raster_means(graph, regions, region_set, hidden_files)
    for layer in graph.of_kind(Kind.EMBEDDING):
        if layer.inputs[0] == region_set:
            vectors = read_region_vectors(graph, layer.name).matrix
            columns += [(f"the embedding {layer.name}", values) for values in vectors.T]
    # Trees cut along one column at a time, so slanted borders need slanted axes.
    angles = np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS
    columns += [(LOCATION, plane.xy(regions) @ [np.cos(a), np.sin(a)]) for a in angles]
    subjects, values = zip(*columns, strict=True)
    return RegionFeatures(np.column_stack(values).astype(np.float32), list(subjects))


def _buildings(
    evidence: Evidence, regions: pl.DataFrame, region_set: str
) -> list[tuple[str, np.ndarray]]:
    rows = evidence.places("Building", ["area", "levels"])
    rows = rows.join(evidence.members("Building", region_set), on="id")
    region, area = row_numbers(rows["region"], regions["id"]), rows["area"].fill_null(0).to_numpy()
    amounts = {BUILT_AREA: area, "floor area": area * rows["levels"].fill_null(1).to_numpy()}
    return [
        (name, np.bincount(region, amount, regions.height) / regions["area"].to_numpy())
        for name, amount in amounts.items()
    ]


def _raster_means(
    graph: Graph, regions: pl.DataFrame, region_set: str, hidden_files: Collection[str]
) -> list[tuple[str, np.ndarray]]:
    """Where a raster has no data, a region gets its mean over the others."""
    layers = [layer.name for layer in rasters.rasters_other_than(graph, hidden_files)]
    bands = graph.nodes("Band", ["name", "layer"], layers=layers)
    edges = graph.edges(("Region", "HAS_VALUE", "Band"), ["mean"], layers=graph.links(region_set))
    means = edges.partition_by("target", as_dict=True)
    columns = []
    for band, name, layer in bands.iter_rows():
        if (rows := means.get((band,))) is not None:
            values = np.full(regions.height, rows["mean"].mean())
            values[row_numbers(rows["source"], regions["id"])] = rows["mean"]
            columns.append((rasters.band_title(layer, name), values))
    return columns
