"""Learning vectors, and finding what is alike."""

from typing import TYPE_CHECKING, Any

from urbankg.api.base import GraphAccess
from urbankg.kg.evidence import Evidence
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind, Layer

if TYPE_CHECKING:
    import pandas as pd

    from urbankg.embeddings.vectors import Vectors


class EmbeddingVerbs(GraphAccess):
    def embed(
        self,
        method: str = "cooccurrence",
        *,
        name: str | None = None,
        region_set: str | None = None,
        labels: str | None = None,
        seed: int = 0,
        **options: Any,
    ) -> "pd.DataFrame":
        """Learn and store a vector for each region, and return them."""
        from urbankg.embeddings import methods, stored
        from urbankg.ingest.settle import settle

        method = methods.method_name(method)
        settings = methods.settings_of(method, options)
        with self.transaction() as graph:
            settle(graph)
            regions = graph.region_set(region_set).name
            evidence = Evidence(graph, labels=labels)
            embedding = methods.embed(evidence, regions, method, seed=seed, **settings)
            hidden = evidence.label_set.name if evidence.label_set else None
            settings = {"method": method, **settings, "seed": seed, "labels": hidden}
            name = name or graph.free_name(method, Kind.EMBEDDING)
            layer = Layer(name, Kind.EMBEDDING, (regions,), settings, embedding.summary)
            stored.put_embedding(graph, layer, embedding)
            return _frame(graph, layer, embedding.regions, embedding.columns)


def _frame(
    graph: Graph, layer: Layer, vectors: "Vectors", columns: list[str] | None
) -> "pd.DataFrame":
    import pandas as pd

    keys = graph.nodes("Region", ["key"], layers=layer.inputs[:1])["key"]
    columns = columns or [f"v{n}" for n in range(vectors.matrix.shape[1])]
    return pd.DataFrame(vectors.matrix, pd.Index(keys, name="id"), columns)
