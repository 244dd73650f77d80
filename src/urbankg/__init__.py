"""Urban knowledge graphs and land-use maps from open map data."""

from typing import TYPE_CHECKING, Any

from urbankg.errors import InputError, StoreError, UrbanKGError

if TYPE_CHECKING:
    from urbankg.api import KnowledgeGraph

__all__ = ["InputError", "KnowledgeGraph", "StoreError", "UrbanKGError"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `urbankg --help` does not wait for the numerical libraries.
    if name == "KnowledgeGraph":
        from urbankg.api import KnowledgeGraph

        return KnowledgeGraph
    raise AttributeError(f"module 'urbankg' has no attribute {name!r}")
