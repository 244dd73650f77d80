"""A provider's categories in the graph, and the table in which users correct their tags."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from urbankg.errors import InputError, unknown
from urbankg.ingest.pois.providers import LEVEL, split_categories
from urbankg.ingest.pois.translation import Meaning, translate
from urbankg.ingest.tables.reader import read_table
from urbankg.ingest.tables.table import all_distinct, usual_spelling
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind, Layer
from urbankg.kg.schema import NODES
from urbankg.kg.staging import Rows, Staging
from urbankg.progress import notice

HAS_CATEGORY = ("POI", "HAS_CATEGORY", "Category")
IS_A = ("Category", "IS_A", "Category")
MEANS = ("Category", "MEANS", "Tag")
MAX_LEVELS = 12
MAX_CATEGORIES = 100_000

_TAG = re.compile(r"[\w:-]+=[^=]+")


@dataclass(frozen=True)
class Corrections:
    """The user's `tags` for each `category`, of one `source` or, where that is null, of all."""

    origin: str
    rows: pl.DataFrame

    def matching(self, source: str, paths: list[str]) -> dict[str, list[str]]:
        """By the paths of a source. Spreadsheets drop leading zeros, and people change case."""
        ours = self.rows.filter(pl.col("source").fill_null(source).str.strip_prefix("'") == source)
        exact = set(paths)
        loose = {_loosely(path): path for path in paths}
        found = {}
        for name, tags in ours.select("category", "tags").iter_rows():
            if path := (name if name in exact else loose.get(_loosely(name))):
                found[path] = tags
        if unmatched := ours.height - len(found):
            notice(f"{self.origin}: {unmatched} rows name no category of {source!r}.")
        return found


def read_corrections(source: Any) -> Corrections:
    table = read_table(source)
    category, tags = table.find("category"), table.find("tags", "tag")
    if not category or not tags:
        raise InputError(
            f"{table.origin} needs the columns category and tags, as `urbankg categories export` "
            f"writes them. Its columns are: {table.listing()}."
        )
    lists = []
    for number, cell in zip(table.row_numbers, table.text(tags), strict=True):
        parts = re.split(r"[;,|]", re.sub(r"\s*=\s*", "=", (cell or "").lower()))
        lists.append(list(dict.fromkeys(filter(None, map(str.strip, parts)))))
        if wrong := [tag for tag in lists[-1] if not _TAG.fullmatch(tag)]:
            raise InputError(
                f"{table.origin}: {wrong[0][:60]!r} in row {number} is no tag. Write tags as in "
                "amenity=restaurant; cuisine=thai, or leave the cell empty."
            )
    rows = pl.select(
        source=table.text(table.find("source")),
        category=table.text(category),
        tags=pl.Series(lists, dtype=pl.List(pl.String)),
    )
    return Corrections(table.origin, rows.drop_nulls("category"))


def category_edges(cells: Sequence[Rows], staging: Staging) -> Rows:
    """`source` (a POI), its point, `path` and `rank`, from batches of cells that share no id."""
    uses = Rows.concat(cells).scan().drop_nulls("cell").group_by("cell").len()
    counts = uses.collect(engine="streaming")
    paths = split_categories(counts["cell"]).join(counts, on="cell", maintain_order="left")
    depth = paths["path"].str.count_matches(LEVEL, literal=True)
    if paths["path"].n_unique() > MAX_CATEGORIES or (depth >= MAX_LEVELS).any():
        raise InputError(
            f"The POIs have over {MAX_CATEGORIES:,} categories, or one of over {MAX_LEVELS} "
            "levels. Name the right column with --category."
        )
    paths = paths.select("cell", "rank", path=usual_spelling(paths["path"], paths["len"]))
    if paths.is_empty():
        return Rows.of(paths.select(source="cell", path="path", rank="rank"))
    return Rows.concat(staging.keep(_edges(batch.collect(), paths)) for batch in cells)


def _edges(cells: pl.DataFrame, paths: pl.DataFrame) -> pl.DataFrame:
    edges = cells.join(paths, on="cell", maintain_order="left_right")
    edges = edges.select("path", "rank", "lon", "lat", source="id")
    if all_distinct(edges["source"]):
        return edges
    edges = edges.unique(["source", "path"], keep="first", maintain_order=True)
    return edges.with_columns(rank=pl.int_range(pl.len()).over("source"))


