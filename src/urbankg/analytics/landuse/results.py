"""Predictions as a layer of the graph, and the table of regions that users get."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from urbankg.analytics.landuse.mixed_use import ACTIVITIES, floor_mix, ground_mix
from urbankg.analytics.landuse.spots.pooling import Pooled
from urbankg.analytics.landuse.study_area import ALL_FOLDS, StudyArea
from urbankg.kg.evidence import Evidence
from urbankg.kg.frames import matrix_edges, to_geoframe
from urbankg.kg.graph import Graph
from urbankg.kg.labels import Observed, row_numbers
from urbankg.kg.layers import Kind, Layer
from urbankg.kg.mapped_area import mapped_part
from urbankg.kg.views.districts import region_districts

if TYPE_CHECKING:
    import geopandas as gpd

    from urbankg.analytics.landuse.mix import PredictedMix

UNKNOWN = "unknown"
NO_MODEL_YET = "No land use has been predicted. Run `urbankg train`."


def prediction_layer(graph: Graph, region_set: str | None = None) -> Layer | None:
    regions = graph.region_set(region_set).name
    return next((lay for lay in graph.of_kind(Kind.PREDICTIONS) if lay.inputs[0] == regions), None)


def put_mix(graph: Graph, mix: PredictedMix) -> None:
    """A region set has one layer of predictions, so that PREDICTED shares sum to 1."""
    area, pooled, region_set = mix.area, mix.pooled, mix.area.region_set
    labels = area.known_labels
    earlier = prediction_layer(graph, region_set)
    name = (
        earlier.name if earlier else graph.free_name(f"predictions-{region_set}", Kind.PREDICTIONS)
    )
    ids = area.regions["id"]
    known = dict(zip(labels.classes, labels.class_ids, strict=True)) if labels else {}
    class_ids = [known.get(use, f"{name}/{use}") for use in pooled.classes]
    new = pl.DataFrame({"id": class_ids, "name": pooled.classes})
    new = new.filter(~pl.col("name").is_in(list(known)))
    shares = matrix_edges(ids, class_ids, pooled.shares, "share")
    predictions = pl.DataFrame(
        {
            "id": f"{name}/" + ids,
            "predicted": pl.Series(pooled.classes)[pooled.shares.argmax(axis=1)],
            "error_bound": mix.error_bound,
            "fold": mix.fold,
            **_measures(area, pooled),
        }
    ).with_columns(pl.col("fold").cast(pl.Int64).replace(ALL_FOLDS, None))
    nodes = {"Prediction": predictions, "LandUse": new}
    if mix.model:
        model = {"id": [f"{name}/model"], "name": ["model"], "data": [mix.model.to_bytes()]}
        nodes["Attachment"] = pl.DataFrame(model)
    settings = {**mix.settings, "labels": labels and labels.name, "classes": pooled.classes}
    embeddings = {layer.name for layer in graph.of_kind(Kind.EMBEDDING)}
    inputs = (region_set, *(used for used in settings["features"] if used in embeddings))
    graph.put(
        Layer(name, Kind.PREDICTIONS, inputs, settings, mix.metrics),
        nodes=nodes,
        edges={
            ("Region", "PREDICTED", "LandUse"): shares,
            ("Region", "HAS_PREDICTION", "Prediction"): pl.DataFrame(
                {"source": ids, "target": predictions["id"]}
            ),
        },
    )
    # The fine map and the outputs follow at once, and need not read the evidence again.
    graph.memo[name] = graph.layers[name], area


def _measures(area: StudyArea, pooled: Pooled) -> dict[str, np.ndarray]:
    observed, size = area.observed_in(pooled.classes), area.regions["area"].to_numpy() / 1e4
    hectares = pooled.drawn + observed.shares * (observed.coverage * size)[:, None]
    best = _best(observed, pooled.shares, area.mapped)
    evidence = Evidence(area.graph, hide_labels=False)
    return {
        "mapped": area.mapped,
        "mix": np.where(area.mapped > 0, ground_mix(hectares), np.nan),
        **floor_mix(evidence, area.region_set, area.regions["id"], pooled.classes, best),
    }


def _best(observed: Observed, shares: np.ndarray, mapped: np.ndarray) -> np.ndarray:
    known = np.minimum(observed.coverage / np.maximum(mapped, 1e-9), 1)[:, None]
    return known * observed.shares + (1 - known) * shares


def stored_area(graph: Graph, layer: Layer) -> StudyArea:
    """The regions, labels and folds of stored predictions."""
    if (known := graph.memo.get(layer.name)) and known[0] is graph.layers[layer.name]:
        return known[1]
    labels, seed = layer.settings["labels"], layer.settings.get("seed", 0)
    area = StudyArea(graph, region_set=layer.inputs[0], labels=labels, seed=seed)
    return area if labels else area.without_labels()


def metrics(graph: Graph, region_set: str | None = None) -> dict[str, Any]:
    layer = prediction_layer(graph, region_set)
    return layer.summary if layer else {"note": NO_MODEL_YET}


def predicted_shares(graph: Graph, layer: Layer, regions: pl.Series) -> np.ndarray:
    """Columns are the layer's `classes`."""
    edges = graph.edges(("Region", "PREDICTED", "LandUse"), ["share"], layers=[layer.name])
    uses = graph.nodes("LandUse", ["name"])
    column_of_use = row_numbers(uses["name"], pl.Series(layer.settings["classes"]))
    shares = np.zeros((len(regions), len(layer.settings["classes"])))
    columns = column_of_use[row_numbers(edges["target"], uses["id"])]
    shares[row_numbers(edges["source"], regions), columns] = edges["share"].to_numpy()
    return shares


