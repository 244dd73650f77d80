"""OSM files as one layer."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from urbankg.boxes import BOX
from urbankg.errors import InputError
from urbankg.ingest.landuse.parcels import class_rules, parcel_tables
from urbankg.ingest.osm.boundary import Boundary
from urbankg.ingest.osm.places import read_places
from urbankg.ingest.osm.reader import read_extract
from urbankg.kg.graph import EdgeName, Graph, NewRows
from urbankg.kg.layers import Kind, Layer
from urbankg.kg.staging import Rows, Staging
from urbankg.kg.views.districts import without_repeats
from urbankg.progress import stage

ATTRIBUTION = "© OpenStreetMap contributors (ODbL)"
# Ways of one name are one street if a chain of cells this wide, in degrees, joins them.
_STREET_CELL = 0.005


def put_osm(
    graph: Graph,
    paths: Sequence[Path],
    *,
    name: str,
    rules: pl.DataFrame,
    boundary: Boundary | None = None,
) -> dict[str, Any]:
    """Make these files the graph's OSM source, and return its summary."""
    with stage("Reading OpenStreetMap"), closing(Staging()) as scratch:
        extract = read_extract(paths, scratch)
        places = read_places(extract, rules, boundary, graph.staging)
        boxes, date = extract.boxes, extract.date
        del extract
    found = {label: Rows.concat(rows) for label, rows in places.nodes.items()}
    nodes: dict[str, NewRows] = {label: rows for label, rows in found.items() if rows.height}
    if "District" in nodes:
        nodes["District"] = without_repeats(found["District"].collect())
    if not nodes:
        files = ", ".join(map(str, paths))
        where = " inside the boundary, whose order is west,south,east,north" if boundary else ""
        raise InputError(f"{files} holds no POI, building, road or parcel{where}. Check the area.")
    summary = {
        "layer": name,
        "counts": {label: nodes[label].height for label in sorted(nodes)},
        "skipped": dict(sorted((+places.skipped).items())),
        **({"date": date} if date else {}),
        "attribution": ATTRIBUTION,
    }
    edges: dict[EdgeName, NewRows] = {
        (label, "HAS_TAG", "Tag"): Rows.concat(rows) for label, rows in places.tags.items()
    }
    if "Road" in nodes:
        titled = found["Road"].scan().select("id", *BOX, title=pl.coalesce("name", "ref"))
        streets = _streets(titled.drop_nulls("title").collect())
        nodes["Road"] = Rows.concat(
            graph.staging.keep(roads.join(streets, on="id", how="left", maintain_order="left"))
            for roads in found["Road"].batches()
        )
    if "Parcel" in nodes:
        groups = dict(rules.select("class", "group").iter_rows())
        label_nodes, has_use = parcel_tables(name, nodes["Parcel"], pl.concat(places.uses), groups)
        nodes, edges = nodes | label_nodes, edges | has_use
    settings = {
        "files": [path.name for path in paths],
        "boxes": boxes,
        "boundary": boundary.shape.wkt if boundary else None,
        "class_rules": None if rules.equals(class_rules()) else rules.rows(),
    }
    for earlier in graph.of_kind(Kind.OSM):
        graph.drop(earlier.name)
    graph.put(Layer(name, Kind.OSM, settings=settings, summary=summary), nodes=nodes, edges=edges)
    return summary


def _streets(named: pl.DataFrame) -> pl.DataFrame:
    """Give the ways of one road the id of its first way; each village keeps its own High Street."""
    if named.is_empty():
        return pl.DataFrame(schema={"id": pl.String, "street": pl.String})
    # Ways that meet have boxes that meet, and so share a cell.
    spans = {
        axis: pl.int_ranges(
            (pl.col(low) / _STREET_CELL).floor().cast(pl.Int64),
            (pl.col(high) / _STREET_CELL).floor().cast(pl.Int64) + 1,
        )
        for axis, low, high in (("x", "west", "east"), ("y", "south", "north"))
    }
    cells = named.select("title", **spans).with_row_index("way").explode("x").explode("y")
    joins = cells.select("way", other=pl.col("way").min().over("title", "x", "y")).to_numpy()
    adjacency = coo_array((np.ones(len(joins), bool), joins.T), shape=(named.height,) * 2)
    _, group = connected_components(adjacency, directed=False)
    return named.select("id", group=group).select("id", street=pl.first("id").over("group"))
