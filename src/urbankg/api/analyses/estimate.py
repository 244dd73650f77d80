"""Estimating a number of the user's own for every region."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from urbankg.api.handle import GraphHandle
from urbankg.files import PathLike, check_output
from urbankg.kg.frames import to_geoframe
from urbankg.kg.layers import Kind, Layer
from urbankg.progress import stage

if TYPE_CHECKING:
    import geopandas as gpd

    from urbankg.api.sources import Source


def estimate(
    kg: GraphHandle,
    source: Source,
    *,
    column: str | None = None,
    kind: str | None = None,
    out: PathLike | None = None,
    name: str | None = None,
    region_set: str | None = None,
    id: str | None = None,
    lon: str | None = None,
    lat: str | None = None,
    layer: str | None = None,
    crs: Any = None,
    encoding: str | None = None,
    seed: int = 0,
) -> gpd.GeoDataFrame:
    """Learn a number from a table by region id, points, polygons or a raster, and store it.

    `kind` is "count" or "rate", and is guessed by default. Each region gets an `estimate`, a 90%
    interval from `low` to `high`, what was `observed`, and `reasons`. The result's `attrs` hold
    the scores. The file `out` gets the table, and a map goes beside it.
    """
    from urbankg.analytics.estimate import estimation
    from urbankg.analytics.estimate.features import region_features
    from urbankg.ingest.linking.derived import update_derived_layers
    from urbankg.ingest.observations.reading import read_observations
    from urbankg.kg.mapped_area import mapped_part
    from urbankg.report.files.estimates import map_path, write_estimates
    from urbankg.report.files.tables import check_format
    from urbankg.report.maps.context import Context

    if out is not None:
        check_format(out)
        check_output(map_path(Path(out)))
    files = [str(source)] if isinstance(source, str | os.PathLike) else []
    reading = {"id": id, "lon": lon, "lat": lat, "layer": layer, "crs": crs, "encoding": encoding}
    with kg.transaction() as graph:
        update_derived_layers(graph)
        region_set = graph.region_set(region_set).name
        columns = ["key", "name", "lon", "lat", "area", "geometry"]
        regions = graph.nodes("Region", columns, layers=[region_set])
        mapped = mapped_part(graph, region_set)
        known = read_observations(
            graph, region_set, mapped, source, column=column, kind=kind, **reading
        )
        with stage("Describing the regions"):
            features = region_features(graph, region_set, mapped, files)
        found = estimation.estimate(regions, mapped, features, known, seed=seed)
        name = name or graph.free_name(known.name, Kind.ESTIMATE)
        summary = {"layer": name, **found.summary}
        edges = found.rows.with_columns(source=regions["id"], target=pl.lit(name))
        graph.put(
            Layer(name, Kind.ESTIMATE, (region_set,), {"files": files, "seed": seed}, summary),
            nodes={"Quantity": pl.DataFrame({"id": [name], "name": [known.name]})},
            edges={("Region", "ESTIMATED", "Quantity"): edges.drop_nulls("value")},
        )
        rows = regions.hstack(found.rows).select(
            *("id", "key", "name", pl.col("value").alias("estimate"), "low", "high", "observed"),
            *(pl.Series("fold", found.folds).replace(-1, None), "reasons"),
            *((pl.col("area") / 1e4).alias("hectares"), "geometry"),
        )
        table = to_geoframe(rows)
        table.attrs = summary
        if out is not None:
            write_estimates(table, Context.of(graph), Path(out).expanduser())
    return table
