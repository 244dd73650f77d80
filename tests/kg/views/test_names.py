import pandas as pd
import polars as pl
import pytest

from tests.towns import Town, square
from urbankg.ingest.linking.derived import update_derived_layers
from urbankg.kg.views.names import names_at, region_names


def places(town, *points):
    return pl.DataFrame(dict(zip(("lon", "lat"), town.degrees(points), strict=True)))


@pytest.mark.parametrize("lon", [6.1, 180])
def test_a_place_is_named_by_its_street_and_its_part_of_town(kg, tmp_path, lon):
    town = Town(lon)
    town.way([(-500, 0), (500, 0)], highway="residential", name="High Street")
    town.way([(-500, -900), (500, -900)], highway="primary", ref="B 1")
    town.node(0, 100, place="city", name="Alder")
    town.node(0, -1000, place="suburb", name="Southend")
    town.node(2500, 0, amenity="cafe", name="Mill")
    town.way(square(-3000, -3000, 6000), boundary="administrative", admin_level="6", name="Shire")
    with kg.transaction() as graph:
        kg.ingest_osm(town.write(tmp_path / "a.osm"))
        points = places(town, (10, 20), (10, -850), (2450, 0), (-2500, 0), (30_000, 0))
        assert names_at(graph, points)["name"].to_list() == [
            "High Street, Alder",
            "B 1, Southend",
            "near Mill, Shire",
            "Shire",
            None,
        ]
        assert names_at(graph, points, streets=False).row(1) == (
            None,
            "Southend",
            "Shire",
            "Southend",
        )
        assert names_at(graph, points.clear()).is_empty()
        own = town.polygons([(100, 10, 100), (100, -800, 100)], name=[None, "Harbour"])
        kg.regions(own, name="r")
        update_derived_layers(graph)
        names = region_names(graph, "r")["name", "district"].rows()
        assert names == [("High Street, Alder", "Shire"), ("Harbour", "Shire")]
        graph.roll_back()


def test_without_a_map_a_place_is_named_by_the_nearest_poi(kg):
    pois = pd.DataFrame({"lon": [6.1], "lat": 50.8, "name": "Mill", "category": "cafe"})
    with kg.transaction() as graph:
        kg.ingest_pois(pois)
        names = names_at(graph, places(Town(), (50, 0), (900, 0)))
        assert names["name"].to_list() == ["near Mill", None]
        graph.roll_back()
