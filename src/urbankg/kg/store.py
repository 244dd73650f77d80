"""What a store must do."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa

from urbankg.errors import StoreError
from urbankg.kg.schema import FORMAT_VERSION, Edge
from urbankg.kg.staging import Rows

Parameters = Mapping[str, Any]

BATCH_ROWS = 250_000


@dataclass
class Change:
    """One commit: removals first, then additions. Tables have the schema's columns in order."""

    removed_layers: set[str] = field(default_factory=set)
    removed_tags: set[str] = field(default_factory=set)
    nodes: dict[str, Rows] = field(default_factory=dict)
    edges: dict[Edge, Rows] = field(default_factory=dict)


@dataclass
class Answer:
    """The result of a user's query, in plain Python values that are alike on both stores.

    A node is a dict of its non-null properties plus `_label`. An edge has its properties plus
    `_type`, `_source` and `_target`; the last two are `{"_label", "id"}`, or None when that node
    is not in the answer. A path is `{"_nodes": [...], "_edges": [...]}`.
    """

    columns: list[str]
    rows: list[list[Any]]
    truncated: bool = False
    format_version: int = FORMAT_VERSION  # of the graph that was read


class Store(Protocol):
    """An open graph. A reader sees one commit throughout; a writer keeps other writers out.

    A graph of an older format reads as if it had the whole schema, with nothing in the new parts.
    """

    @property
    def is_new(self) -> bool:
        """Whether it is known to hold nothing, so that queries can be spared."""

    def query(self, cypher: str, parameters: Parameters | None = None) -> pa.Table:
        """Run one of our own reading queries, which return scalars and lists only."""

    def query_batches(
        self, cypher: str, parameters: Parameters | None = None
    ) -> Iterator[pa.Table]:
        """Run a query of `cypher.queries`. A large result comes in batches, none of them empty."""

    def ask(
        self,
        cypher: str,
        parameters: Parameters | None = None,
        *,
        timeout: float | None = None,
        max_rows: int | None = None,
    ) -> Answer:
        """Run a user's reading statement, for at most `timeout` seconds."""

    def edit(
        self, cypher: str, parameters: Parameters | None = None, *, timeout: float | None = None
    ) -> AbstractContextManager[Answer]:
        """Run a user's writing statement. It stands with a commit in the block, or at its end."""

    def commit(self, change: Change, meanwhile: Callable[[], object] | None = None) -> None:
        """Apply a change whole or not at all. Edges go with the nodes that they touch.

        A user's own edge moves to the node that replaces its end, and without one the change is
        refused.

        The change is used up: a store may free its tables as it writes them. `meanwhile` is called
        before the commit stands, perhaps while it is written; its queries see the earlier graph,
        and its error gives the commit up.
        """

    def close(self) -> None: ...


def users_edge_error(label: str, key: str, kind: str) -> StoreError:
    return StoreError(
        f"This would remove the {label} {key!r}, which has a {kind} relationship that urbankg did "
        "not make. Nothing was changed. Move or delete that relationship, then run this again."
    )


def check_format(version: int, where: str) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"The graph at {where} has format version {version}, and this urbankg reads up to "
            f"{FORMAT_VERSION}. It was left untouched; upgrade urbankg to open it."
        )