def put_categorised(
    graph: Graph,
    layer: Layer,
    pois: Rows,
    edges: Rows,
    corrections: Corrections | None,
) -> dict[str, Any]:
    """Put POIs with their `category_edges`, the levels above those, and the tags of all."""
    used = edges.scan().select("path").unique().collect(engine="streaming")["path"].to_list()
    paths = sorted({path for leaf in used for path in _lineage(leaf)})
    given = corrections.matching(layer.name, paths) if corrections else {}
    meanings, changed = _meanings(paths, layer.settings["corrections"] | given)
    prefix = f"{layer.name}/"
    key = pl.col("key")
    nodes = pl.DataFrame({"key": paths}, {"key": pl.String}).with_columns(
        id=prefix + key,
        name=key.str.split(LEVEL).list.last(),
        level=key.str.split(LEVEL).list.len(),
    )
    parent = prefix + key.str.split(LEVEL).list.head(pl.col("level") - 1).list.join(LEVEL)
    # Looked up and not joined from strings, so that all edges share each category's text.
    category_id = pl.col("path").replace_strict(nodes["key"], nodes["id"], return_dtype=pl.String)
    means = [
        (prefix + path, tag, rank, meaning.score)
        for path, meaning in meanings.items()
        for rank, tag in enumerate(meaning.tags)
    ]
    unmatched = [path for path in used if not meanings[path].tags]
    # Hashes are far smaller than ids.
    untagged = edges.scan().filter(pl.col("path").is_in(unmatched)).select(pl.col("source").hash())
    summary = layer.summary | {
        "counts": {"POI": pois.height, "Category": len(paths)},
        "categories": {
            "translated": len(used) - len(unmatched),
            "without a tag": len(unmatched),
            "POIs in those": untagged.collect(engine="streaming").n_unique(),
            "corrected": len(changed),
        },
    }
    settings = layer.settings | {"corrections": changed}
    graph.put(
        replace(layer, settings=settings, summary=summary),
        nodes={"POI": pois, "Category": nodes},
        edges={
            HAS_CATEGORY: edges.map(
                lambda part: part.with_columns(target=category_id).drop("path")
            ),
            IS_A: nodes.filter(pl.col("level") > 1).select(source="id", target=parent),
            MEANS: pl.DataFrame(means, ["source", "target", "rank", "score"], orient="row"),
        },
    )
    return summary


def category_table(graph: Graph, source: str | None) -> pl.DataFrame:
    """`source`, `category`, `pois`, `tags` and `score`, the most used categories first."""
    layers = [graph.layer(source, Kind.POIS, what="POI source")] if source else None
    names = [layer.name for layer in layers or graph.of_kind(Kind.POIS)]
    nodes = graph.nodes("Category", ["layer", "key"], layers=names)
    if nodes.is_empty():
        raise InputError("The graph has no categories. Load POIs with `urbankg ingest pois`.")
    uses = graph.edges(HAS_CATEGORY, layers=names).group_by(id="target").len("pois")
    means = graph.edges(MEANS, ["rank", "score"], layers=names).sort("rank")
    tags = means.group_by(id="source").agg(pl.max("score"), tags=pl.col("target").str.join("; "))
    rows = nodes.join(uses, on="id", how="left").join(tags, on="id", how="left")
    pois = pl.col("pois").fill_null(0).cast(pl.Int64)
    rows = rows.select(source="layer", category="key", pois=pois, tags="tags", score="score")
    return rows.sort("source", -pl.col("pois"), "category")


def correct_categories(graph: Graph, table: Any) -> dict[str, Any]:
    """Give categories the tags of the user's table; return the new counts of each source."""
    corrections = read_corrections(table)
    sources = {layer.name: layer for layer in graph.of_kind(Kind.POIS)}
    named = corrections.rows["source"].str.strip_prefix("'").unique().sort()
    if missing := [name for name in named.drop_nulls() if name not in sources]:
        raise InputError(f"{corrections.origin}: {unknown('POI source', missing[0], sources)}")
    keys = graph.nodes("Category", ["key"])["key"]
    if not set(map(_loosely, keys)) & set(map(_loosely, corrections.rows["category"])):
        raise InputError(
            f"{corrections.origin} names no category of the graph. "
            "Start from the table that `urbankg categories export` writes."
        )
    counts = {}
    for name in sources if named.has_nulls() else named:
        pois = graph.node_rows("POI", list(NODES["POI"]), layers=[name])
        path = pl.col("target").str.strip_prefix(f"{name}/")
        edges = graph.edge_rows(HAS_CATEGORY, ["source", "target", "rank"], layers=[name])
        edges = edges.map(partial(pl.LazyFrame.with_columns, path=path))
        counts[name] = put_categorised(graph, sources[name], pois, edges, corrections)["categories"]
    return counts


def _lineage(path: str) -> list[str]:
    levels = path.split(LEVEL)
    return [LEVEL.join(levels[:depth]) for depth in range(1, len(levels) + 1)]


def _meanings(
    paths: list[str], given: Mapping[str, list[str]]
) -> tuple[dict[str, Meaning], dict[str, list[str]]]:
    """The meaning of each path, and those of `given` that the translation would not find."""
    meanings: dict[str, Meaning] = {}
    changed = dict(given)
    for path in paths:  # a parent sorts before its children
        parent, _, name = path.rpartition(LEVEL)
        meanings[path] = translate(name, meanings.get(parent))
        if path in given and tuple(given[path]) != meanings[path].tags:
            meanings[path] = Meaning(tuple(given[path]), 1.0)
        else:
            changed.pop(path, None)
    return meanings, changed


def _loosely(path: str) -> str:
    levels = re.split(r"\s*[>;；]\s*", path.removeprefix("'").casefold())
    return LEVEL.join(dict.fromkeys(level.lstrip("0") for level in levels))
