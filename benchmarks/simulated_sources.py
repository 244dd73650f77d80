"""Simulated tile images, footprints and timetables, on which features.py times their readers."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from PIL import Image

from urbankg.ingest.transit.feed import WEEKDAYS

# Land, water, housing and forest in OpenStreetMap's standard style.
COLOURS = np.array([[242, 239, 233], [170, 211, 223], [224, 223, 223], [173, 209, 158]], np.uint8)
STOPS_A_ROUTE, TRIPS_A_ROUTE = 20, 60


def write_tiles(tiles: pd.DataFrame, folder: Path) -> None:
    random = np.random.default_rng(0)
    for z, x, y in tiles[["z", "x", "y"]].to_numpy():
        (path := folder / f"{z}/{x}/{y}.png").parent.mkdir(parents=True, exist_ok=True)
        pixels = random.choice(COLOURS, (16, 16)).repeat(16, axis=0).repeat(16, axis=1)
        Image.fromarray(pixels).save(path)


def write_footprints(buildings: pd.DataFrame, path: Path) -> None:
    """The same buildings, a metre further east."""
    shapes = gpd.GeoSeries.from_wkb(buildings["geometry"], crs=4326).translate(1e-5)
    gpd.GeoDataFrame(geometry=shapes).to_parquet(path)


def write_feed(places: pd.DataFrame, folder: Path) -> None:
    """A stop at each place, and a bus every quarter of an hour."""
    stops = pd.DataFrame({"stop_lat": places["lat"].array, "stop_lon": places["lon"].array})
    stops = stops.assign(stop_id=stops.index, stop_name="Stop")
    runs = pd.DataFrame({"run": range(TRIPS_A_ROUTE)})
    calls = stops[["stop_id"]].merge(runs, how="cross")
    calls["route_id"], calls["stop_sequence"] = divmod(calls["stop_id"], STOPS_A_ROUTE)
    calls["trip_id"] = calls["route_id"] * TRIPS_A_ROUTE + calls["run"]
    minutes = 360 + 15 * calls["run"] + calls["stop_sequence"]
    times = [f"{minute // 60:02}:{minute % 60:02}:00" for minute in minutes]
    days = {"service_id": "daily", "start_date": 20260101, "end_date": 20261231}
    tables = {
        "stops": stops,
        "routes": calls[["route_id"]].drop_duplicates().assign(route_short_name="B", route_type=3),
        "trips": calls[["route_id", "trip_id"]].drop_duplicates().assign(service_id="daily"),
        "stop_times": calls.assign(arrival_time=times, departure_time=times),
        "calendar": pd.DataFrame([days | dict.fromkeys(WEEKDAYS, 1)]),
    }
    folder.mkdir()
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.txt", index=False)
