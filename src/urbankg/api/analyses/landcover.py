"""Land cover from POI clusters, and checking it by eye."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from urbankg.api.handle import GraphHandle
from urbankg.errors import InputError, TooFewLabelsError
from urbankg.files import PathLike
from urbankg.kg.evidence import Evidence
from urbankg.kg.frames import to_geoframe
from urbankg.kg.graph import Graph
from urbankg.kg.labels import LabelSet
from urbankg.kg.layers import Kind, Layer
from urbankg.options import one_of, refuse, with_values

if TYPE_CHECKING:
    import geopandas as gpd
    import pandas as pd

MODELS = ("auto", "svm")
_REGION_COLUMNS = ("key", "lon", "lat", "area", "geometry")


def landcover(
    kg: GraphHandle,
    *,
    model: str = "auto",
    labels: str | None = None,
    own_classes: bool = False,
    points: Any = None,
    class_column: str | None = None,
    crs: Any = None,
    region_set: str | None = None,
    eps: float | str | None = None,
    min_points: int | None = None,
    alpha: float | str | None = None,
    n_topics: int | None = None,
    name: str | None = None,
    out: PathLike | None = None,
    seed: int = 0,
) -> gpd.GeoDataFrame:
    """Outline the POI clusters, classify them, store the map and return it.

    It learns artificial and other surfaces from a label set, or that set's `own_classes`, or
    the classes of `points` (a file or a frame). `model` "svm" is the published method. `out`
    gets the polygons, with a map and the accuracy beside it, which is also in `attrs`.
    """
    from urbankg.analytics.landcover import models
    from urbankg.analytics.landcover.mapping import map_cover
    from urbankg.analytics.landcover.reference import from_parcels, from_points
    from urbankg.analytics.landcover.stored import put_cover, region_covers
    from urbankg.ingest.landuse.labelled_points import read_labelled_points
    from urbankg.ingest.linking.derived import update_derived_layers
    from urbankg.report.files.tables import check_format

    model = one_of("model", model, MODELS)
    clustering = with_values(eps=eps, min_points=min_points, alpha=alpha)
    if region_set is not None:
        refuse("does not apply to --set, which makes no clusters", **clustering)
    if model != "svm":
        refuse("does not apply to this model, only to --model svm", topics=n_topics)
    if points is None:
        refuse("does not apply to a label set", class_column=class_column, crs=crs)
    else:
        refuse("does not apply to --points", labels=labels)
        points = read_labelled_points(points, class_column=class_column, crs=crs)
    if out is not None:
        check_format(out)

    with kg.transaction() as graph:
        parcels = _label_set(graph, labels) if points is None else None
        name = name or graph.free_name("landcover", Kind.LANDCOVER)
        region_set = region_set or _put_clusters(graph, f"{name}-clusters", clustering)
        update_derived_layers(graph)
        inputs = (graph.region_set(region_set).name,)
        regions = graph.nodes("Region", _REGION_COLUMNS, layers=inputs)
        known = (
            from_parcels(graph, parcels, region_set, own_classes=own_classes)
            if parcels
            else from_points(points, regions)
        )
        evidence = Evidence(graph, labels=labels, hide_labels=points is None)
        samples = (
            partial(models.topic_samples, evidence, region_set, known, n_topics, seed=seed)
            if model == "svm"
            else partial(models.point_samples, evidence, regions, known, seed=seed)
        )
        cover = map_cover(regions, known, samples, seed=seed)
        label_set = parcels.name if parcels else None
        settings = {"model": model, "labels": label_set, "topics": n_topics, "seed": seed}
        layer = Layer(name, Kind.LANDCOVER, inputs, settings, {"model": model})
        put_cover(graph, layer, regions["id"], cover)
        rows = region_covers(graph, name).with_columns(observed=cover.observed)
        result = to_geoframe(rows.hstack(regions["key", "area", "geometry"]))
        summary = graph.layer(name).summary
        if out is not None:
            from urbankg.report.files.landcover import write_cover
            from urbankg.report.maps.context import Context

            write_cover(result, summary, Context.of(graph), Path(out).expanduser())
        result.attrs = summary
        return result


def landcover_sample(
    kg: GraphHandle, count: int, *, name: str | None = None, seed: int = 0
) -> pd.DataFrame:
    """Random points on the latest or the named map, with an empty `class` to fill in."""
    from urbankg.analytics.landcover.sample import sample_sheet

    with kg.reading() as graph:
        regions, _ = _stored_map(graph, name)
    return sample_sheet(regions, count, seed=seed).to_pandas().set_index("id")


def score_landcover(
    kg: GraphHandle,
    answers: Any,
    *,
    name: str | None = None,
    class_column: str | None = None,
    crs: Any = None,
) -> dict[str, Any]:
    """The accuracy of the latest or the named map at points whose class someone checked."""
    from urbankg.analytics.landcover.sample import score_answers
    from urbankg.ingest.landuse.labelled_points import read_answers

    with kg.reading() as graph:
        regions, classes = _stored_map(graph, name)
    points = read_answers(answers, classes, class_column=class_column, crs=crs)
    return score_answers(points, regions)


def _put_clusters(graph: Graph, name: str, options: dict[str, Any]) -> str:
    """A set that is there already stays, and so do the topics and embeddings made from it."""
    from urbankg.ingest.regions.sets import add_regions

    # At the default radius a dense city is one cluster, which could have only one class.
    options = options if "eps" in options else options | {"divide": True}
    name = graph.free_name(name, Kind.REGIONS)
    made = graph.layers.get(name)
    if made is None or made.settings != {"spec": "clusters", "options": options}:
        add_regions(graph, "clusters", name=name, activate=False, options=options)
    return name


def _label_set(graph: Graph, name: str | None) -> LabelSet:
    try:
        return LabelSet.read(graph, name)
    except TooFewLabelsError:
        raise TooFewLabelsError(
            "The graph has no known land use to learn land cover from. Give labelled points with "
            "--points, or add parcels with `urbankg ingest landuse` or `ingest osm`."
        ) from None


def _stored_map(graph: Graph, name: str | None) -> tuple[pl.DataFrame, list[str]]:
    """The regions with their `predicted` class, and all of the map's classes."""
    from urbankg.analytics.landcover.stored import region_covers

    layer = graph.layer(name, Kind.LANDCOVER) if name else graph.latest(Kind.LANDCOVER)
    if layer is None:
        raise InputError(
            "The graph has no land-cover map. Make one with `urbankg landcover --out`."
        )
    regions = graph.nodes("Region", _REGION_COLUMNS, layers=layer.inputs[:1])
    classes = graph.nodes("Cover", ["name"], layers=[layer.name])["name"].to_list()
    return regions.with_columns(region_covers(graph, layer.name)["predicted"]), classes
