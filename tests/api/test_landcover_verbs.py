import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

from tests.support import built_once, urbankg
from tests.villages import degrees, simulate, write_osm
from urbankg import KnowledgeGraph
from urbankg.analytics.landcover import models
from urbankg.errors import InputError


@pytest.fixture(autouse=True)
def _small_models(monkeypatch):
    monkeypatch.setattr(models, "SCATTERED_POINTS", 300)
    monkeypatch.setattr(models, "TREES", 15)
    monkeypatch.setattr(models, "COSTS", (1.0,))
    monkeypatch.setattr(models, "GAMMAS", (0.1,))


def load(kg, folder, villages):
    kg.ingest_osm(write_osm(villages, folder / "villages.osm"))
    return kg


def labelled_points(villages, classes=None):
    lon, lat = degrees([village.places.mean(axis=0) for village in villages]).T
    classes = classes or [village.landuse for village in villages]
    return pd.DataFrame({"lon": lon, "lat": lat, "class": classes})


def classes_at(cover, villages):
    points = labelled_points(villages)
    places = gpd.GeoDataFrame(geometry=gpd.points_from_xy(points["lon"], points["lat"]), crs=4326)
    return places.sjoin(cover).sort_index()["predicted"].tolist()


@pytest.fixture
def mapped(_small_models, copy_of, tmp_path_factory):
    """Villages that are residential, forest and farmland in turn, with a land-cover map."""

    def build(folder):
        kg = load(KnowledgeGraph(folder / "graph"), folder, simulate(36))
        kg.landcover(model="svm", n_topics=3)

    return copy_of(built_once(tmp_path_factory, "land-cover", build) / "graph")


def test_unlabelled_villages_get_their_cover_beside_the_active_regions(db, tmp_path):
    villages = simulate(36)
    for village in villages[-6:]:
        village.landuse = None
    kg = load(KnowledgeGraph(db), tmp_path, villages)
    kg.regions("grid:900")
    cover = kg.landcover()
    assert classes_at(cover, villages) == ["artificial", "other", "other"] * 12
    assert cover["observed"].isna().sum() == 6
    assert cover.attrs["accuracy"]["samples"] == 30
    assert cover.attrs["accuracy"]["majority"]["overall_accuracy"] == pytest.approx(2 / 3)
    active = kg.query("MATCH (l:Layer {kind: 'regions'}) WHERE l.active RETURN l.id AS id")
    assert active["id"].tolist() == ["grid:900"]
    stored = kg.query(
        "MATCH (r:Region)-[h:HAS_COVER]->(:Cover {name: 'other'}) "
        "RETURN r.key AS key, h.share AS share ORDER BY key"
    )
    assert stored["share"].tolist() == pytest.approx(cover["probability_other"].tolist())


def test_a_dense_city_is_not_one_cluster(helsinki):
    cover = helsinki.landcover(own_classes=True)
    assert len(cover) >= 30
    assert cover["area"].max() < 0.15 * cover["area"].sum()
    assert cover["predicted"].nunique() > 1
    whole = helsinki.regions("clusters")
    assert cover.is_valid.all()
    assert cover["area"].sum() == pytest.approx(whole["area"].sum(), rel=1e-3)


def test_the_published_method_learns_the_labels_own_classes(mapped):
    cover = mapped.landcover(model="svm", own_classes=True)
    assert cover.attrs["topics"] == 3
    assert classes_at(cover, simulate(36)) == ["residential", "natural", "agricultural"] * 12


@pytest.mark.parametrize("model", ["auto", "svm"])
def test_labelled_points_are_enough(kg, tmp_path, model):
    villages = simulate(60)
    points = labelled_points(villages)
    for village in villages:
        village.landuse = None
    load(kg, tmp_path, villages)
    with pytest.raises(InputError, match="--points"):
        kg.landcover(model=model)
    points.loc[0, "class"] = " Residential"
    path = tmp_path / "points.csv"
    points[:54].rename(columns=str.upper).to_csv(path, sep=";", decimal=",", index=False)
    cover = kg.landcover(model=model, points=path)
    assert classes_at(cover, villages) == ["residential", "forest", "farmland"] * 20


def test_labels_that_follow_no_evidence_score_no_better_than_chance(kg, tmp_path):
    """Trees would know each village again by its spots, if any of them were in training."""
    villages = simulate(70)
    for village, use in zip(villages, np.random.default_rng(0).random(70), strict=True):
        village.landuse = "forest" if use < 0.5 else "residential"
    cover = load(kg, tmp_path, villages).landcover()
    assert cover.attrs["accuracy"]["balanced_accuracy"] < 0.65


