"""A land-cover map as a layer of the graph."""

from dataclasses import replace

import polars as pl

from urbankg.analytics.landcover.mapping import CoverMap
from urbankg.kg.frames import matrix_edges
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Layer

HAS_COVER = ("Region", "HAS_COVER", "Cover")


def put_cover(graph: Graph, layer: Layer, regions: pl.Series, cover: CoverMap) -> None:
    """Every region has an edge to every class, whose `share` is the class's probability."""
    ids = [f"{layer.name}/{name}" for name in cover.classes]
    graph.put(
        replace(layer, summary={**layer.summary, **cover.summary}),
        nodes={"Cover": pl.DataFrame({"id": ids, "name": cover.classes})},
        edges={HAS_COVER: matrix_edges(regions, ids, cover.probabilities, "share")},
    )


def region_covers(graph: Graph, layer: str) -> pl.DataFrame:
    """Each region's `id`, `predicted` class, its `probability`, and `probability_<class>`."""
    names = graph.nodes("Cover", ["name"], layers=[layer])["name"]
    edges = graph.edges(HAS_COVER, ["share"], layers=[layer])
    matrix = edges["share"].to_numpy().reshape(-1, len(names))
    return pl.DataFrame(
        {
            "id": edges["source"].gather_every(len(names)),
            "predicted": names.gather(matrix.argmax(axis=1)),
            "probability": matrix.max(axis=1),
            **{f"probability_{name}": column for name, column in zip(names, matrix.T, strict=True)},
        }
    )
