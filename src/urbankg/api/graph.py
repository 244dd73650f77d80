"""Asking the graph what it holds, and dropping layers."""

from typing import Any

from urbankg.api.base import GraphAccess
from urbankg.errors import InputError, unknown
from urbankg.kg import census
from urbankg.kg.layers import Kind

SOURCE_KINDS = ("osm", "pois", "landuse", "districts", "tiles", "logs")


class GraphVerbs(GraphAccess):
    def ingest(self, kind: str, *sources: Any, **options: Any) -> dict[str, Any]:
        """Load a source and return its summary. `ingest_<kind>` documents the options."""
        if kind not in SOURCE_KINDS:
            raise unknown("kind of source", kind, SOURCE_KINDS)
        return getattr(self, f"ingest_{kind}")(*sources, **options)

    def info(self) -> dict[str, Any]:
        """The format version, node and edge counts, layers and extent."""
        with self.reading() as graph:
            return census.describe(graph)

    def drop(self, layer: str) -> list[str]:
        """Remove a layer and all that was made from it; return the names of what went."""
        with self.exclusive() as graph:
            before = set(graph.layers)
            with self.transaction():
                if graph.layer(layer).kind == Kind.LINKS:
                    raise InputError(
                        f"{layer!r} holds links, which follow their inputs. "
                        f"Drop {' or '.join(graph.layers[layer].inputs)} instead."
                    )
                graph.drop(layer)
            return sorted(before - set(graph.layers))
