"""Channels: the kinds of thing that features count, such as a theme, a tag or a building size."""

import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

import polars as pl

from urbankg.analytics.features.source import Channel

GROUP_OF_LABEL = {
    "POI": "pois",
    "Feature": "pois",
    "Building": "buildings",
    "Road": "roads",
    "Line": "lines",
    "Parcel": "landuse",
}
MAX_TAGS = 40  # of each group that has channels for single tags
_MIN_TAG_COUNT = 5


@cache
def theme_rules() -> pl.DataFrame:
    """`group`, `name` and `rule`, which is a tag or `key=*`."""
    groups = tomllib.loads((files(__package__) / "themes.toml").read_text(encoding="utf-8"))
    rules = [
        (group, name, rule)
        for group, themes in groups.items()
        for name, listed in themes.items()
        for rule in listed.split()
    ]
    return pl.DataFrame(rules, schema=["group", "name", "rule"], orient="row")


def theme_channels() -> list[Channel]:
    themes = theme_rules().select("group", "name").unique(maintain_order=True)
    return [Channel(*row) for row in themes.rows()]


def frequent_tags(tags: Iterable[pl.DataFrame], group: str) -> list[Channel]:
    """A channel for each of the commonest main tags, which also serves untranslated categories."""
    main_tags = (rows.filter(pl.col("rank") == 0).group_by("tag").len() for rows in tags)
    none = pl.DataFrame(schema={"tag": pl.String, "len": pl.UInt32})
    counts = pl.concat([none, *main_tags]).group_by("tag").sum()
    common = counts.filter(pl.col("len") >= _MIN_TAG_COUNT).sort(-pl.col("len").cast(int), "tag")
    return [Channel(group, tag) for tag in common["tag"].head(MAX_TAGS)]


def channels_of_tags(tags: pl.Series, label: str, channels: list[Channel]) -> pl.DataFrame:
    """`tag` and the number of each `channel` that it feeds on an object with this label."""
    numbered = pl.DataFrame(channels, schema={"group": str, "name": str}, orient="row")
    numbered = numbered.with_row_index("channel")
    group = "landuse" if label == "Parcel" else "tags"
    own = numbered.filter(pl.col("group") == group).select("channel", rule="name")
    themes = theme_rules().join(numbered, on=["group", "name"]).select("channel", "rule")
    distinct = tags.unique().alias("tag").to_frame()
    spellings = [pl.col("tag"), pl.col("tag").str.replace("=.*", "=*")]
    rules = pl.concat(distinct.with_columns(rule=spelling) for spelling in spellings)
    fed = own if label == "Parcel" else pl.concat([own, themes])
    return rules.join(fed, on="rule").select("tag", "channel").unique()
