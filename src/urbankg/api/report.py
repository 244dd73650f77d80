"""The folder of maps, scores and the report."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from urbankg.api.analyses.landuse import apply_built_in, apply_model_file, train
from urbankg.api.handle import GraphHandle
from urbankg.errors import TooFewLabelsError
from urbankg.files import PathLike, check_folder, files_in, output_folder
from urbankg.kg.graph import Graph
from urbankg.progress import notice
from urbankg.report import FINE_MAP_FILES, OUTPUT_FILES
from urbankg.report.settings import ReportSettings

if TYPE_CHECKING:
    import geopandas as gpd


@dataclass(frozen=True)
class Report:
    regions: gpd.GeoDataFrame
    metrics: dict[str, Any]
    files: list[Path]


def report(
    kg: GraphHandle,
    *,
    out: PathLike,
    title: str | None = None,
    resolution: float | None = None,
    region_set: str | None = None,
) -> Report:
    """Write everything that `run` writes into the folder `out`, from the graph as it is.

    `title` names the place, and `resolution` is the rasters' cell in metres. The graph keeps both
    for later reports. If it has no predictions, as after corrections, the default model is trained
    first. Unless this object names a graph, it is `out`/graph if that exists.
    """
    from urbankg.analytics.landuse.fine_map.stored import fine_map_layer, put_fine_map
    from urbankg.analytics.landuse.results import prediction_layer

    if not kg._db_was_named and (beside := Path(out).expanduser() / "graph").is_dir():
        kg.db = beside
    check_report_folder(out)
    with kg.reading() as graph:
        stored = ReportSettings.read(graph)
        if fine_map_layer(graph, region_set) and stored.changed(title, resolution) == stored:
            return write_report(graph, out, region_set)
    with kg.transaction() as graph:
        ReportSettings.read(graph).changed(title, resolution).put(graph)
        is_trained = prediction_layer(graph, region_set) is not None
        note = None if is_trained else learn(kg, {"region_set": region_set})
        put_fine_map(graph, region_set)
        return kg._finish_with(lambda: write_report(graph, out, region_set, note))


def learn(kg: GraphHandle, training: dict[str, Any]) -> str | None:
    """Store the predictions, or say why there are none."""
    try:
        if "from_model" in training:
            apply_model_file(kg, training["from_model"], None, None, training.get("force", False))
        else:
            train(kg, **{key: value for key, value in training.items() if key != "force"})
    except TooFewLabelsError as error:
        try:
            apply_built_in(kg, training.get("region_set"), str(error))
        except TooFewLabelsError:
            notice("Too little is mapped for a land-use map; mapping the POIs instead.")
            return f"There is no land-use map. {error}"
    return None


def write_report(
    graph: Graph, out: PathLike, region_set: str | None = None, note: str | None = None
) -> Report:
    """A `note` says why there is no land-use map, and takes the place of the scores."""
    from urbankg.analytics.landuse import results
    from urbankg.report.files.outputs import write_outputs

    with output_folder(out, "report") as scratch:
        metrics = {"note": note} if note else results.metrics(graph, region_set)
        regions = results.region_table(graph, region_set)
        graph.memo.clear()  # the evidence takes much memory, and has served
        write_outputs(graph, regions, metrics, scratch, region_set=region_set)
        return Report(
            regions, metrics, [Path(out).expanduser() / name for name in files_in(scratch)]
        )


def check_report_folder(out: PathLike) -> None:
    """Every file is checked when it is written. The usual ones can be checked before the work."""
    check_folder(out, "report", [*OUTPUT_FILES, *FINE_MAP_FILES])
