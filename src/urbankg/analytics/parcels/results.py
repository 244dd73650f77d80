"""Classes as rows and as a layer of the graph."""

import numpy as np
import polars as pl

from urbankg.analytics.parcels.answers import Answers
from urbankg.analytics.parcels.known import Known
from urbankg.analytics.parcels.study import OutOfFold
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Layer

STORED = ("predicted", "probability", "fold")
MIN_SUPPORT = 10  # a model that saw fewer parcels of a class doubts every one of them


def predicted_columns(answers: Answers, names: list[str]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "predicted": pl.Series(names).gather(answers.chosen),
            "probability": answers.probability_of(answers.chosen),
        }
    )


def parcel_rows(known: Known, found: OutOfFold) -> pl.DataFrame:
    """`contradiction` is by how much the predicted class is more probable than the mapped one."""
    predicted = predicted_columns(found.answers, known.names)
    lead = predicted["probability"].to_numpy() - found.answers.probability_of(known.classes)
    return known.parcels.select(
        "id",
        "key",
        *predicted,
        observed=pl.Series([*known.names, None]).gather(known.classes),
        contradiction=np.where(found.support >= MIN_SUPPORT, np.maximum(lead, 0), np.nan),
        fold=found.fold,
        name="name",
        lon="lon",
        lat="lat",
        area="area",
        geometry="geometry",
    ).fill_nan(None)


def put_classes(graph: Graph, layer: Layer, rows: pl.DataFrame) -> None:
    ids = pl.lit(f"{layer.name}/") + pl.col("id")
    graph.put(
        layer,
        nodes={"Prediction": rows.select(*STORED, id=ids)},
        edges={("Parcel", "HAS_PREDICTION", "Prediction"): rows.select(source="id", target=ids)},
    )
