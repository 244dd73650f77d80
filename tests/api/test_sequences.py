"""Random sequences of commands: nothing of the user's is lost, and no stale result is shown."""

import random
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from tests.towns import Town, square
from urbankg import InputError, KnowledgeGraph
from urbankg.analytics.estimators import forest
from urbankg.embeddings import methods
from urbankg.files import files_in
from urbankg.kg.evidence import Evidence

MODEL = {"model": "random-forest", "features": "pois"}
USES = {
    "residential": "amenity=kindergarten",
    "retail": "shop=clothes",
    "industrial": "craft=smith",
}
CORNERS = [(x, y) for x in range(-600, 600, 200) for y in range(-600, 600, 200)]
OWN_EDGES = "MATCH (a:POI)-[e:SAME_AS {layer: 'mine'}]->(b:POI) RETURN a.id AS a, b.id AS b"


class Session:
    """A user at work in one folder. Each public method is something that they may do next."""

    def __init__(self, kg, folder, seed):
        self.kg, self.folder, self.chance = kg, folder, random.Random(seed)
        self.own_files, self.own_edges = {}, set()
        self._save("notes.csv", b"what,when\nsurvey,May\n")
        self.reload_osm()
        kg.regions("grid:200")

    def reload_osm(self):
        self.kg.ingest_osm(self._town())

    def load_pois(self):
        self.kg.ingest_pois(self._pois("extra.csv"), rejects=self._output(".csv"))

    def cut_regions(self):
        spec = self.chance.choice(["grid:200", "grid:150", "h3:10"])
        self.kg.regions(spec, out=self._output(".csv"))

    def embed(self):
        self.kg.embed("tfidf", out=self._output(".csv"))

    def train(self):
        self.kg.train(**MODEL)

    def simulate(self):
        self.kg.simulate_logs(
            self._output(".csv"), interests={"a.org": ["shop=clothes"]}, sessions=5
        )

    def run(self):
        spec = self.chance.choice(["grid:200", "grid:150"])
        pois = [self._pois("a/pois.csv"), self._pois("b/pois.csv")]
        self.kg.run(self._town(), out="city", pois=pois, regions=spec, **MODEL)
        written = gpd.read_file("city/regions.gpkg", layer=0)
        assert list(written["id"]) == list(self._rows("Region", spec)["key"])
        assert [self._rows("POI", name).height for name in ("pois", "pois-2")] == [8, 8]

    def run_with_a_typo(self):
        self.kg.run(self._town(), out="city", regions="grid:300", features="poi,buildings")

    def export(self):
        self.kg.export(self.chance.choice(["backup", "city", "a"]))

    def drop(self):
        layers = [name for name, layer in self._layers().items() if layer.kind != "regions"]
        self.kg.drop(self.chance.choice([name for name in layers if name != "town"]))

    def add_an_edge(self):
        a, b = self.chance.sample(self._rows("POI", "town")["id"].to_list(), 2)
        cypher = (
            "MATCH (a:POI {id: $a}), (b:POI {id: $b}) CREATE (a)-[:SAME_AS {layer: 'mine'}]->(b)"
        )
        self.kg.query(cypher, {"a": a, "b": b}, write=True)
        self.own_edges.add((a, b))

    def delete_a_node(self):
        label = self.chance.choice(["Parcel", "Region", "POI"])
        id = self.chance.choice(self._rows(label)["id"].to_list())
        self.kg.query(f"MATCH (n:{label} {{id: $id}}) DETACH DELETE n", {"id": id}, write=True)
        self.own_edges = {edge for edge in self.own_edges if id not in edge}

    def move_a_poi(self):
        id = self.chance.choice(self._rows("POI")["id"].to_list())
        self.kg.query("MATCH (p:POI {id: $id}) SET p.lon = p.lon + 0.003", {"id": id}, write=True)

    def edit_an_output(self):
        if ours := [name for name in self._files() if name.startswith("out")]:
            name = self.chance.choice(ours)
            self._save(name, Path(name).read_bytes() + b"checked,by me\n")

    def _step(self, action):
        layers, files = self._layers(), self._files()
        try:
            getattr(self, action)()
        except InputError as error:
            expected = ("not written by", "is an input", "no part of an export", "Unknown feature")
            assert any(text in str(error) for text in (*expected, "holds links")), error
            assert self._layers() == layers
            assert self._files() == files | self.own_files
        assert self.own_files.items() <= self._files().items()
        assert set(self.kg.query(OWN_EDGES).itertuples(index=False, name=None)) == self.own_edges
        self._check_results_are_current()

    def _check_results_are_current(self):
        """Whatever is stored equals what the graph, as it is now, would give."""
        with self.kg.reading() as graph:
            layers = list(graph.layers.values())
            active = graph.region_set().name
            evidence = Evidence(graph)
            linked = graph.edges(("POI", "IN_REGION", "Region"), layers=graph.links(active))
            pois = graph.nodes("POI", ["lon", "lat"]).to_pandas().set_index("id")
            regions = graph.nodes("Region", ["geometry"], layers=[active]).to_pandas()
            fresh = {
                layer.name: methods.embed(evidence, layer.inputs[0], "tfidf").regions.matrix
                for layer in layers
                if layer.kind == "embedding"
            }
        shapes = gpd.GeoSeries.from_wkb(regions["geometry"])
        poi, region = shapes.sindex.query(gpd.points_from_xy(pois["lon"], pois["lat"]), "within")
        assert set(linked.rows()) == set(zip(pois.index[poi], regions["id"][region], strict=True))
        for name, matrix in fresh.items():
            np.testing.assert_allclose(self.kg.embedding(name), matrix, atol=1e-6)
        for layer in layers:
            if layer.kind == "predictions":
                stored = self.kg.evaluate(region_set=layer.inputs[0])
                again = self.kg.evaluate(**MODEL, region_set=layer.inputs[0])
                assert stored["kl"] == pytest.approx(again["kl"])
                assert len(self.kg.predict(region_set=layer.inputs[0])) == again["regions"]

    def _town(self):
        """A new edition each time, in which all objects keep their ids."""
        town = Town()
        uses = self.chance.choices(list(USES), k=len(CORNERS))
        for (x, y), use in zip(CORNERS, uses, strict=True):
            for offset in (53, 131):
                town.node(x + offset, y + offset, **dict([USES[use].split("=")]))
            town.way(square(x + 10, y + 10, 180), landuse=use)
        town.streets(1200)
        return self._save("town.osm", town.write(Path("town.osm")).read_bytes())

    def _pois(self, name):
        lon, lat = Town().degrees(self.chance.sample([(x + 87, y + 29) for x, y in CORNERS], 8))
        table = pd.DataFrame({"lon": [*lon, None], "lat": [*lat, None], "category": "bakery"})
        return self._save(name, table.to_csv(index=False).encode())

    def _output(self, suffix):
        """Usually a name for outputs, but now and then a file of the user's."""
        return self.chance.choice(["out-1", "out-1", "out-2", "out-3", "notes", "extra"]) + suffix

    def _save(self, name, content):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content)
        self.own_files[name] = content
        return name

    def _files(self):
        return {name: Path(name).read_bytes() for name in files_in(self.folder)}

    def _layers(self):
        with self.kg.reading() as graph:
            return graph.layers

    def _rows(self, label, layer=None):
        with self.kg.reading() as graph:
            return graph.nodes(label, layers=layer and [layer])


@pytest.mark.parametrize("seed", [0])
def test_a_random_sequence_of_commands(db, seed, tmp_path, monkeypatch):
    monkeypatch.setitem(forest.ShareForest.__init__.__kwdefaults__, "trees", 5)
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    session = Session(KnowledgeGraph(db), folder, seed)
    actions = [name for name in vars(Session) if not name.startswith("_")]
    actions += ["train", "embed", "reload_osm", "delete_a_node", "add_an_edge"]
    session.chance.shuffle(actions)
    for action in actions:
        print(action)
        session._step(action)
