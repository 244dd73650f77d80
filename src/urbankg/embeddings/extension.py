"""Vectors for another region set from a stored KR-EAR model, which stays as it is."""

import polars as pl

from urbankg.embeddings import stored
from urbankg.embeddings.kr_ear import KREAR
from urbankg.embeddings.tag_spaces.objects import region_ids
from urbankg.embeddings.triples import read_triples
from urbankg.embeddings.vectors import Embedding, Vectors
from urbankg.errors import InputError
from urbankg.files import home
from urbankg.kg.evidence import Evidence


def extend(evidence: Evidence, regions: str, base: str, *, device: str) -> Embedding:
    """A region with the very shape of one in the embedding `base` keeps that one's vector."""
    graph = evidence.graph
    layer = stored.embedding_layer(graph, base)
    if (data := stored.read_attachment(graph, base, "model")) is None:
        raise InputError(
            f"The embedding {base!r} holds no model to extend. "
            "Name one that `urbankg embed kr-ear` trained."
        )
    if layer.inputs[0] == regions:
        raise InputError(
            f"The embedding {base!r} has vectors for the regions {regions!r} already. "
            "Add the new ones with `urbankg regions`, or name their set with --set."
        )
    old, new = (
        graph.nodes("Region", ["geometry"], layers=[name]) for name in (layer.inputs[0], regions)
    )
    pairs = new.join(old.unique("geometry", keep="first"), on="geometry")
    twins = dict(pairs["id", "id_right"].iter_rows())
    kinds, objects, level = (layer.settings[name] for name in ("triples", "objects", "level"))
    triples = read_triples(evidence, regions, kinds=kinds, objects=objects, level=level)
    model = KREAR.from_bytes(data, device=device).set_params(checkpoints=home("checkpoints"))
    model.extend(
        triples.relations.with_columns(pl.col("head", "tail").replace(twins)),
        triples.attributes.with_columns(pl.col("head").replace(twins)),
    )
    ids = region_ids(evidence, regions)
    vectors = Vectors(ids, model.transform([twins.get(region, region) for region in ids]))
    return Embedding(vectors, summary={"new regions": len(ids) - len(twins)})
