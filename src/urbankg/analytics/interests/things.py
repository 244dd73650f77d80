"""What a user may be looking at: POIs, and natural features, which OSM draws as lines and areas."""

import numpy as np
import polars as pl
import shapely

from urbankg.analytics.interests.sampling import along, within
from urbankg.errors import InputError
from urbankg.geometry import shapes_of
from urbankg.kg.evidence import CATEGORY_LEVELS, Evidence

NATURE = {
    "waterway": "river stream canal riverbank waterfall",
    "natural": "water wood wetland beach coastline bay strait cape peak volcano glacier",
    "landuse": "forest reservoir",
    "place": "island islet",
}
LINE_STEP, AREA_STEP = 40, 100  # metres between the points of a feature
# Beside POIs, a feature counts once, or once for each stretch of this many metres or square metres.
LINE_UNIT, AREA_UNIT = 200, 200**2

_TAGS = [f"{key}={value}" for key, values in NATURE.items() for value in values.split()]


def things_of(evidence: Evidence) -> pl.DataFrame:
    """Points with `lon`, `lat`, a `mass`, and `word_1` to `word_3` for the category levels.

    A natural feature has many points, which share a `feature` number; for a POI that is null.
    """
    pois = evidence.places("POI")
    for level in CATEGORY_LEVELS:
        words = evidence.words(level=level).rename({"word": f"word_{level}"})
        pois = pois.join(words, on="id", maintain_order="left")
    features = pl.concat(_features(evidence, label) for label in ("Line", "Parcel", "Feature"))
    features = features.unique(["id", "word_2"], keep="first", maintain_order=True)
    things = pl.concat([pois.with_columns(mass=1.0), _points(features)], how="diagonal")
    if things.is_empty():
        raise InputError(
            "The graph has no POIs with a category and no natural features for users to be "
            "interested in. Load some with `urbankg ingest osm` or `urbankg ingest pois`."
        )
    return things.drop("id")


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
    shapes = shapes_of(features)
    features = features.drop("geometry").with_columns(feature=np.arange(len(shapes)))
    parts = []
    for dimensions, spread, step in ((1, along, LINE_STEP), (2, within, AREA_STEP)):
        chosen = np.flatnonzero(shapely.get_dimensions(shapes) == dimensions)
        points = spread(shapes[chosen], step)
        parts.append(features[chosen[points["row"]]].with_columns(points["lon", "lat"]))
    spread_out = pl.concat(parts)
    small = features.join(spread_out, on="feature", how="anti", maintain_order="left")
    return pl.concat([spread_out, small]).with_columns(pl.col("mass") / pl.len().over("feature"))
