"""Bringing everything that follows from the sources up to date, before a commit."""

from urbankg.ingest.buildings.merging import merge_buildings
from urbankg.ingest.linking.links import link
from urbankg.ingest.linking.overlap_check import check_overlap
from urbankg.ingest.pois.fusion import link_same_places
from urbankg.ingest.pois.ontology import describe_tags
from urbankg.ingest.regions.sets import refresh_regions
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind
from urbankg.kg.migrations import migrate
from urbankg.kg.schema import EDGES

_TAGGED = (Kind.OSM, Kind.POIS, Kind.BUILDINGS)


def update_derived_layers(graph: Graph) -> None:
    """Safe to call at any time: it does only what is still missing."""
    migrate(graph)
    if graph.has_derived_layers:
        return
    check_overlap(graph)
    merge_buildings(graph)
    changed = [*graph.removed.values(), *(graph.layers[name] for name in graph.added)]
    if any(layer.kind in _TAGGED for layer in changed):
        _keep_used_tags(graph)
    link_same_places(graph)
    refresh_regions(graph)
    link(graph)
    graph.has_derived_layers = True


def _keep_used_tags(graph: Graph) -> None:
    used: set[str] = set()
    for edge in EDGES:
        if edge.type in ("HAS_TAG", "MEANS"):
            used.update(graph.edge_rows(edge, ["target"]).scan().unique().collect()["target"])
    graph.set_tags(*describe_tags(used))
