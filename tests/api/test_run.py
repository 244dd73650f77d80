import json
import shutil
from contextlib import suppress

import geopandas as gpd
import pandas as pd
import pytest
from PIL import Image

from tests.support import helsinki_extract, urbankg
from urbankg import InputError, KnowledgeGraph
from urbankg.analytics.landuse.spots import training
from urbankg.api.plan import COMMANDS, SOURCES, read_plan
from urbankg.api.plan_values import parameters
from urbankg.files import files_in


def write_pois(path, lon, lat):
    rows = [
        f"p{n},{lon + n / 1000},{lat + n % 7 / 1000},{('cafe', 'school')[n % 2]}" for n in range(30)
    ]
    path.write_text("\n".join(["name,lon,lat,category", *rows]))
    return path


def test_the_demo_leaves_a_graph_a_map_and_scores_and_repeats_itself(demo, tmp_path):
    regions = gpd.read_file(demo / "regions.gpkg", layer=0)
    metrics = json.loads((demo / "metrics.json").read_text())
    assert {"id", "predicted", "error_bound", "coverage", "mix", "best_civic"} <= set(regions)
    assert metrics["kl"] < metrics["baselines"]["training mean"]["kl"] / 2
    with Image.open(demo / "map.png") as picture:
        assert picture.width > 1000
    again = shutil.copytree(demo, tmp_path / "again")
    done = urbankg("demo", "--out", again)
    assert "training mean" in done.stdout
    assert "Learning" in done.stderr
    assert gpd.read_file(again / "regions.gpkg", layer=0).equals(regions)
    assert KnowledgeGraph(again / "graph").info() == KnowledgeGraph(demo / "graph").info()


def test_too_few_labels_give_a_map_of_pois_and_say_how_to_get_more(tmp_path):
    pois = write_pois(tmp_path / "pois.csv", 24.9, 60.1)
    done = urbankg("run", "--pois", pois, "--regions", "grid:5000", "--out", tmp_path / "out")
    assert "--landuse" in done.stdout
    regions = gpd.read_file(tmp_path / "out/regions.gpkg", layer=0)
    assert not regions.filter(like="share_").size
    assert (regions["poi_density"] * regions["area"] / 1e6).sum() == pytest.approx(30)
    assert regions["poi_diversity"].max() == pytest.approx(2, abs=0.05)


def test_another_city_is_never_mixed_into_an_old_folder(tmp_path):
    out, pois = tmp_path / "out", tmp_path / "pois.csv"
    KnowledgeGraph().run(out=out, pois=[write_pois(pois, 24.9, 60.1)])
    before = {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}
    with pytest.raises(InputError, match="already holds another place"):
        KnowledgeGraph().run(out=out, pois=[write_pois(pois, 6.1, 50.7)])
    assert {file: file.read_bytes() for file in before} == before


def test_a_second_run_replaces_its_own_sources_and_keeps_the_users(tmp_path):
    out = tmp_path / "out"
    first, second, own = (write_pois(tmp_path / f"{name}.csv", 24.9, 60.1) for name in "abc")
    kg = KnowledgeGraph()
    kg.run(out=out, pois=[first])
    kg.ingest_pois(own)
    kg.run(out=out, pois=[second])
    assert [row["name"] for row in kg.info()["layers"] if row["kind"] == "pois"] == ["b", "c"]


@pytest.mark.parametrize("earlier_run", [False, True])
def test_a_file_that_it_did_not_write_is_never_overwritten(tmp_path, earlier_run):
    pois = write_pois(tmp_path / "pois.csv", 24.9, 60.1)
    if earlier_run:
        KnowledgeGraph().run(out=tmp_path, pois=[pois])
    (tmp_path / "regions.gpkg").write_text("edited by the user")
    with pytest.raises(InputError, match=r"regions\.gpkg was not written by urbankg"):
        KnowledgeGraph().run(out=tmp_path, pois=[pois])
    assert (tmp_path / "regions.gpkg").read_text() == "edited by the user"


