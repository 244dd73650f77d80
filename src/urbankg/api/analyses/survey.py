"""Listing the places whose labels would help most."""

from typing import TYPE_CHECKING

from urbankg.api.analyses.landuse import has_predictions, train
from urbankg.api.handle import GraphHandle
from urbankg.files import PathLike

if TYPE_CHECKING:
    import geopandas as gpd


def survey(
    kg: GraphHandle, count: int = 50, *, out: PathLike | None = None, region_set: str | None = None
) -> gpd.GeoDataFrame:
    """The `count` places whose labels would improve the map most, with an empty `class`.

    Fill that column in, and give the file `out` to `ingest_corrections`. If the graph has no
    predictions, the default model is trained first.
    """
    import geopandas as gpd

    from urbankg.analytics.landuse.survey import choose_places
    from urbankg.report.files.tables import check_format, write_table

    if out:
        check_format(out)
    if not has_predictions(kg, region_set, None):
        train(kg, region_set=region_set)
    with kg.reading() as graph:
        places = choose_places(graph, count, region_set).to_pandas().set_index("rank")
    points = gpd.points_from_xy(places["lon"], places["lat"], crs=4326)
    table = gpd.GeoDataFrame(places, geometry=points)
    if out:
        write_table(table, out)
    return table
