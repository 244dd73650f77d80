"""Runs the manual's `sh` and `python` blocks, page by page, beside the demo's output."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from tests import warm
from tests.support import ROOT
from urbankg import KnowledgeGraph
from urbankg.cli import app
from urbankg.kg.schema import NODES, RELATIONSHIPS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
BASH = ["bash", "-euo", "pipefail", "-c"]
# Sends the folder and the arguments as one line, and prints the output that comes back.
HAND_OVER = r"""
exec 3>&1 4<&0 > /dev/null < /dev/null
urbankg() {
  { printf '%s\0' "$PWD" "${@//$'\n'/$'\1'}"; echo; } >&3
  IFS= read -r -d '' -u 4 output
  printf %s "$output"
}
"""


def run_in_a_shell(script, folder):
    """With the installed command, which starts a new interpreter each time."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = os.environ | {"PATH": path}
    done = subprocess.run(
        [*BASH, script], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def run_in_a_shell_with_forks(script, folder):
    """bash reads the script as ever, but hands each `urbankg` command to this process."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*BASH, HAND_OVER + script], cwd=folder, text=True, **pipes) as bash:
        for request in bash.stdout:
            cwd, *arguments = request.replace("\1", "\n").split("\0")[:-1]
            done = warm.run(warm.afresh, warm.run_command, *arguments, cwd=cwd)
            assert done.returncode == 0, done.stderr
            print(done.stdout, end="\0", file=bash.stdin, flush=True)
        assert bash.wait() == 0, bash.stderr.read()


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.stem
)
def test_the_examples_run(page, demo, tmp_path):
    folder = shutil.copytree(demo, tmp_path / "demo")
    blocks = BLOCK.findall(page.read_text())
    sh, python = ("".join(code for kind, code in blocks if kind == it) for it in ("sh", "python"))
    (run_in_a_shell if page.stem == "tutorial" else run_in_a_shell_with_forks)(sh, folder)
    if python:
        done = warm.run(warm.afresh, warm.run_code, python, cwd=folder)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("commands", list(typer.main.get_command(app).commands)),
        ("python", [name for name in dir(KnowledgeGraph) if not name.startswith("_")]),
        ("schema", [*NODES, *RELATIONSHIPS]),
    ],
)
def test_reference_pages_are_complete(page, names):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    assert [name for name in names if not re.search(rf"`{name}\b", text)] == []
