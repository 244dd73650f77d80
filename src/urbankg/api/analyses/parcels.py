"""The land-use class of whole polygons."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from urbankg.api.handle import GraphHandle
from urbankg.errors import InputError, TooFewLabelsError
from urbankg.files import PathLike, check_output
from urbankg.kg.evidence import Evidence
from urbankg.kg.frames import to_geoframe
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind, Layer
from urbankg.options import one_of, refuse
from urbankg.progress import notice

if TYPE_CHECKING:
    import geopandas as gpd
    import pandas as pd
    import polars as pl

    from urbankg.analytics.parcels.classifier import ParcelClassifier
    from urbankg.analytics.parcels.paper import Configuration

MODELS = ("auto", "word2vec-forest")
SPLITS = ("spatial", "random")
_WORKLIST_COLUMNS = [
    *("task", "observed", "predicted", "probability", "tags", "suggested_tag", "reason", "link"),
    *("name", "lon", "lat", "area", "geometry"),
]


def classify(
    kg: GraphHandle,
    polygons: Any = None,
    *,
    model: str = "auto",
    groups: bool = False,
    labels: str | None = None,
    objects: str | None = None,
    aggregate: bool = False,
    filtered: bool = False,
    split: str | None = None,
    id: str | None = None,
    layer: str | None = None,
    crs: Any = None,
    encoding: str | None = None,
    name: str | None = None,
    out: PathLike | None = None,
    review: PathLike | None = None,
    seed: int = 0,
) -> gpd.GeoDataFrame:
    """The `predicted` class of each of `polygons` (a file or a frame), and its `probability`.

    Without polygons, the label set's own parcels are classified out-of-fold and stored, and
    `attrs` has the scores. `objects`, `aggregate` and `filtered` configure the published
    method, `model="word2vec-forest"`. `out` gets the result, and `review` its `review_list`.
    """
    from urbankg.analytics.parcels.results import put_classes
    from urbankg.report.files.tables import check_format, write_table

    configuration = _configuration(model, objects, aggregate, filtered)
    for target in filter(None, [out, review]):
        check_format(target)
    if out and review and Path(out).resolve() == Path(review).resolve():
        raise InputError(f"--out and --review both name {out}. Give each its own file.")
    if polygons is None:
        refuse("applies only to a file of polygons", id=id, layer=layer, crs=crs, encoding=encoding)
        split = one_of("split", split or "spatial", SPLITS)
        with kg.transaction() as graph:
            classifier = _classifier(graph, labels, groups, seed)
            rows, scores = _out_of_fold(classifier, configuration, split)
            settings = {"model": str(configuration or "auto"), "groups": groups, "seed": seed}
            name = name or graph.free_name("classes", Kind.CLASSES)
            stored = Layer(name, Kind.CLASSES, classifier.known.layers, settings, scores)
            put_classes(graph, stored, rows)
            del classifier  # the commit needs its memory
        result = to_geoframe(rows)
        result.attrs = scores
    else:
        from urbankg.ingest.tables.shapes import read_shapes

        refuse("applies only to the graph's own parcels", split=split, name=name, review=review)
        asked = read_shapes(polygons, id=id, layer=layer, crs=crs, encoding=encoding)
        with kg.reading() as graph:
            result = _classify_others(
                _classifier(graph, labels, groups, seed), configuration, asked
            )
    if out is not None:
        write_table(result, out)
    if review is not None:
        write_table(review_list(result), review)
    return result


def review_list(parcels: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Those of `classify()`'s parcels that the evidence contradicts, the clearest first."""
    if "contradiction" not in parcels:
        raise InputError("Only mapped parcels can be reviewed. Pass the result of classify().")
    doubted = parcels[parcels["reason"].notna()].drop(columns="fold")
    return doubted.sort_values("contradiction", ascending=False, kind="stable")


