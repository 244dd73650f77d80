"""The models of land-use mix, on central Helsinki."""

import io
import json
import random
from dataclasses import replace
from functools import partial

import geopandas as gpd
import numpy as np
import osmium
import pytest
import shapely
import torch
from scipy.spatial import distance
from scipy.stats import entropy

from tests.support import helsinki_extract, urbankg
from urbankg import InputError, KnowledgeGraph
from urbankg.analytics.estimators.network import Network
from urbankg.analytics.evaluation.bounds import error_bounds
from urbankg.analytics.evaluation.folds import random_folds
from urbankg.analytics.evaluation.scores import score
from urbankg.analytics.landuse.mix import out_of_fold
from urbankg.analytics.landuse.model_file import Model
from urbankg.analytics.landuse.spots import training
from urbankg.analytics.landuse.study_area import StudyArea
from urbankg.embeddings.triples import read_triples
from urbankg.kg.frames import to_geoframe
from urbankg.kg.labels import Observed


@pytest.fixture(autouse=True)
def _short_training(monkeypatch):
    monkeypatch.setattr(training, "STEPS", 60)


def regions_of(kg):
    """Read, since cutting them again would link every place again."""
    with kg.reading() as graph:
        return to_geoframe(graph.nodes("Region", ["key", "geometry"]))


def label_regions(kg, classes):
    """Make the regions themselves the labels; None leaves one unlabelled."""
    regions = regions_of(kg)
    names = np.array([classes(n) for n in range(len(regions))], dtype=object)
    regions = regions.iloc[np.argsort(regions.bounds["miny"].to_numpy())]
    kg.ingest_landuse(regions.assign(**{"class": names}).dropna(subset="class"), name="own")


def test_scores_agree_with_scipy():
    observed, predicted = np.random.default_rng(0).dirichlet(np.ones(5), (2, 30))
    pairs = list(zip(observed, predicted, strict=True))
    assert score(observed, predicted) == pytest.approx(
        {
            "kl": np.mean([entropy(y, 0.999 * p + 0.0002) for y, p in pairs]),
            "chebyshev": np.mean([distance.chebyshev(*pair) for pair in pairs]),
            "cosine": 1 - np.mean([distance.cosine(*pair) for pair in pairs]),
            "l1": np.mean([distance.cityblock(*pair) for pair in pairs]),
        }
    )


def test_gradients_agree_with_torch():
    chance = np.random.default_rng(0)
    weights = [chance.normal(size=shape) for shape in ((6, 5), (5, 5), (5, 4))]
    biases = [chance.normal(size=(1, weight.shape[1])) for weight in weights]
    inputs = chance.normal(size=(9, 6))
    shares = chance.dirichlet(np.ones(3), 9) * (np.arange(9) > 2)[:, None]
    tensors = [torch.tensor(values, requires_grad=True) for values in weights + biases]
    hidden = torch.tensor(inputs) @ tensors[0] + tensors[3]
    outputs = (hidden.relu() @ tensors[1] + tensors[4]).relu() @ tensors[2] + tensors[5]
    target, functional = torch.tensor(shares), torch.nn.functional
    loss = functional.cross_entropy(outputs[:, :3], target)
    loss += functional.binary_cross_entropy_with_logits(outputs[:, 3], target.sum(dim=1)) / 2
    loss.backward()
    slopes = Network(weights, biases).gradients(inputs, partial(training.loss_slope, shares))
    for found, tensor in zip(slopes.weights + slopes.biases, tensors, strict=True):
        assert found == pytest.approx(tensor.grad.numpy())


def test_bounds_hold_nine_times_in_ten_and_widen_for_strange_regions():
    chance = np.random.default_rng(0)
    shares = chance.dirichlet(np.full(4, 0.3), 6000)
    truth = np.array([chance.dirichlet(5 * row + 1e-3) for row in shares])
    known, novelty = np.arange(6000) < 2000, chance.uniform(0.5, 1, 6000)
    observed, folds = Observed(truth * known[:, None], known * 1.0), random_folds(known)
    doubt = 1 - (shares**2).sum(axis=1)
    bound = error_bounds(shares, observed, folds, doubt, novelty)
    worst = np.abs(truth - shares).max(axis=1)
    assert 0.88 < (worst <= bound)[~known].mean() < 0.92
    assert bound.mean() < np.quantile(worst, 0.9)
    strange = error_bounds(shares, observed, folds, doubt, np.where(known, novelty, 2))
    assert (strange[~known] - bound[~known]).mean() > 0.1


