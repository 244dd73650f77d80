"""KR-EAR on the triples of a region set."""

from typing import Any

import polars as pl

from urbankg.embeddings.holdout import hold_out
from urbankg.embeddings.kr_ear.model import KREAR
from urbankg.embeddings.triples import ABSENT, Triples
from urbankg.embeddings.vectors import Embedding, Vectors
from urbankg.files import home


def embed_regions(
    triples: Triples, ids: list[str], *, evaluate: bool, seed: int, **settings: Any
) -> Embedding:
    """With `evaluate`, a first model is trained without some triples and ranks them."""
    relations, attributes = triples.relations, triples.attributes
    model = KREAR(absent=ABSENT, seed=seed, checkpoints=home("checkpoints"), **settings)
    summary = triples.sizes()
    if evaluate:
        (links, asked_links), (values, asked_values) = (
            hold_out(table, seed) for table in (relations, attributes)
        )
        model.fit(links, values)
        if asked_links.height:
            summary["links"] = model.rank_links(asked_links, known=links)
        if asked_values.height:
            # Training took each held-out count for an absence, so that value is no candidate.
            absences = asked_values.with_columns(tail=pl.lit(ABSENT))
            summary["attributes"] = model.rank_attributes(asked_values, known=absences)
    model.fit(relations, attributes)
    return Embedding(Vectors(ids, model.transform(ids)), model=model.to_bytes(), summary=summary)
