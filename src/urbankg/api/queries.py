"""Users' own Cypher."""

from collections.abc import Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from urbankg.api.base import GraphAccess
from urbankg.errors import InputError, StoreError
from urbankg.kg.cypher_text import located
from urbankg.kg.read_only import reading_statement
from urbankg.kg.store import Answer

if TYPE_CHECKING:
    import pandas as pd


MAX_GIGABYTES = 4.0


class QueryVerbs(GraphAccess):
    def query(
        self,
        cypher: str,
        params: Mapping[str, Any] | None = None,
        *,
        write: bool = False,
        timeout: float | None = None,
        max_rows: int | None = None,
    ) -> "pd.DataFrame":
        """Run one Cypher statement. Values belong in `params`, where they stay data.

        Without `write` it may only read the graph, and is stopped after `timeout` seconds, when
        it would fill the memory before that, or when its answer has over `max_rows` rows.
        """
        if write:
            with self.exclusive() as graph:
                answer = graph.store.ask(cypher, params, write=True, timeout=timeout)
        elif timeout:
            answer = self._ask_apart(cypher, params, timeout, max_rows)
        else:
            answer = self._ask(cypher, params, max_rows)
        if answer.truncated:
            raise InputError(
                f"The query was stopped at the limit of {max_rows:,} rows. "
                "Add a LIMIT, or raise --max-rows."
            )
        import pandas as pd

        return pd.DataFrame(answer.rows, columns=answer.columns)

    def _ask(self, cypher: str, params: Mapping[str, Any] | None, max_rows: int | None) -> Answer:
        statement = reading_statement(cypher)
        with self.reading() as graph:
            try:
                return graph.store.ask(statement, params, max_rows=max_rows)
            except StoreError as error:
                raise located(cypher, str(error)) from None

    def _ask_apart(
        self, cypher: str, params: Mapping[str, Any] | None, seconds: float, max_rows: int | None
    ) -> Answer:
        import psutil

        from urbankg.kg.query_process import Limits, QueryProcess

        half_of_free = round(psutil.virtual_memory().available / 2e9, 1)
        limits = Limits(seconds, max_rows, gigabytes=min(max(half_of_free, 0.5), MAX_GIGABYTES))
        with closing(QueryProcess(self.db, limits)) as process:
            import pandas  # noqa: F401 (loads while the other process starts)

            return process.ask(cypher, params)
