"""The two ways to start a server."""

import runpy

import psutil
import pytest
import requests
import yaml

from tests.neo4j_server import SCRIPT, ThrowAwayServer
from tests.support import ROOT


def test_compose_keeps_to_loopback_and_has_no_default_password():
    compose = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
    service = compose["services"]["neo4j"]
    assert service["image"] == f"neo4j:{runpy.run_path(SCRIPT)['VERSION']}-community"
    assert all(port.startswith("127.0.0.1:") for port in service["ports"])
    assert service["environment"]["NEO4J_AUTH"].startswith("neo4j/${NEO4J_PASSWORD:?")
    assert service["volumes"] == [f"{name}:/data" for name in compose["volumes"]]
    assert service["healthcheck"]["test"]


@pytest.mark.parametrize("password", ["", "short"])
def test_start_needs_a_password(tmp_path, password):
    done = ThrowAwayServer(tmp_path / "server").script("start", NEO4J_PASSWORD=password)
    assert done.returncode == 2
    assert "Set NEO4J_PASSWORD" in done.stderr
    assert not (tmp_path / "server").exists()


def test_stop_without_a_server_ends_no_other_process(tmp_path):
    control = tmp_path / "urbankg-server"
    control.mkdir()
    (control / "pid").write_text(str(psutil.Process().pid))
    done = ThrowAwayServer(tmp_path).script("stop")
    assert (done.returncode, done.stdout[:9]) == (0, "No server")


def test_a_second_start_finds_the_first_server_on_loopback_behind_a_login(neo4j_server):
    again = neo4j_server.script("start")
    *_, browser, address = again.stdout.splitlines()
    assert address == neo4j_server.address
    process = neo4j_server.process()
    listening = {c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN}
    assert {ip.removeprefix("::ffff:") for ip in listening} == {"127.0.0.1"}
    assert neo4j_server.password not in repr([process.cmdline(), process.environ(), again])
    with requests.Session() as web:
        web.trust_env = False
        home = browser.split()[1].removesuffix("/browser/")
        assert web.post(f"{home}/db/neo4j/query/v2", json={}, timeout=30).status_code == 401


def test_load_never_overwrites_a_database(neo4j_server, tmp_path):
    (tmp_path / "import.args").touch()
    done = neo4j_server.script("load", tmp_path)
    assert done.returncode == 2
    assert "holds a database already" in done.stderr
