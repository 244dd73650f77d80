"""Real Dask processes on loopback, for the tests and the benchmark."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from distributed import Client

_PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@dataclass
class DaskCluster:
    address: str
    client: Client
    workers: list


@contextmanager
def dask_cluster(folder, workers):
    """A scheduler and single-threaded workers."""
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *map(str, arguments), *_PRIVATE]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        contact = ["--scheduler-file", folder / "scheduler.json"]
        scheduler = start("scheduler", "--port", 0, *contact)
        options = [*contact, "--nthreads", 1, "--no-nanny", "--local-directory", folder]
        started = [start("worker", *options) for _ in range(workers)]
        while not (contact[1].exists() and contact[1].read_text().strip().endswith("}")):
            assert scheduler.poll() is None, "the scheduler did not start"
            time.sleep(0.1)
        address = json.loads(contact[1].read_text())["address"]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(workers, timeout=240)
        yield DaskCluster(address, client, started)
