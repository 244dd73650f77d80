"""Users' own Cypher."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from urbankg.api.base import GraphAccess

if TYPE_CHECKING:
    import pandas as pd


class QueryVerbs(GraphAccess):
    def query(
        self, cypher: str, params: Mapping[str, Any] | None = None, *, write: bool = False
    ) -> "pd.DataFrame":
        """Run one Cypher statement. Values belong in `params`, where they stay data."""
        import pandas as pd

        with self.exclusive() if write else self.reading() as graph:
            answer = graph.store.ask(cypher, params, write=write)
        return pd.DataFrame(answer.rows, columns=answer.columns)