@pytest.mark.parametrize("model", ["auto", "svm"])
def test_a_class_seen_once_counts_as_missed(mapped, model):
    points = labelled_points(simulate(36), ["lake"] + ["land"] * 35)
    scores = mapped.landcover(model=model, points=points).attrs["accuracy"]
    assert scores["classes"]["lake"]["producers_accuracy"] == 0
    assert scores["balanced_accuracy"] <= 0.5


def test_the_same_seed_gives_the_same_map_and_keeps_topics_of_the_clusters(mapped):
    mapped.topics(region_set="landcover-clusters", n_topics=3, space="cooccurrence")
    assert mapped.landcover().equals(mapped.landcover())
    assert len(mapped.region_topics()) == 36


def test_the_command_writes_its_files_and_scores_a_sample(mapped, tmp_path):
    out, earlier = tmp_path / "cover.gpkg", tmp_path / "cover_sample.csv"
    earlier.write_text("hours of answers")
    options = ["--model", "svm", "--topics", 3, "--sample", 40]
    done = urbankg("landcover", "--db", mapped.db, "--out", out, *options)
    assert done.stdout.splitlines()[1].split() == ["balanced", "36", "1", "0.5"]
    assert {"id", "predicted", "probability"} <= set(gpd.read_file(out))
    assert (tmp_path / "cover_map.png").stat().st_size > 10_000
    assert json.loads((tmp_path / "cover_accuracy.json").read_text())["model"] == "svm"
    assert earlier.read_text() == "hours of answers"

    sheet = pd.read_csv(tmp_path / "cover_sample2.csv")
    assert sheet["class"].isna().all()
    centres = labelled_points(simulate(36))[["lon", "lat"]].to_numpy()
    village = np.abs(sheet[["lon", "lat"]].to_numpy()[:, None] - centres).sum(axis=2).argmin(axis=1)
    is_built = (village % 3 == 0) ^ (sheet.index < 10)  # ten answers disagree
    sheet["class"] = np.where(is_built, "ARTIFICIAL", "Other")
    sheet.to_csv(earlier, index=False)
    done = urbankg("landcover", "--db", mapped.db, "--score", earlier, "--format", "json")
    assert json.loads(done.stdout)[1]["map"] == 0.75


def test_answers_that_cannot_be_scored(mapped, kg, tmp_path):
    sheet = mapped.landcover_sample(5)
    for answers, cause in [
        (sheet, "is empty"),
        (sheet.assign(**{"class": "artifical"}), "Did you mean artificial"),
        (sheet.assign(**{"class": "other", "lat": 10.0}), "None of the 5 answers"),
    ]:
        with pytest.raises(InputError, match=cause):
            mapped.score_landcover(answers)
    mapped.drop("landcover")
    with pytest.raises(InputError, match="no land-cover map"):
        mapped.score_landcover(sheet)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"eps": 1}, "There is no cluster"),
        ({"eps": 2000}, "number of regions is 1.*smaller --eps"),
        ({"model": "svm", "n_topics": 40}, "40 topics are too many for 36 regions"),
        ({"points": labelled_points(simulate(36), ["town"] * 36)}, "only one class.*'town'"),
        ({"points": labelled_points(simulate(6))}, "give a class to 6"),
        ({"points": labelled_points(simulate(101), list(range(101)))}, "101 classes"),
        ({"model": "tree"}, "Unknown model"),
        ({"n_topics": 3}, "--topics does not apply"),
        ({"region_set": "landcover-clusters", "eps": 50}, "--eps does not apply"),
        ({"out": "cover.docx"}, "suffix"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_the_map(mapped, options, cause):
    before = mapped.info()
    with pytest.raises(InputError, match=cause):
        mapped.landcover(**options)
    assert mapped.info() == before


def test_the_labelled_points_are_never_overwritten(mapped, tmp_path):
    path = tmp_path / "points.csv"
    labelled_points(simulate(36)).to_csv(path)
    with pytest.raises(InputError, match="is an input"):
        mapped.landcover(points=path, out=path)


def test_collinear_and_coincident_pois_are_classified_too(kg, tmp_path):
    villages = simulate(36)
    villages[0].places[:] = villages[0].centre
    villages[1].places[:, 0] = villages[1].centre[0]
    cover = load(kg, tmp_path, villages).landcover(model="svm", n_topics=3)
    assert cover["predicted"].value_counts().to_dict() == {"other": 24, "artificial": 12}
    assert cover.attrs["accuracy"]["overall_accuracy"] == 1
