"""Embeddings as layers of the graph."""

import json

import numpy as np
import polars as pl

from urbankg.embeddings.vectors import Embedding, TagSpace, Vectors
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind, Layer

WORD_LABELS = ("Tag", "Category")


def put_embedding(graph: Graph, layer: Layer, embedding: Embedding) -> None:
    """An Embedding node's id is its layer's name, a slash, and its owner's id."""
    rows = _rows(embedding.regions, layer.name)
    edges = {("Region", "HAS_EMBEDDING", "Embedding"): rows["source", "target"]}
    files = {"model": embedding.model}
    if embedding.columns:
        files["columns"] = json.dumps(embedding.columns).encode()
    if space := embedding.tags:
        words = _rows(space, layer.name)
        rows = pl.concat([rows, words])
        files["counts"] = json.dumps(
            dict(zip(space.ids, space.counts.tolist(), strict=True))
        ).encode()
        for label in WORD_LABELS:
            owned = words.join(graph.nodes(label, ()), left_on="source", right_on="id")
            edges[label, "HAS_EMBEDDING", "Embedding"] = owned["source", "target"].sort("source")
    attachments = pl.DataFrame(
        [{"id": f"{layer.name}/{k}", "name": k, "data": data} for k, data in files.items() if data]
    )
    nodes = {"Embedding": rows.select(id="target", vector="vector"), "Attachment": attachments}
    graph.put(layer, nodes=nodes, edges={edge: ends for edge, ends in edges.items()})


def embedding_layer(graph: Graph, name: str) -> Layer:
    """Its first input is the region set, and its `labels` setting the label set that was hidden."""
    return graph.layer(name, Kind.EMBEDDING, what="embedding")


def read_region_vectors(graph: Graph, name: str) -> Vectors:
    """A stored embedding's vectors for every region of its set, in the order of their ids."""
    regions = embedding_layer(graph, name).inputs[0]
    return _read(graph, name, graph.nodes("Region", (), layers=[regions])["id"].to_list())


def read_tag_space(graph: Graph, name: str) -> TagSpace | None:
    """None for a method that gives tags no vectors."""
    if (data := read_attachment(graph, name, "counts")) is None:
        return None
    counts = json.loads(data)
    words = list(counts)
    return TagSpace(words, _read(graph, name, words).matrix, np.array([*counts.values()]))


def read_columns(graph: Graph, name: str) -> list[str] | None:
    return json.loads(read_attachment(graph, name, "columns") or "null")


def read_attachment(graph: Graph, name: str, part: str) -> bytes | None:
    files = graph.nodes("Attachment", ["name", "data"], layers=[embedding_layer(graph, name).name])
    return dict(files["name", "data"].iter_rows()).get(part)


def _rows(vectors: Vectors, layer: str) -> pl.DataFrame:
    return pl.DataFrame(
        {"source": vectors.ids, "vector": pl.Series(vectors.matrix).arr.to_list()}
    ).with_columns(target=f"{layer}/" + pl.col("source"))


def _read(graph: Graph, name: str, owners: list[str]) -> Vectors:
    rows = graph.nodes("Embedding", ["vector"], layers=[name])
    matrix = rows["vector"].explode().to_numpy().reshape(rows.height, -1)
    stored = Vectors(rows["id"].str.strip_prefix(f"{name}/").to_list(), matrix)
    return Vectors(owners, stored.of(owners))