def test_a_plan_takes_every_option_with_paths_from_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "STEPS", 60)
    shutil.copy(helsinki_extract(), tmp_path / "city.osm.pbf")
    pois = write_pois(tmp_path / "p.csv", 24.94, 60.165)
    pois.write_text(pois.read_text().replace("lon,lat,category", "e,n,kind"))
    (tmp_path / "city.toml").write_text(
        'regions = "grid:400"\n[osm]\npath = "city.osm.pbf"\nname = "base"\n'
        '[[pois]]\npath = "p.csv"\nlon = "e"\nlat = "n"\ncategory = "kind"\nName = "extra"\n'
    )
    kg = KnowledgeGraph()
    kg.run(tmp_path / "city.toml", out=tmp_path / "out")
    assert {"base", "extra", "grid:400"} <= {row["name"] for row in kg.info()["layers"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('osm = "a.pbf"\nregion = "h3"', "Did you mean regions"),
        ('[[pois]]\npath = "a.csv"\ncategry = "x"', "Did you mean category"),
        ("[osm]\nname = 'x'", "has no file"),
        ("osm = C:\\maps", "is not TOML"),
        ("osm = " + "[" * 5000, "is not TOML"),
        ("seed = 1", "Give an OpenStreetMap extract"),
        ('osm = "a.pbf"\nseed = "one"', "seed of the plan must be a whole number"),
        ('osm = "a.pbf"\nmodel = "forest"', "Unknown model"),
        ("osm = 3", "path in quotes"),
        ("[osm]\npath = 'a'\nname = true", "name of osm must be text in quotes, not true"),
        ("osm = 'a'\n[similar]\ncount = 2", "similar needs `place`"),
    ],
)
def test_a_faulty_plan_is_refused_before_any_work(tmp_path, text, message):
    (tmp_path / "city.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_plan(tmp_path / "city.toml", {})


def plan_of(tmp_path, text):
    (tmp_path / "city.toml").write_text(text)
    return read_plan(tmp_path / "city.toml", {})


def test_numbers_and_dates_in_a_plan_mean_what_was_typed(tmp_path):
    plan = plan_of(
        tmp_path,
        'seed = "7"\nboundary = [6, 50.5, 7, 51]\n[osm]\npath = "a.pbf"\nname = 2024\n'
        '[[pois]]\npath = "a.csv"\nname = 2024.10\nlayer = 2024-05-01\ncategory = [1, 2]\n'
        '[regions]\nspec = "clusters"\neps = 50.5\nmin_points = 3.0',
    )
    osm, pois = plan.sources
    assert osm.options == {"name": "2024", "boundary": [6.0, 50.5, 7.0, 51.0]}
    assert pois.options == {"name": "2024.10", "layer": "2024-05-01", "category": ["1", "2"]}
    assert plan.regions == {"spec": "clusters", "eps": 50.5, "min_points": 3}
    assert plan.training == {"seed": 7}


@pytest.mark.parametrize(
    "value", ["2024", "1.5", "nan", "true", "10:30:00", "[]", "[[1]]", "{a = 1}"]
)
def test_any_value_at_any_key_gives_a_plan_or_a_message(tmp_path, value):
    tables = SOURCES | {name: function for name, (function, _) in COMMANDS.items()}
    texts = [f'osm = "a.pbf"\n{key} = {value}' for key in (*tables, "regions", "report", "model")]
    for table, function in tables.items():
        start = f'{"pois" if table == "osm" else "osm"} = "a"\n[{table}]\npath = "a"\n'
        texts += [f"{start}{key} = {value}" for key in parameters(function)]
    for text in texts:
        with suppress(InputError):
            plan = plan_of(tmp_path, text)
            for step in plan.sources + plan.commands:
                assert isinstance(step.options.get("name", ""), str)
                assert all(isinstance(path, str) for path in step.arguments)


def test_a_plan_runs_further_commands_and_a_later_one_clears_their_files(tmp_path):
    write_pois(tmp_path / "p.csv", 24.9, 60.1)
    start = 'pois = "p.csv"\nregions = "grid:400"\n'
    sites = '[[similar]]\nplace = "p3"\nradius = 200\ncount = 2\n'
    plan, out = tmp_path / "city.toml", tmp_path / "out"
    plan.write_text(f'{start}{sites}{sites}{sites}out = "sites.gpkg"')
    done = KnowledgeGraph().run(plan, out=out)
    assert {out / "similar.csv", out / "similar-2.csv", tmp_path / "sites.gpkg"} < set(done.files)
    assert len(gpd.read_file(tmp_path / "sites.gpkg")) == len(pd.read_csv(out / "similar.csv")) == 2

    def everything():
        return {name: (tmp_path / name).read_bytes() for name in files_in(tmp_path)}

    plan.write_text(f'{start}{sites}out = "sites.gpkg"\n[[similar]]\nplace = "nowhere"')
    before = everything()
    with pytest.raises(InputError, match="Unknown place"):
        KnowledgeGraph().run(plan, out=out)
    assert everything() == before
    plan.write_text(start)
    KnowledgeGraph().run(plan, out=out)
    assert not list(out.glob("similar*"))


def test_the_regions_of_a_run_are_the_active_ones(tmp_path):
    pois, kg = write_pois(tmp_path / "p.csv", 24.9, 60.1), KnowledgeGraph(tmp_path / "graph")
    with kg.transaction():
        kg.ingest_pois(pois)
        kg.regions("grid:2000")
        kg.regions("grid:300")
    done = kg.run(out=tmp_path / "out", pois=[pois], regions="h3:8")
    assert [row["name"] for row in kg.info()["layers"] if row["active"]] == ["h3:8"]
    assert done.regions.index.str.startswith("88").all()
