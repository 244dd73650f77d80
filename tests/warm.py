"""Processes forked from one that has done the imports, which take most of a short command."""

import gc
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

PATIENCE_SECONDS = 300

_LIBRARIES = """
    geopandas lightgbm matplotlib.backends.backend_agg matplotlib.figure networkx pykeen.training
    pyogrio rasterio rich.progress sklearn.ensemble sklearn.svm torch._dynamo
"""
# None of these may start Polars' threads on import: a fork would wait for them for ever.
_MODULES = """
    analytics.estimators.forest analytics.landuse.study_area api cli embeddings.methods
    ingest.linking.derived ingest.osm.downloads ingest.osm.layer ingest.pois.layer
    kg.embedded.store kg.neo4j.store report.files.outputs
"""
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [__name__, *_LIBRARIES.split(), *(f"urbankg.{name}" for name in _MODULES.split())]
)


def run_command(*arguments):
    from urbankg.cli import main

    sys.argv[1:] = arguments
    main()


def run_code(code):
    exec(code, {"__name__": "__main__"})


def afresh(function, *arguments):
    """Import urbankg again, so that an import which is missing or circular shows."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "urbankg"]:
        del sys.modules[name]
    function(*arguments)


def run(function, *arguments, cwd=None):
    """Like `subprocess.run` with captured text, for a function of a module."""
    with tempfile.TemporaryDirectory() as folder:
        logs = Path(folder, "stdout"), Path(folder, "stderr")
        process = _fork(function, arguments, cwd or Path.cwd(), logs)
        _end(process)
        texts = (log.read_text() for log in logs)
        return subprocess.CompletedProcess(arguments, process.exitcode, *texts)


class Command:
    """`urbankg ARGUMENTS` in a process group of its own, with `folder`/tmp for its scratch.

    `caps` are resource limits, such as `CPU=20`.
    """

    def __init__(self, folder, *arguments, **caps):
        self._log = folder / "output.txt"
        (scratch := folder / "tmp").mkdir(exist_ok=True)
        given = folder, [self._log] * 2, {"TMPDIR": str(scratch)}, caps
        self.process = _fork(run_command, [*map(str, arguments)], *given)

    def send(self, number):
        with suppress(ProcessLookupError):
            os.kill(self.process.pid, number)

    def finish(self, *expected):
        """Its output, once it has ended with one of these codes (default 0) and left no process."""
        _end(self.process)
        output = self._log.read_text()
        assert self.process.exitcode in (expected or [0]), (self.process.exitcode, output)
        assert "Traceback" not in output, output
        assert not _members(self.process.pid)
        return output


def _fork(function, arguments, folder, logs, variables=None, caps=None):
    for log in logs:
        log.write_text("")
    setting = folder, logs, os.environ | (variables or {}), caps or {}
    process = _CONTEXT.Process(target=_start, args=(function, arguments, *setting))
    process.start()
    return process


def _end(process):
    try:
        process.join(PATIENCE_SECONDS)
    finally:
        process.kill()
        process.join()


def _members(group):
    found = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getpgid(process.pid) == group and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def _start(function, arguments, folder, logs, variables, caps):
    gc.freeze()  # a collection would copy every page that holds an imported object
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for log, stream in zip(logs, (sys.stdout, sys.stderr), strict=True):
        with log.open("a") as file:
            os.dup2(file.fileno(), stream.fileno())
    for name, cap in caps.items():
        held = psutil.Process().memory_info().vms if name == "AS" else 0
        resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (held + cap,) * 2)
    function(*arguments)
