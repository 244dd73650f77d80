"""Asking the graph what it holds, and dropping layers."""

from typing import Any

from urbankg.api.handle import GraphHandle
from urbankg.errors import InputError, unknown
from urbankg.kg.layers import Kind
from urbankg.kg.views import census


def ingest(kg: GraphHandle, kind: str, *sources: Any, **options: Any) -> dict[str, Any]:
    """Load a source and return its summary. `ingest_<kind>` documents the options."""
    kinds = [name.removeprefix("ingest_") for name in dir(kg) if name.startswith("ingest_")]
    if kind not in kinds:
        raise unknown("kind of source", kind, kinds)
    return getattr(kg, f"ingest_{kind}")(*sources, **options)


def info(kg: GraphHandle) -> dict[str, Any]:
    """The format version, node and edge counts, layers and extent."""
    with kg.reading() as graph:
        return census.describe(graph)


def drop(kg: GraphHandle, layer: str) -> list[str]:
    """Remove a layer and all that was made from it; return the names of what went."""
    with kg.exclusive() as graph:
        before = set(graph.layers)
        with kg.transaction():
            if graph.layer(layer).kind == Kind.LINKS:
                raise InputError(
                    f"{layer!r} holds links, which follow their inputs. "
                    f"Drop {' or '.join(graph.layers[layer].inputs)} instead."
                )
            graph.drop(layer)
        return sorted(before - set(graph.layers))
