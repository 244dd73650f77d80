"""Input past a limit, under a cap on memory and processor time; and a disk that fills up."""

import bz2
import gzip
import zipfile

import pytest

from tests.kg.sample import assert_same, contents
from tests.support import helsinki_extract
from tests.towns import Town, market_town
from tests.warm import Command

CAPS = {"AS": 6 << 30, "CPU": 20, "FSIZE": 400 << 20}  # most of that memory is only reserved
SPACES = b" " * (16 << 20)


def refusal(folder, *arguments):
    output = Command(folder, *arguments, **CAPS).finish(2)
    assert output.count("Error:") == 1
    assert not list(folder.glob("tmp/*"))
    return output


@pytest.mark.parametrize("spec", ["grid:1", "h3:15", "tiles:24"])
def test_tiny_cells_over_a_country(kg, tmp_path, spec):
    kg.ingest_osm(Town().streets(size=50_000, step=1000).write(tmp_path / "luxembourg-sized.osm"))
    assert "the limit is 2,000,000" in refusal(tmp_path, "regions", spec)


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress)])
def test_an_osm_bomb(tmp_path, suffix, pack):
    bomb = tmp_path / f"bomb.osm.{suffix}"
    bomb.write_bytes(pack(b'<osm version="0.6">') + pack(SPACES) * 64)
    assert "unpacks to over 200 times its size" in refusal(tmp_path, "ingest", "osm", bomb)


def test_a_zip_bomb(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("places.csv", "w") as member,
    ):
        member.writelines([SPACES] * 17)
    for command in (["ingest", "pois"], ["ingest", "landuse"], ["regions"]):
        assert "unpacks to over 200 times" in refusal(tmp_path, *command, "bomb.zip")


@pytest.mark.parametrize(
    ("command", "name", "start"),
    [
        (["ingest", "pois"], "deep.json", ""),
        (["ingest", "landuse"], "deep.geojson", '{"type": "FeatureCollection", "features": '),
        (["run", "--out", "out"], "deep.toml", "pois = "),
        (["ingest", "osm", helsinki_extract(), "--classes"], "deep.toml", "a = "),
    ],
)
def test_deep_nesting(tmp_path, command, name, start):
    (tmp_path / name).write_text(start + "[" * 200_000 + "]" * 200_000 + "}" * ("{" in start))
    assert name in refusal(tmp_path, *command, name)


@pytest.mark.parametrize("room", [100_000, 8_000_000], ids=["reading", "committing"])
def test_a_full_disk_leaves_the_graph_as_it_was(kg, tmp_path, room):
    """A cap on the size of files makes writes fail as a full disk does, and needs no mount."""
    kg.ingest_osm(market_town().write(tmp_path / "town.osm"))
    before = contents(kg)
    output = Command(tmp_path, "ingest", "osm", helsinki_extract(), FSIZE=room).finish(2)
    assert ("could not be written" if room > 1e6 else "Make room") in output
    assert_same(contents(kg), before)
    assert not [*tmp_path.glob("tmp/*"), *tmp_path.glob("graph/draft*")]
