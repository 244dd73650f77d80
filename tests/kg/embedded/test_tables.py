import polars as pl

from tests.kg.sample import contents, put_places
from urbankg.kg.embedded import draft
from urbankg.kg.layers import Kind, Layer


def test_replacing_parcels_rewrites_no_poi_and_none_of_their_tags(kg, monkeypatch):
    def tagged(label, key):
        return {(label, "HAS_TAG", "Tag"): pl.DataFrame({"source": [key], "target": ["shop"]})}

    def put_parcel(graph, key):
        parcels = {"Parcel": pl.DataFrame({"id": [key]})}
        graph.put(Layer("uses", Kind.LANDUSE), nodes=parcels, edges=tagged("Parcel", key))
        graph.commit()

    written, copy = [], draft.copy
    with kg.exclusive() as graph:
        no_parents = pl.DataFrame(schema={"source": pl.String, "target": pl.String})
        graph.set_tags(pl.DataFrame({"id": ["shop"]}), no_parents)
        put_places(graph)
        graph.put(Layer("tagging", Kind.LINKS), edges=tagged("POI", "shops/a"))
        put_parcel(graph, "old")
        monkeypatch.setattr(draft, "copy", lambda *it: (written.append(it[1]), copy(*it)))
        put_parcel(graph, "new")
    assert written and not [into for into in written if "POI" in into]
    _, found = contents(kg)
    assert found["POI", "HAS_TAG", "Tag"]["source"].to_list() == ["shops/a"]
    assert found["Parcel", "HAS_TAG", "Tag"]["source"].to_list() == ["new"]
    assert sorted(path.name for path in kg.db.glob("*.lbug*")) == ["graph.lbug"]
