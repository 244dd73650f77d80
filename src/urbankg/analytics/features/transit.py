"""Transit stops as weighted points."""

from collections.abc import Collection

import numpy as np
import polars as pl
from scipy import sparse

from urbankg.analytics.features.source import Channel, Group, Source, WeightedPoints
from urbankg.geometry import Plane
from urbankg.kg.evidence import Evidence

FREQUENT = 4  # departures an hour by day
_ON_RAILS = ("tram", "metro", "rail", "monorail")
_AMOUNTS = {
    Channel("transit", "served stops"): pl.col("departures") > 0,
    Channel("transit", "frequent stops"): pl.col("per_hour") >= FREQUENT,
    Channel("transit", "departures"): pl.col("departures") / 100,
    Channel("transit", "rail, metro and tram stops"): pl.col("on_rails"),
}


def read(
    evidence: Evidence, plane: Plane, groups: Collection[str], channels: list[Channel] | None
) -> tuple[list[WeightedPoints], list[Channel]]:
    stops = evidence.places("Stop", ("lon", "lat", "departures", "per_hour"))
    railways = evidence.graph.nodes("Route", ["mode"]).filter(pl.col("mode").is_in(_ON_RAILS))
    calls = evidence.graph.edges(("Route", "STOPS_AT", "Stop"))
    stations = calls.join(railways, left_on="source", right_on="id")["target"]
    stops = stops.with_columns(on_rails=pl.col("id").is_in(stations.implode()))
    amounts = {channel: stops.select(amount).to_series() for channel, amount in _AMOUNTS.items()}
    chosen = channels or [*amounts]
    matrix = np.zeros((stops.height, len(chosen)), np.float32)
    for column, channel in enumerate(chosen):
        matrix[:, column] = amounts[channel]
    return [WeightedPoints(plane.xy(stops), sparse.csr_array(matrix))], chosen


SOURCE = Source((Group("transit", "timetables (`urbankg ingest transit`)"),), read)
