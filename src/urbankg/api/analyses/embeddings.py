"""Learning vectors of regions and tags."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from urbankg.api.handle import GraphHandle
from urbankg.errors import InputError
from urbankg.files import PathLike
from urbankg.kg.evidence import Evidence
from urbankg.kg.frames import to_geoframe
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind, Layer
from urbankg.options import with_values

if TYPE_CHECKING:
    import pandas as pd

    from urbankg.embeddings.vectors import Vectors


def embed(
    kg: GraphHandle,
    method: str = "cooccurrence",
    *,
    name: str | None = None,
    region_set: str | None = None,
    labels: str | None = None,
    seed: int = 0,
    extend: str | None = None,
    out: PathLike | None = None,
    tags_out: PathLike | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Learn and store a vector for each region, and return them.

    `method` is `cooccurrence`, `word2vec`, `tfidf`, `kr-ear` or `pykeen:MODEL`; its options
    are in `urbankg.embeddings.methods.METHODS`. `extend` names a stored KR-EAR embedding of
    another region set, into whose space these regions are fitted. The result's `attrs` hold
    the layer's name and summary. The files `out` and `tags_out` get the vectors.
    """
    from urbankg.embeddings import methods, stored
    from urbankg.ingest.linking.derived import update_derived_layers
    from urbankg.ingest.regions.blocks import nested_blocks
    from urbankg.report.files import word_vectors
    from urbankg.report.files.tables import check_format, write_table

    as_word2vec = Path(tags_out or "").suffix.lower() == word_vectors.SUFFIX
    for target in filter(None, [out, None if as_word2vec else tags_out]):
        check_format(target)
    method = methods.method_name(method)
    settings = methods.settings_of(method, options)
    with kg.transaction() as graph:
        update_derived_layers(graph)
        regions = graph.region_set(region_set).name
        name = _default_name(graph, method, regions) if name is None else name
        evidence, inputs = Evidence(graph, labels=labels), [regions]
        if extend is None:
            learnt = methods.embed(
                evidence,
                regions,
                method,
                seed=seed,
                blocks=lambda: nested_blocks(graph),
                **settings,
            )
            settings |= {"method": method, "seed": seed, "labels": stored.hidden_labels(evidence)}
        else:
            from urbankg.embeddings import extension

            given = with_values(**options, labels=labels)
            if method != "kr-ear" or set(given) - {"device"} or name == extend:
                raise InputError(
                    "--extend goes with kr-ear, and keeps the stored model and its settings. "
                    "Give only --set, --device, --out and a new --name beside it."
                )
            base = stored.embedding_layer(graph, extend)
            evidence = Evidence(graph, labels=base.settings["labels"])
            learnt = extension.extend(evidence, regions, extend, device=settings["device"])
            settings, inputs = base.settings, [regions, extend]
        layer = Layer(name, Kind.EMBEDDING, tuple(inputs), settings, learnt.summary)
        stored.put_embedding(graph, layer, learnt)
        table = _region_frame(graph, layer, learnt.regions, learnt.columns)
        if tags_out:
            write = word_vectors.write_word_vectors if as_word2vec else write_table
            write(embedding(kg, name, tags=True), tags_out)
        if out:
            is_plain = Path(out).suffix.lower() in (".csv", ".json", ".parquet")
            write_table(table if is_plain else embedding(kg, name, shapes=True), out)
    return table


def embedding(
    kg: GraphHandle, name: str, *, tags: bool = False, shapes: bool = False
) -> pd.DataFrame:
    """A stored embedding's vectors by region id, with the regions' `shapes`, or by tag."""
    from urbankg.embeddings import stored

    with kg.reading() as graph:
        layer = stored.embedding_layer(graph, name)
        if tags:
            space = stored.read_tag_space(graph, name)
            return _frame(space, space.ids, None)
        vectors = stored.read_region_vectors(graph, name)
        table = _region_frame(graph, layer, vectors, stored.read_columns(graph, name))
        if shapes:
            regions = graph.nodes("Region", ["key", "geometry"], layers=layer.inputs[:1])
            return to_geoframe(regions).join(table)
        return table


def _default_name(graph: Graph, method: str, regions: str) -> str:
    """The method's name, unless that would replace an embedding of other regions."""
    name = graph.free_name(method, Kind.EMBEDDING)
    if name in graph.layers and graph.layers[name].inputs[0] != regions:
        return graph.free_name(f"{method}-{regions}", Kind.EMBEDDING)
    return name


def _region_frame(
    graph: Graph, layer: Layer, vectors: Vectors, columns: list[str] | None
) -> pd.DataFrame:
    keys = graph.nodes("Region", ["key"], layers=layer.inputs[:1])["key"]
    table = _frame(vectors, keys.to_list(), columns)
    table.attrs = {"embedding": layer.name, **layer.summary}
    return table


def _frame(vectors: Vectors, ids: list[str], columns: list[str] | None) -> pd.DataFrame:
    import pandas as pd

    columns = columns or [f"v{n}" for n in range(vectors.matrix.shape[1])]
    return pd.DataFrame(vectors.matrix, pd.Index(ids, name="id"), columns)
