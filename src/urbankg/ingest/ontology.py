"""The hierarchy of OSM tags."""

from collections.abc import Iterable

import polars as pl


def describe_tags(used: Iterable[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Tag nodes and IS_A edges for some `key=value` ids and all their ancestors."""
    tags = pl.DataFrame({"id": sorted(set(used))}, schema={"id": pl.String})
    parts = pl.col("id").str.splitn("=", 2).struct.rename_fields(["key", "value"])
    values = tags.with_columns(parts.struct.unnest()).drop_nulls("value")
    keys = pl.concat([tags.join(values, on="id", how="anti"), values.select(id="key")]).unique()
    nodes = pl.concat(
        [
            keys.with_columns(key="id", name="id", level=1),
            values.with_columns(name=pl.col("value").str.replace_all("_", " "), level=2),
        ],
        how="diagonal",
    )
    return nodes.sort("id"), values.select(source="id", target="key")


def current_tags(tags: pl.DataFrame) -> pl.DataFrame:
    """Rows of `object`, `key` and `value` as they are to be stored."""
    return tags