def test_predictions_are_stored_and_the_table_follows_its_definitions(helsinki):
    metrics = helsinki.train()
    assert metrics["kl"] < 0.8 * metrics["baselines"]["training mean"]["kl"]
    assert helsinki.evaluate() == metrics
    whole = helsinki.predict()
    table = whole.query("mapped == 1")
    share, observed, best = (
        table.filter(regex=f"^{p}_").to_numpy() for p in ("share", "observed", "best")
    )
    coverage = table[["coverage"]].to_numpy()
    assert share.sum(axis=1) == pytest.approx(1)
    assert best == pytest.approx(coverage * observed + (1 - coverage) * share)
    known = coverage[:, 0] > 0.999
    assert known.any()
    mix = entropy(observed, axis=1) / np.log(best.shape[1])
    assert table["mix"].to_numpy()[known] == pytest.approx(mix[known], abs=0.01)
    assert list("share_" + table["predicted"]) == list(table.filter(like="share_").idxmax(axis=1))
    assert table["error_bound"].between(0, 1).all()
    labelled = whole.query("coverage >= 0.5")
    pair = (labelled.filter(regex=f"^{p}_").to_numpy() for p in ("observed", "share"))
    assert score(*pair)["kl"] == pytest.approx(metrics["kl"])
    total = helsinki.query("MATCH (:Region)-[p:PREDICTED]->(:LandUse) RETURN sum(p.share) AS s")
    assert total["s"][0] == pytest.approx(len(whole))


@pytest.mark.parametrize(
    ("model", "features"),
    [("auto", None), ("fc-ldl", "tfidf,neighbours"), ("random-forest", "pois,neighbours")],
)
def test_held_out_labels_cannot_change_held_out_predictions(helsinki, model, features):
    def predict():
        with helsinki.reading() as graph:
            task = StudyArea(graph)
            return out_of_fold(task, model, features), task.folds.fold == 0

    regions = regions_of(helsinki).sort_index()
    # A little smaller than the regions, so that no label reaches into a neighbour.
    labels = gpd.GeoDataFrame(geometry=shapely.buffer(regions.geometry.array, -1e-6), crs=4326)
    labels["class"] = np.where(regions.bounds["minx"] > regions.bounds["minx"].median(), "a", "b")
    helsinki.ingest_landuse(labels, name="own")
    before, held_out = predict()
    labels.loc[held_out, "class"] = labels["class"][held_out].map({"a": "b", "b": "a"})
    helsinki.ingest_landuse(labels, name="own")
    after, _ = predict()
    assert (before[held_out] == after[held_out]).all()
    assert np.abs(before - after)[~held_out].max() > 0.01


def test_another_class_for_a_label_polygon_changes_no_feature_and_no_triple(helsinki, tmp_path):
    # Parks are POIs as well as parcels, and farmland is not.
    parcels = set(helsinki.query("MATCH (p:Parcel) RETURN p.id AS id")["id"])
    seen = []
    for number, tags in enumerate(({"leisure": "park"}, {"landuse": "farmland"})):
        with osmium.SimpleWriter(extract := tmp_path / f"{number}.osm.pbf") as writer:
            for item in osmium.FileProcessor(helsinki_extract()):
                is_park = item.tags.get("leisure") == "park" and f"way/{item.id}" in parcels
                writer.add(item.replace(tags=tags) if is_park else item)
        kg = KnowledgeGraph(tmp_path / f"graph{number}")
        with kg.transaction():
            kg.ingest_osm(extract, name="city")
            kg.regions("h3:10")
        with kg.reading() as graph:
            task = StudyArea(graph)
            features = task.extractor().at(task.plane.xy(task.regions))
            seen.append((task.labels.classes, features, read_triples(task.evidence, "h3:10")))
    (classes, features, triples), (other_classes, other_features, other_triples) = seen
    assert "agricultural" in set(other_classes) - set(classes)
    assert (features == other_features).all()
    for name, rows in vars(triples).items():
        assert rows.equals(vars(other_triples)[name])


def test_a_class_seen_once_and_labels_in_one_corner_give_sound_shares(helsinki):
    label_regions(helsinki, lambda n: "rare" if n == 0 else "ab"[n % 2] if n < 42 else None)
    table = helsinki.predict()
    assert table.filter(like="share_").sum(axis=1).to_numpy() == pytest.approx(1)
    assert 0 < table["share_rare"].mean() < 0.15
    assert helsinki.evaluate()["labelled_regions"] == 42


def test_regions_beyond_the_data_get_shares_but_no_class(helsinki):
    near = regions_of(helsinki)
    far = near.head(5).translate(0.2, 0).to_frame("geometry").set_axis(list("abcde"))
    shapes = [*near.geometry, *far.geometry]
    helsinki.regions(gpd.GeoDataFrame({"id": [*near.index, *far.index]}, geometry=shapes, crs=4326))
    table = helsinki.predict()
    assert table.filter(like="share_").sum(axis=1).to_numpy() == pytest.approx(1)
    beyond = table.loc[far.index]
    assert (beyond["mapped"] == 0).all()
    assert (beyond["dominant"] == "unknown").all()
    assert beyond.filter(regex="^best_|^mix$").isna().all(axis=None)
    assert "Nothing is mapped" in helsinki.explain("a")["reasons"][0]


