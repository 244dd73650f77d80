"""Counting a building once, however many sources draw it.

A file's footprint is a Building unless OSM, or a file before it by name, has that building too.
Then it is a Footprint, which becomes a Building again if the other source goes.
"""

from dataclasses import replace

import numpy as np
import polars as pl
import shapely

from urbankg.boxes import BOX
from urbankg.geometry import boxes_near, central_longitude, shapes_near
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind, Layer
from urbankg.progress import stage

LAYER = "links~same buildings"
# Outlines traced from different images lie a few metres apart, and true neighbours only touch.
MIN_OVERLAP = 0.3
_SHAPE = ("lon", "geometry", *BOX)
_COLUMNS = ("key", "name", "lat", *_SHAPE, "area", "levels", "height")
_HAS_TAG = ("Building", "HAS_TAG", "Tag")


def put_footprints(
    graph: Graph, layer: Layer, rows: pl.DataFrame, repeats: pl.Series | None = None
) -> None:
    """Put rows that have a `tag`. Those whose ids are among `repeats` become Footprints."""
    is_repeat = rows["id"].is_in([] if repeats is None else repeats.implode())
    own = rows.filter(~is_repeat)
    nodes = {"Building": own.drop("tag"), "Footprint": rows.filter(is_repeat)}
    counts = {label: table.height for label, table in nodes.items() if table.height}
    layer = replace(layer, summary=layer.summary | {"counts": {"Building": 0} | counts})
    graph.put(layer, nodes=nodes, edges={_HAS_TAG: own.select(source="id", target="tag", rank=0)})


def merge_buildings(graph: Graph) -> None:
    """Bring the repeats and their SAME_AS edges up to date with the graph's sources."""
    osm, files = graph.of_kind(Kind.OSM), graph.of_kind(Kind.BUILDINGS)
    inputs = tuple(source.name for source in osm + files)
    if LAYER in graph.layers and graph.layers[LAYER].inputs != inputs:
        graph.drop(LAYER)
    if not files or LAYER in graph.layers:
        return
    counted = graph.nodes("Building", _SHAPE, layers=[layer.name for layer in osm])
    twins = []
    with stage("Finding the buildings that several sources have"):
        for layer in files:
            rows, were_repeats = _footprints(graph, layer.name)
            pairs = same_buildings(rows, counted.drop_nulls())
            if set(pairs["source"]) != were_repeats:
                put_footprints(graph, layer, rows, pairs["source"])
            own = rows.join(pairs, left_on="id", right_on="source", how="anti")
            counted = pl.concat([counted, own.select(counted.columns)])
            twins.append(pairs.join(rows.select(source="id", tag="tag"), on="source"))
    pairs = pl.concat(twins).filter(pl.col("score") >= MIN_OVERLAP)
    edges = {
        ("Footprint", "SAME_AS", "Building"): pairs.drop("tag"),
        _HAS_TAG: _missing_uses(graph, pairs),
    }
    graph.put(Layer(LAYER, Kind.LINKS, inputs, priority=0), edges=edges)


def same_buildings(rows: pl.DataFrame, counted: pl.DataFrame) -> pl.DataFrame:
    """The rows of which `counted` buildings cover `MIN_OVERLAP`, as `source`.

    `target` is the building that covers most, and `score` the part of that which they share.
    """
    centre = central_longitude(rows["lon"].to_numpy())
    own, others = (shapes_near(boxes_near(each.select(_SHAPE), centre)) for each in (rows, counted))
    row, other = shapely.STRtree(others).query(own, "intersects")
    size, other_size = shapely.area(own)[row], shapely.area(others)[other]
    # Most repeats are exact copies, and cutting them and their neighbours would be slow.
    is_copy = shapely.equals_exact(own[row], others[other], 1e-7, normalize=False)
    cut = ~np.isin(row, row[is_copy])
    shared = np.where(is_copy, size, 0)
    shared[cut] = shapely.area(shapely.intersection(own[row[cut]], others[other[cut]]))
    pairs = pl.DataFrame(
        {
            "source": rows["id"].gather(row),
            "target": counted["id"].gather(other),
            "part": shared / size,
            "score": (shared / np.maximum(other_size, 1e-30)).clip(max=1).round(3),
        }
    )
    repeats = pairs.filter(pl.sum("part").over("source") >= MIN_OVERLAP)
    best = repeats.sort("part", "target").unique("source", keep="last")
    return best.drop("part").sort("source")


def _footprints(graph: Graph, layer: str) -> tuple[pl.DataFrame, set[str]]:
    """All rows of a layer, and the ids of those that are repeats now."""
    tags = graph.edges(_HAS_TAG, layers=[layer]).select(id="source", tag="target")
    own = graph.nodes("Building", _COLUMNS, layers=[layer]).join(tags, on="id")
    repeats = graph.nodes("Footprint", [*_COLUMNS, "tag"], layers=[layer])
    return pl.concat([own, repeats]).sort("id"), set(repeats["id"])


def _missing_uses(graph: Graph, pairs: pl.DataFrame) -> pl.DataFrame:
    """A second tag for buildings that are only `building=yes`, where a repeat says more."""
    tags = graph.edges(_HAS_TAG, ["rank"])
    tags = tags.with_columns(rank=pl.max("rank").over("source") + 1)
    vague = tags.filter(target="building=yes").select(target="source", rank="rank")
    told = pairs.filter(pl.col("tag") != "building=yes").join(vague, on="target")
    best = told.sort("score", "tag").unique("target", keep="last").sort("target")
    return best.select(source="target", target="tag", rank="rank")
