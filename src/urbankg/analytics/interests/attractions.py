"""What a user may be looking at: POIs, and natural features, which OSM draws as lines and areas."""

import numpy as np
import polars as pl
import shapely

from urbankg.analytics.features.sampling import points_along, points_in
from urbankg.errors import InputError
from urbankg.geometry import Plane, shapes_of
from urbankg.kg.evidence import CATEGORY_LEVELS, Evidence

NATURE = {
    "waterway": "river stream canal riverbank waterfall",
    "natural": "water wood wetland beach coastline bay strait cape peak volcano glacier",
    "landuse": "forest reservoir",
    "place": "island islet",
}
LINE_STEP, AREA_STEP = 40, 100  # metres between the points of a feature
MAX_POINTS = 4_000_000  # beyond this the points spread further apart
# Beside POIs, a feature counts once, or once for each stretch of this many metres or square metres.
LINE_UNIT, AREA_UNIT = 200, 200**2

_TAGS = [f"{key}={value}" for key, values in NATURE.items() for value in values.split()]


def read_attractions(evidence: Evidence) -> pl.DataFrame:
    """Points with `lon`, `lat`, a `mass`, and `word_1` to `word_3` for the category levels.

    A natural feature has many points, which share a `feature` number; for a POI that is null.
    """
    pois = evidence.places("POI")
    for level in CATEGORY_LEVELS:
        words = evidence.words(level=level).rename({"word": f"word_{level}"})
        pois = pois.join(words, on="id", maintain_order="left")
    features = pl.concat(_features(evidence, label) for label in ("Line", "Parcel", "Feature"))
    features = features.unique(["id", "word_2"], keep="first", maintain_order=True)
    attractions = pl.concat([pois.with_columns(mass=1.0), _points(features)], how="diagonal")
    if attractions.is_empty():
        raise InputError(
            "The graph has no POIs with a category and no natural features for users to be "
            "interested in. Load some with `urbankg ingest osm` or `urbankg ingest pois`."
        )
    return attractions.drop("id")


def as_words(attractions: pl.DataFrame, level: int) -> pl.DataFrame:
    """Rows for a corpus. A feature is as many words as its mass, each at one of its points."""
    total = pl.col("mass").cum_sum() + 1e-6
    places = attractions.filter(total.floor() > (total - pl.col("mass")).floor())
    return places.select("lon", "lat", word=f"word_{level}")


def _features(evidence: Evidence, label: str) -> pl.DataFrame:
    tags = evidence.tags(label).filter(pl.col("tag").is_in(_TAGS))
    finer = evidence.words(label, level=3).rename({"word": "finer"})
    words = tags.join(finer, on="id", maintain_order="left").select(
        "id",
        word_1=pl.col("tag").str.extract("^([^=]+)"),
        word_2="tag",
        word_3=pl.when(pl.col("rank") == 0).then("finer").otherwise("tag"),
    )
    size = "length" if label == "Line" else "area"
    places = evidence.places(label, ["lon", "lat", "geometry", size])
    extent = pl.col(size).fill_null(0) / (LINE_UNIT if label == "Line" else AREA_UNIT)
    places = places.with_columns(mass=extent.clip(1)).drop(size)
    return places.join(words, on="id", maintain_order="left")


def _points(features: pl.DataFrame) -> pl.DataFrame:
    """Evenly spread points, so that one search serves points, lines and areas."""
    features = features.with_columns(feature=np.arange(features.height))
    if features.is_empty():
        return features.drop("geometry")
    plane = Plane.of(features)
    shapes = plane.to_metres(shapes_of(features))
    lines, areas = (np.flatnonzero(shapely.get_dimensions(shapes) == n) for n in (1, 2))
    step = max(LINE_STEP, shapely.length(shapes[lines]).sum() / MAX_POINTS)
    along, line, _ = points_along(shapes[lines], step)
    step = max(AREA_STEP, (shapely.area(shapes[areas]).sum() / MAX_POINTS) ** 0.5)
    inside, area = points_in(shapes[areas], step, most=MAX_POINTS)
    lon, lat = plane.lonlat(*np.vstack([along, inside]).T)
    features = features.drop("geometry")
    spread = features[np.concatenate([lines[line], areas[area]])].with_columns(lon=lon, lat=lat)
    single = features.join(spread, on="feature", how="anti", maintain_order="left")
    return pl.concat([spread, single]).with_columns(pl.col("mass") / pl.len().over("feature"))