@pytest.mark.parametrize(
    ("classes", "cause"),
    [
        (lambda n: "homes", "All known land use is 'homes'"),
        (lambda n: "ab"[n % 2] if n < 6 else None, "Only 6 of"),
        (lambda n: random.Random(n).choice("abc") if n < 30 else None, "no better than their mean"),
    ],
)
def test_labels_that_cannot_teach_are_refused_with_the_cause(helsinki, classes, cause):
    label_regions(helsinki, classes)
    assert cause in urbankg("train", "--db", helsinki.db, expect=2).stderr


def test_labelled_points_teach_too(helsinki):
    regions = regions_of(helsinki)
    points = regions.representative_point().to_frame("geometry").reset_index(drop=True)
    points["class"] = np.where(points.geometry.y > points.geometry.y.median(), "north", "south")
    helsinki.ingest_landuse(points, name="survey")
    metrics = helsinki.train()
    assert metrics["kl"] < metrics["baselines"]["training mean"]["kl"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"model": "fcldl"}, "Did you mean fc-ldl"), ({"features": "bildings"}, "buildings")],
)
def test_unknown_names_list_the_near_ones(helsinki, options, message):
    with pytest.raises(InputError, match=message):
        helsinki.train(**options)


@pytest.mark.parametrize("model", ["auto", "random-forest"])
def test_explanations_name_evidence_and_labelled_regions(helsinki, model):
    helsinki.train(model, features=None if model == "auto" else "pois,buildings")
    table = helsinki.predict()
    region = table["share_recreation"].idxmax()
    found = helsinki.explain(region)
    assert found["mix"]["recreation"] == table["share_recreation"][region]
    assert any(next(iter(found["mix"])) in reason for reason in found["reasons"])
    assert all(table["coverage"][other["id"]] >= 0.5 for other in found["like"])
    assert len(found["like"]) == 5
    with pytest.raises(InputError, match="Unknown region"):
        helsinki.explain("nowhere")


@pytest.fixture
def poi_city(kg, helsinki):
    """Helsinki's POIs alone, without labels."""
    pois = helsinki.query(
        "MATCH (p:POI)-[h:HAS_TAG]->(t:Tag) WHERE h.rank = 0 "
        "RETURN p.name AS name, p.lon AS lon, p.lat AS lat, t.id AS category"
    )
    with kg.transaction():
        kg.ingest_pois(pois)
        kg.regions("h3:10")
    return kg


@pytest.mark.parametrize("model", ["auto", "mlp"])
def test_a_model_of_pois_alone_works_without_labels_with_bounds_wider_than_the_default(
    helsinki, poi_city, tmp_path, model
):
    helsinki.train(model, features="pois", out=tmp_path / "model")
    default = poi_city.predict()
    assert "for POIs alone" in poi_city.evaluate()["basis"]
    table = poi_city.predict(from_model=tmp_path / "model")
    assert table["error_bound"].between(0, 1).all()
    assert table["error_bound"].mean() > default["error_bound"].mean()
    assert "kl" not in poi_city.evaluate()
    known = helsinki.predict().query("coverage > 0.5")
    assert table["share_commercial"].corr(known["observed_commercial"]) > 0.4


def test_a_model_that_does_worse_than_the_default_needs_force(helsinki, tmp_path):
    helsinki.train(out=tmp_path / "model")
    default, model = helsinki.evaluate(), Model.from_bytes((tmp_path / "model").read_bytes(), "")
    (tmp_path / "model").write_bytes(replace(model, classes=model.classes[::-1]).to_bytes())
    with pytest.raises(InputError, match="does worse on this city's labels"):
        helsinki.predict(from_model=tmp_path / "model")
    assert helsinki.evaluate() == default
    urbankg("predict", "--from-model", tmp_path / "model", "--force", "--db", helsinki.db)
    assert helsinki.evaluate()["kl"] > default["kl"]


def test_a_model_refuses_what_it_cannot_serve(helsinki, poi_city, tmp_path):
    path = tmp_path / "model"
    with pytest.raises(InputError, match="means nothing in another city"):
        helsinki.train(features="tfidf", out=path)
    assert not path.exists()
    helsinki.train(out=path, others=[helsinki.db])
    with pytest.raises(InputError, match=r"needs buildings .* and roads"):
        poi_city.predict(from_model=path)
    assert helsinki.predict(from_model=path, force=True)["error_bound"].notna().all()
    assert helsinki.evaluate()["from_model"] == "model"
    label_regions(helsinki, lambda n: "ab"[n % 2])
    assert not helsinki.predict(from_model=path)["coverage"].any()
    assert "other classes" in helsinki.evaluate()["note"]


@pytest.mark.parametrize("content", [b"PK\x03\x04cut", b"\x80\x04pickle", "objects"])
def test_other_files_are_no_models(helsinki, tmp_path, content):
    if content == "objects":
        header = json.dumps({"format_version": 1}).encode()
        np.savez(archive := io.BytesIO(), urbankg_model=np.frombuffer(header, np.uint8), w=[{}])
        content = archive.getvalue()
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(InputError, match="is not a urbankg model"):
        helsinki.predict(from_model=tmp_path / "model")
