"""A made-up town with the names that trip a search, built once for the tests of the pages."""

import pandas as pd
import pytest
import shapely

from tests.browser import chromium
from tests.support import built_once
from tests.towns import Town, square
from urbankg import KnowledgeGraph

MARKUP = "Zoë's </script><img src=x onerror=alert(1)>"
PRIVATE = "Client 4711"  # the name of a POI in the user's own table
SCHOOLS = [(-450, 50), (-350, 250), (250, 250)]
_TOWN = Town()


def at(x, y):
    """The point that lies these metres east and north of the town's middle."""
    return shapely.Point(*(values[0] for values in _TOWN.degrees([(x, y)])))


def aldertal():
    """1.2 km across, in two districts. The land use of its northern third is not mapped."""
    town, crossings = Town(), range(-600, 601, 200)
    for n, y in enumerate(crossings):
        name = "Jülicher Straße" if y == 0 else f"Querweg {'ABCDEFG'[n]}"
        for x in crossings[:-1]:
            town.way([(x, y), (x + 200, y)], highway="secondary", name=name)
        town.way([(y, north) for north in crossings], highway="residential")
    for x in crossings[:-1]:
        for y in crossings[:-1]:
            use, building = ("residential", "house") if x < 0 else ("retail", "retail")
            if y < 200 and (x, y) != (400, -600):
                town.way(square(x, y, 200), landuse=use)
            for step in (30, 130):
                town.way(square(x + step, y + step, 12 if x < 0 else 30), building=building)
            if x >= 0:
                town.node(x + 60, y + 140, shop="bakery")
    town.way(square(400, -600, 200), landuse="cemetery", name="Ostfriedhof")
    for name, west in (("Schaan", -600), ("Oberau", 0)):
        ring = [(west, -600), (west + 600, -600), (west + 600, 600), (west, 600), (west, -600)]
        town.way(ring, boundary="administrative", admin_level="8", name=name)
    town.node(-300, -300, place="village", name="Aldertal")
    town.node(100, 500, tourism="information", information="guidepost", name="Schaan")
    for n in range(4):
        town.node(-100 + 15 * n, 10, highway="bus_stop", name="Elisenbrunnen")
    town.node(-80, 60, tourism="attraction", name="Elisenbrunnen")
    for n, spot in enumerate(SCHOOLS):
        town.node(*spot, amenity="school", name=f"Grundschule {n + 1}")
    town.node(-250, -150, office="educational_institution", name="Lernbüro")
    town.node(100, -100, amenity="cafe", name=MARKUP)
    town.node(104, -100, amenity="cafe", name="Next door")
    return town


def build(kg, folder):
    spot = at(-150, -450)
    own = pd.DataFrame({"name": [PRIVATE], "lon": spot.x, "lat": spot.y, "category": "dentist"})
    with kg.transaction():
        kg.ingest_osm(aldertal().write(folder / "aldertal.osm"))
        kg.ingest_pois(own, name="mine")
        kg.regions("grid:100")
    kg.train()
    return kg


@pytest.fixture(scope="session")
def _aldertal_folder(tmp_path_factory):
    folder = built_once(
        tmp_path_factory, "aldertal", lambda it: build(KnowledgeGraph(it / "graph"), it)
    )
    return folder / "graph"


@pytest.fixture
def town(copy_of, _aldertal_folder):
    """Aldertal with its land use predicted, free to change; on each store with `db`."""
    return copy_of(_aldertal_folder)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running
