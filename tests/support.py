"""What tests of several packages need."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from tests import warm
from urbankg.ingest.osm.downloads import demo_extract as helsinki_extract

__all__ = ["ROOT", "SHARED", "built_once", "helsinki_extract", "urbankg"]

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"


def urbankg(*arguments, expect=0, cwd=None, **options):
    """Run the command in a process of its own, and check its exit code.

    With `options` for `subprocess.run` that is a new interpreter; without, a quick fork.
    """
    arguments = [*map(str, arguments)]
    if options:
        command = [sys.executable, "-m", "urbankg", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, **options)
    else:
        done = warm.run(warm.run_command, *arguments, cwd=cwd)
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr
    return done


def built_once(tmp_path_factory, name, build):
    """A folder that `build(folder)` fills once for all workers of a run. Never change it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    done = folder.with_name(f"{name}.done")
    with FileLock(folder.with_name(f"{name}.lock")):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)  # what a failed build left
            folder.mkdir()
            build(folder)
            done.touch()
    return folder
