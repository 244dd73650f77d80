"""Runs the manual's `sh` and `python` blocks, page by page, beside the demo's output."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from tests.support import ROOT
from urbankg import KnowledgeGraph
from urbankg.cli import app
from urbankg.kg.schema import NODES, RELATIONSHIPS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.stem
)
def test_the_examples_run(page, demo, tmp_path):
    folder = shutil.copytree(demo, tmp_path / "demo")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    blocks = BLOCK.findall(page.read_text())
    for language, command in (("sh", ["bash", "-euo", "pipefail"]), ("python", [sys.executable])):
        if script := "".join(code for kind, code in blocks if kind == language):
            done = subprocess.run(
                [*command, "-c", script],
                cwd=folder,
                env=os.environ | {"PATH": path},
                capture_output=True,
                text=True,
                check=False,
            )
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
