"""How the time and memory of `run` grow with the extract.

python benchmarks/growth.py SMALL.osm.pbf LARGE.osm.pbf...
"""

import argparse
import tempfile
from pathlib import Path

from measure import URBANKG, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extracts", type=Path, nargs="+")
    for extract in parser.parse_args().extracts:
        with tempfile.TemporaryDirectory() as out:
            cost = measure(*URBANKG, "run", extract, "--out", out)
        print(f"{extract.name}, {extract.stat().st_size / 1e6:.0f} MB: {cost}", flush=True)


if __name__ == "__main__":
    main()
