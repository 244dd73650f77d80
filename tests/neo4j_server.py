"""A throw-away Neo4j on free ports, started when the first test asks for it."""

import atexit
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import neo4j
import psutil
import pytest

from tests.support import ROOT

SCRIPT = ROOT / "scripts" / "neo4j"
# A short life gains nothing from the optimising compiler, which doubles the start, nor from
# verifying classes, nor from collecting garbage each time that more of them have been loaded.
QUICK_START = (
    "-XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote "
    "-XX:MetaspaceSize=400m -XX:ParallelGCThreads=1"
)


class ThrowAwayServer:
    def __init__(self, folder, heap="512m"):
        self.folder = folder
        self.password = secrets.token_urlsafe()
        self._heap = heap

    def script(self, *arguments, **variables):
        """Run scripts/neo4j on this server's folder."""
        ours = {"NEO4J_BOLT_PORT": "0", "NEO4J_HTTP_PORT": "0", "NEO4J_HEAP": self._heap}
        ours["JDK_JAVA_OPTIONS"] = f"{QUICK_START} -Xms{self._heap}"
        return subprocess.run(
            [sys.executable, SCRIPT, *arguments, self.folder],
            env=os.environ | ours | {"NEO4J_PASSWORD": self.password} | variables,
            capture_output=True,
            text=True,
            check=False,
        )

    def start(self):
        # Its stdin ends with this process, so even a killed test run leaves no server behind.
        stop = ["sh", "-c", 'read _; exec "$@"', "sh", sys.executable, SCRIPT, "stop", self.folder]
        quiet = subprocess.DEVNULL
        watch = subprocess.Popen(
            stop, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
        )
        atexit.register(watch.communicate)
        done = self.script("start")
        assert done.returncode == 0, done.stderr
        self.address = done.stdout.splitlines()[-1]
        self.driver = neo4j.GraphDatabase.driver(self.address, auth=("neo4j", self.password))

    def process(self):
        return psutil.Process(int((self.folder / "urbankg-server" / "pid").read_text()))

    def kill(self):
        self.driver.close()
        process = self.process()
        process.kill()
        with suppress(psutil.NoSuchProcess):
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.02)

    def run(self, cypher, **parameters):
        """Rows as lists, read past urbankg's store."""
        with self.driver.session(notifications_min_severity="OFF") as session:
            return session.run(cypher, parameters).values()

    def empty(self):
        self.run("MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS OF 50000 ROWS")
        self.run("MATCH (n) CALL (n) { DELETE n } IN TRANSACTIONS OF 20000 ROWS")

    def log_in(self, monkeypatch):
        monkeypatch.setenv("NEO4J_USERNAME", "neo4j")
        monkeypatch.setenv("NEO4J_PASSWORD", self.password)
        monkeypatch.delenv("NEO4J_DATABASE", raising=False)


@pytest.fixture(scope="session")
def java_and_maven():
    if missing := [program for program in ("java", "mvn") if not shutil.which(program)]:
        reason = f"the Neo4j tests need {' and '.join(missing)} on PATH"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def neo4j_server(java_and_maven, tmp_path_factory):
    server = ThrowAwayServer(tmp_path_factory.mktemp("neo4j"))
    server.start()
    yield server
    server.kill()
    shutil.rmtree(server.folder)


@pytest.fixture
def empty_neo4j(neo4j_server, monkeypatch):
    """The address of a database without nodes, with its credentials in the environment."""
    neo4j_server.empty()
    neo4j_server.log_in(monkeypatch)
    return neo4j_server.address
