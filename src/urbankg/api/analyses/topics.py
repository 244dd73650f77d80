"""The kinds of place that a city has."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from urbankg.api.handle import GraphHandle
from urbankg.errors import InputError
from urbankg.files import PathLike, check_folder, output_folder
from urbankg.kg.frames import to_geoframe
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind, Layer

if TYPE_CHECKING:
    import geopandas as gpd
    import pandas as pd


def topics(
    kg: GraphHandle,
    method: str = "lda",
    *,
    n_topics: int | None = None,
    region_set: str | None = None,
    objects: str | Sequence[str] = "pois",
    level: int = 2,
    space: str = "cooccurrence",
    name: str | None = None,
    out: PathLike | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Find and store the topics of a region set, and return them, the weightiest first.

    `method` is "lda" or "w2v-svd". `space` gives the word vectors: "word2vec", "cooccurrence"
    or a stored embedding. The folder `out` gets tables and maps. The result's `attrs` hold
    the summary, with both methods' `coherence`.
    """
    from urbankg.analytics.topics.regions import find_topics
    from urbankg.analytics.topics.stored import put_topics, topic_table
    from urbankg.ingest.linking.derived import update_derived_layers

    if out is not None:
        check_folder(out, "topics", ["topics.csv"])
    options: dict[str, Any] = {
        "n_topics": n_topics,
        "objects": objects,
        "level": level,
        "space": space,
    }
    with kg.transaction() as graph:
        update_derived_layers(graph)
        regions = graph.region_set(region_set).name
        found = find_topics(graph, regions, method=method, seed=seed, **options)
        name = name or graph.free_name("topics", Kind.TOPICS)
        settings = {"method": found.topics.method, **options, "seed": seed}
        put_topics(graph, Layer(name, Kind.TOPICS, (regions,), settings), found)
        rows = topic_table(graph, name).with_columns(pl.col("words", "absent").list.join(", "))
        if not any(rows["absent"]):
            rows = rows.drop("absent")
        table = rows.to_pandas().set_index("id")
        table.attrs = graph.layer(name).summary
        if out is not None:
            from urbankg.report.files.topics import write_topics
            from urbankg.report.maps.context import Context

            weights, context = _weights(graph, name), Context.of(graph)
            with output_folder(out, "topics") as folder:
                write_topics(table, weights, found.topics.method, context, folder)
        return table


def region_topics(kg: GraphHandle, name: str | None = None) -> gpd.GeoDataFrame:
    """Each region's strongest `topic` and its weights, from the latest or the named topics."""
    with kg.reading() as graph:
        layer = graph.layer(name, Kind.TOPICS) if name else graph.latest(Kind.TOPICS)
        if layer is None:
            raise InputError("The graph has no topics yet. Find some with `urbankg topics`.")
        return _weights(graph, layer.name)


def _weights(graph: Graph, layer: str) -> gpd.GeoDataFrame:
    from urbankg.analytics.topics.stored import region_topics

    shapes = graph.nodes("Region", ["key", "geometry"], layers=graph.layer(layer).inputs[:1])
    return to_geoframe(region_topics(graph, layer).join(shapes, on="id", maintain_order="left"))