def worklist(
    kg: GraphHandle,
    *,
    out: PathLike | None = None,
    region_set: str | None = None,
    seed: int = 0,
) -> gpd.GeoDataFrame:
    """What mappers could fix in OpenStreetMap, with a `reason` and an editor `link` for each.

    The `task` is "check" for a parcel whose class the evidence contradicts, and "add" for a
    confidently predicted polygon of the fine map where OSM has none. Nothing is uploaded.
    """
    import polars as pl

    from urbankg.analytics.landuse.fine_map.stored import FineMap
    from urbankg.analytics.parcels.worklist import missing_land_use
    from urbankg.report.files.tables import check_format, write_table

    if out is not None:
        check_format(out)
    with kg.reading() as graph:
        if (osm := graph.latest(Kind.OSM)) is None:
            raise InputError(
                "The graph has no OpenStreetMap data. Add it with `urbankg ingest osm`."
            )
        parts = []
        try:
            rows, _ = _out_of_fold(_classifier(graph, osm.name, False, seed), None, "spatial")
            rows = rows.drop_nulls("reason").sort(-pl.col("contradiction"), "id")
            parts.append(rows.with_columns(task=pl.lit("check")))
        except TooFewLabelsError as error:
            notice(f"No parcel is checked. {error}")
        if fine := FineMap.read(graph, region_set):
            rows = missing_land_use(pl.concat(fine.partitions()), graph, _class_rules(graph))
            parts.append(rows.with_columns(task=pl.lit("add")))
        elif parts:
            notice(
                "There is no fine map, so no polygon is proposed. Make one with `urbankg train`."
            )
        else:
            raise InputError("The graph has no land-use map yet. Make one with `urbankg train`.")
    rows = pl.concat(parts, how="diagonal")
    result = to_geoframe(rows).reindex(columns=_WORKLIST_COLUMNS)
    if out is not None:
        write_table(result, out)
    return result


def compare_classifiers(
    kg: GraphHandle,
    *,
    groups: bool = False,
    labels: str | None = None,
    split: str | None = None,
    out: PathLike | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Out-of-fold F-scores of the published method's eight configurations and the default."""
    from urbankg.report.files.tables import write_table

    split = one_of("split", split or "spatial", SPLITS)
    if out is not None:
        check_output(out)
    if out is not None and Path(out).suffix.lower() not in (".csv", ".json", ".parquet"):
        raise InputError(f"{out}: the comparison is a table. Use .csv, .json or .parquet.")
    with kg.reading() as graph:
        classifier = _classifier(graph, labels, groups, seed)
        table = classifier.compare(split).to_pandas().set_index("configuration")
    if out is not None:
        write_table(table, out)
    return table


def _out_of_fold(
    classifier: ParcelClassifier, configuration: Configuration | None, split: str
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """A row for each known parcel, and the scores."""
    from urbankg.analytics.parcels.results import parcel_rows
    from urbankg.analytics.parcels.worklist import with_review

    known, evidence = classifier.known, classifier.evidence
    found = classifier.cross_validate(configuration, split)
    rows = with_review(parcel_rows(known, found), known, evidence, _class_rules(evidence.graph))
    return rows, found.scores


def _class_rules(graph: Graph) -> pl.DataFrame:
    from urbankg.ingest.landuse.parcels import class_rules, rules_of

    return rules_of(osm) if (osm := graph.latest(Kind.OSM)) else class_rules()


def _classify_others(
    classifier: ParcelClassifier, configuration: Configuration | None, asked: gpd.GeoDataFrame
) -> gpd.GeoDataFrame:
    import geopandas as gpd

    from urbankg.analytics.parcels.results import predicted_columns

    shapes = asked.geometry.to_numpy()
    found = classifier.classify(shapes, configuration)
    table = predicted_columns(found, classifier.known.names).to_pandas().set_index(asked.index)
    return gpd.GeoDataFrame(table, geometry=shapes, crs=4326)


def _classifier(graph: Graph, labels: str | None, groups: bool, seed: int) -> ParcelClassifier:
    from urbankg.analytics.parcels.classifier import ParcelClassifier
    from urbankg.analytics.parcels.examples import read_examples
    from urbankg.ingest.regions.blocks import nested_blocks

    known = read_examples(graph, labels, groups=groups)
    evidence = Evidence(graph, labels=labels)
    return ParcelClassifier(evidence, known, lambda: nested_blocks(graph), seed=seed)


def _configuration(
    model: str, objects: str | None, aggregate: bool, filtered: bool
) -> Configuration | None:
    from urbankg.analytics.parcels.paper import OBJECTS, Configuration

    if one_of("model", model, MODELS) == "auto":
        why = "applies only to --model word2vec-forest"
        refuse(why, objects=objects, aggregate=aggregate, filtered=filtered)
        return None
    return Configuration(one_of("objects", objects or "all", OBJECTS), aggregate, filtered)