def region_table(graph: Graph, region_set: str | None = None) -> gpd.GeoDataFrame:
    """Predicted, observed and best shares; or, without predictions, POI density and diversity."""
    name = graph.region_set(region_set).name
    regions = graph.nodes("Region", ["key", "name", "area", "geometry"], layers=[name])
    layer = prediction_layer(graph, name)
    columns = (_land_use(graph, layer) if layer else _poi_measures(graph, name, regions)) | {
        "district": region_districts(graph, name)
    }
    return to_geoframe(
        regions.with_columns(pl.Series(k, v, nan_to_null=True) for k, v in columns.items())
    )


def _land_use(graph: Graph, layer: Layer) -> dict[str, Any]:
    area, classes = stored_area(graph, layer), layer.settings["classes"]
    shares, observed = predicted_shares(graph, layer, area.regions["id"]), area.observed_in(classes)
    stored = graph.nodes("Prediction", layers=[layer.name])
    if stored["mapped"].has_nulls():  # predictions of format 1 have only the regions' shares
        stored = stored.with_columns(**_measures(area, Pooled.of_regions(area, classes, shares)))
    mapped = stored["mapped"].to_numpy()
    best = np.where(mapped[:, None] > 0, _best(observed, shares, mapped), np.nan)
    dominant = np.array([*classes, UNKNOWN])[np.where(mapped > 0, best.argmax(axis=1), -1)]

    def by_class(prefix: str, values: np.ndarray) -> dict[str, np.ndarray]:
        return {f"{prefix}_{name}": column for name, column in zip(classes, values.T, strict=True)}

    return {
        **by_class("share", shares),
        "predicted": stored["predicted"],
        **({"error_bound": stored["error_bound"]} if stored["error_bound"].count() else {}),
        **by_class("observed", observed.shares),
        "coverage": observed.coverage,
        "mapped": mapped,
        **by_class("best", best),
        "dominant": dominant,
        **{name: stored[name].to_numpy() for name in ("mix", *ACTIVITIES, "activity_mix")},
    }


def _poi_measures(graph: Graph, region_set: str, regions: pl.DataFrame) -> dict[str, Any]:
    """POIs per km², and the effective number of their kinds."""
    evidence = Evidence(graph, hide_labels=False)
    pois = evidence.members("POI", region_set).join(evidence.words("POI"), on="id", how="left")
    kinds = pois.group_by("region", "word").len().sort("region", "word")
    measures = kinds.group_by("region").agg(
        count=pl.sum("len"), diversity=pl.col("len").entropy().exp()
    )
    joined = regions.join(
        measures, left_on="id", right_on="region", how="left", maintain_order="left"
    )
    return {
        "mapped": mapped_part(graph, region_set),
        "poi_density": joined["count"].fill_null(0) / joined["area"] * 1e6,
        "poi_diversity": joined["diversity"].fill_null(0),
    }
