"""Learning, predicting, scoring and explaining land use."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from urbankg.api.handle import GraphHandle
from urbankg.errors import InputError
from urbankg.files import PathLike, existing, replacing

if TYPE_CHECKING:
    import geopandas as gpd


def train(
    kg: GraphHandle,
    model: str = "auto",
    *,
    features: str | Sequence[str] | None = None,
    out: PathLike | None = None,
    others: Sequence[PathLike] = (),
    region_set: str | None = None,
    labels: str | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Predict every region's mix, store that in the graph, and return the scores.

    `model` is `auto`, `fc-ldl`, `mlp` or `random-forest`. `features` lists embeddings and the
    groups `pois`, `buildings`, `roads`, `lines`, `tags`, `landuse` and `neighbours`.

    With `out`, also write a model for other cities. With `others`, that model learns from
    those graphs too, and no graph is changed.
    """
    from urbankg.analytics.landuse.fine_map.stored import put_fine_map
    from urbankg.analytics.landuse.mix import predict_mix
    from urbankg.analytics.landuse.results import put_mix
    from urbankg.analytics.landuse.study_area import StudyArea
    from urbankg.ingest.linking.derived import update_derived_layers

    if others and out is None:
        raise InputError("Training on several graphs gives a model file. Name it with --out.")
    with ExitStack() as stack:
        graph = stack.enter_context(kg.reading() if others else kg.transaction())
        if not others:
            update_derived_layers(graph)
        more = [stack.enter_context(GraphHandle(db).reading()) for db in others]
        areas = [
            StudyArea(g, region_set=region_set, labels=labels, seed=seed) for g in (graph, *more)
        ]
        written = {} if out is None else _write_model(areas, model, features, out)
        if others:
            return written
        result = predict_mix(areas[0], model, features)
        put_mix(graph, result)
        put_fine_map(graph, areas[0].region_set)
        return result.metrics | written


def predict(
    kg: GraphHandle,
    *,
    from_model: PathLike | None = None,
    force: bool = False,
    out: PathLike | None = None,
    region_set: str | None = None,
    labels: str | None = None,
) -> gpd.GeoDataFrame:
    """Each region's predicted, observed and best shares, with its error bound.

    These are the stored predictions, or those of the default model if there are none. A
    model file's predictions replace the stored ones; one that does worse than the default on the
    city's labels needs `force`. The file `out` gets the table.
    """
    from urbankg.analytics.landuse.results import region_table
    from urbankg.report.files.tables import check_format, write_table

    if out:
        check_format(out)
    if from_model is not None:
        apply_model_file(kg, from_model, region_set, labels, force)
    elif not has_predictions(kg, region_set, labels):
        train(kg, region_set=region_set, labels=labels)
    with kg.reading() as graph:
        table = region_table(graph, region_set)
    if out:
        write_table(table, out)
    return table


def evaluate(
    kg: GraphHandle,
    model: str | None = None,
    *,
    features: str | Sequence[str] | None = None,
    region_set: str | None = None,
    labels: str | None = None,
    seed: int | None = None,
) -> dict[str, Any]:
    """Accuracy and scores of the stored predictions, or of a model that is not stored."""
    from urbankg.analytics.landuse.results import metrics

    as_stored = model is None and not features and seed is None
    with kg.reading() as graph:
        if as_stored and has_predictions(kg, region_set, labels):
            return metrics(graph, region_set)
        from urbankg.analytics.landuse.mix import predict_mix
        from urbankg.analytics.landuse.study_area import StudyArea

        area = StudyArea(graph, region_set=region_set, labels=labels, seed=seed or 0)
        return predict_mix(area, model or "auto", features).metrics


def explain(kg: GraphHandle, region: str, *, region_set: str | None = None) -> dict[str, Any]:
    """A region's `mix` and `error_bound`, their `reasons`, and labelled regions `like` it."""
    from urbankg.analytics.landuse.explanation.explainer import Explainer

    with kg.reading() as graph:
        return Explainer(graph, region_set).explain(str(region))


def has_predictions(kg: GraphHandle, region_set: str | None, labels: str | None) -> bool:
    from urbankg.analytics.landuse.results import prediction_layer

    with kg.reading() as graph:
        layer = prediction_layer(graph, region_set)
        return layer is not None and labels in (None, layer.settings["labels"])


def apply_model_file(
    kg: GraphHandle, path: PathLike, region_set: str | None, labels: str | None, force: bool
) -> None:
    from urbankg.analytics.landuse.fine_map.stored import put_fine_map
    from urbankg.analytics.landuse.model_file import Model
    from urbankg.analytics.landuse.results import put_mix
    from urbankg.analytics.landuse.study_area import StudyArea
    from urbankg.analytics.landuse.transfer import apply_model
    from urbankg.ingest.linking.derived import update_derived_layers

    file = existing(path)
    model = Model.from_bytes(file.read_bytes(), str(path))
    with kg.transaction() as graph:
        update_derived_layers(graph)
        area = StudyArea(graph, region_set=region_set, labels=labels)
        put_mix(graph, apply_model(area, model, file.name, force=force))
        put_fine_map(graph, area.region_set)


def apply_built_in(kg: GraphHandle, region_set: str | None, why: str) -> None:
    """Store the built-in model's own map, with a note on why the labels have no part in it."""
    from urbankg.analytics.landuse.fine_map.stored import put_fine_map
    from urbankg.analytics.landuse.mix import predict_mix
    from urbankg.analytics.landuse.results import put_mix
    from urbankg.analytics.landuse.study_area import StudyArea

    with kg.transaction() as graph:
        mix = predict_mix(StudyArea(graph, region_set=region_set).without_labels())
        mix.metrics["note"] = f"The map shows the built-in classes, and not yours. {why}"
        put_mix(graph, mix)
        put_fine_map(graph, region_set)


def _write_model(areas: list[Any], kind: str, features: Any, out: PathLike) -> dict[str, Any]:
    from urbankg.analytics.landuse.transfer import fit_model

    with replacing(out) as scratch:
        model = fit_model(areas, kind, features)
        scratch.write_bytes(model.to_bytes())
    described = {"graphs": len(areas), "classes": model.classes, "needs": list(model.needs)}
    return {"model_file": {"path": str(out), **described}}
