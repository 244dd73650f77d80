"""Corrections, an embedding or a model leave the map's rows and links alone."""

import pandas as pd

from tests.aldertal import at
from urbankg.kg.embedded import draft
from urbankg.kg.neo4j import commit

MAP = ("POI", "Building", "Road", "Line", "Feature", "District", "Category", "NEARBY")


def test_the_map_is_neither_written_nor_linked_again(db, town, monkeypatch):
    written, copy, load = [], draft.copy, commit.load
    monkeypatch.setattr(draft, "copy", lambda *it: (written.append(it[1]), copy(*it)))
    monkeypatch.setattr(
        commit, "load", lambda *it: (written.extend(map(str, [*it[1], *it[2]])), load(*it))
    )
    spot = at(-150, 450)
    for use in ("retail", "residential"):  # the second time, each layer is replaced
        town.ingest_corrections(pd.DataFrame({"lon": [spot.x], "lat": spot.y, "class": use}))
        town.embed("tfidf")
        town.embed("tfidf")
    town.train()
    town.train()

    def tables_with(name):
        return [table for table in written if f"`{name}`" in table or f"'{name}'" in table]

    assert all(map(tables_with, ("HAS_USE", "HAS_EMBEDDING", "PREDICTED")))
    assert not [table for name in MAP for table in tables_with(name)]
    assert not {"Region", *MAP} & {*written}
    assert not [table for table in tables_with("Region") if table.startswith("COPY `Region`")]
