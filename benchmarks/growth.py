"""How the time and memory of `run` grow with the extract.

python benchmarks/growth.py SMALL.osm.pbf LARGE.osm.pbf... [--scheduler ADDRESS]

With the address of a Dask scheduler, the memory is that of the coordinator alone.
"""

import argparse
import tempfile
from pathlib import Path

from measure import URBANKG, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extracts", type=Path, nargs="+")
    parser.add_argument("--scheduler")
    given = parser.parse_args()
    options = ["--scheduler", given.scheduler] if given.scheduler else []
    for extract in given.extracts:
        with tempfile.TemporaryDirectory() as out:
            cost = measure(*URBANKG, "run", extract, "--out", out, *options)
        print(f"{extract.name}, {extract.stat().st_size / 1e6:.0f} MB: {cost}", flush=True)


if __name__ == "__main__":
    main()
