"""An extract into a queryable graph, beside pyrosm only reading it; and the time to `--help`.

python benchmarks/ingest_osm.py EXTRACT.osm.pbf
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import URBANKG, measure

PYROSM = """
import sys, pyrosm
pyrosm.OSM.clear_cache(sys.argv[1])
osm = pyrosm.OSM(sys.argv[1])
osm.get_pois(), osm.get_buildings(), osm.get_network("all"), osm.get_landuse(), osm.get_boundaries()
pyrosm.OSM.clear_cache(sys.argv[1])
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extract", type=Path)
    extract = parser.parse_args().extract
    with tempfile.TemporaryDirectory() as scratch:
        ours = measure(*URBANKG, "ingest", "osm", extract, "--db", Path(scratch, "graph"))
    print(f"urbankg ingest osm: {ours}")
    print(f"pyrosm's five layers: {measure(sys.executable, '-c', PYROSM, extract)}")
    print(
        f"urbankg --help: {sorted(measure(*URBANKG, '--help').seconds for _ in range(5))[2]:.2f} s"
    )


if __name__ == "__main__":
    main()
