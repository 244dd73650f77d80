"""scripts/setup's choices, with stand-ins for the interpreters and the installers."""

import shutil
import subprocess

import pytest

from tests.support import ROOT

VERSION = (ROOT / ".python-version").read_text().strip()
RIGHT_PYTHON = """#!/bin/sh
case $* in
  *realpath*) echo "$0" ;;
  "-m venv --clear "*)
    rm -rf "$4" && mkdir -p "$4/bin" && : > "$4/pyvenv.cfg"
    for name in python pip uv; do cp "$0" "$4/bin/$name"; done ;;
  *--editable*) echo "$*" >> "$HOME/installs" ;;
esac
"""
WRONG_PYTHON = "#!/bin/sh\necho 'a long complaint' >&2; exit 1"


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def setup(tmp_path):
    """Runs the script where `python3` has another version."""
    program(tmp_path / "bin/python3", WRONG_PYTHON)
    for tool in ("cat", "cp", "dirname", "head", "ls", "mkdir", "mktemp", "rm", "sed"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))

    def run(*extras):
        return subprocess.run(
            [ROOT / "scripts/setup", tmp_path / "my env", *extras],
            env={"PATH": tmp_path / "bin", "HOME": tmp_path},
            capture_output=True,
            text=True,
        )

    return run


@pytest.fixture
def old_environment(tmp_path):
    program(tmp_path / "my env/bin/python", WRONG_PYTHON)
    program(tmp_path / "my env/lib/gensim", "")
    (tmp_path / "my env/pyvenv.cfg").touch()
    return tmp_path / "my env"


@pytest.mark.parametrize(
    "place", [f"bin/python{VERSION}", f".pyenv/versions/{VERSION}.2/bin/python3", "by-uv/python"]
)
def test_an_old_environment_is_made_anew(setup, old_environment, tmp_path, place):
    program(tmp_path / place, RIGHT_PYTHON)
    if place == "by-uv/python":
        program(tmp_path / "bin/uv", f"#!/bin/sh\necho {tmp_path / place}")
    assert setup().returncode == 0
    assert (old_environment / "bin/python").read_text() == RIGHT_PYTHON
    assert not (old_environment / "lib/gensim").exists()


def test_extras_are_added_once_and_never_taken_away(setup, tmp_path):
    program(tmp_path / f"bin/python{VERSION}", RIGHT_PYTHON)
    for extras in ["", "", "dev,torch", "", "dev,torch"]:
        assert setup(extras).returncode == 0
    installs = (tmp_path / "installs").read_text().splitlines()
    assert [line.split()[-1] for line in installs] == [".", ".[dev,torch]"]


def test_without_that_python_one_line_says_how_to_get_it(setup, old_environment):
    done = setup()
    (line,) = (done.stdout + done.stderr).splitlines()
    assert done.returncode == 1
    assert f"uv python install {VERSION}" in line
    assert (old_environment / "lib/gensim").exists()


def test_a_folder_that_is_no_environment_is_not_cleared(setup, tmp_path):
    program(tmp_path / f"bin/python{VERSION}", RIGHT_PYTHON)
    program(tmp_path / "my env/thesis.txt", "")
    assert "not a virtual environment" in setup().stderr
    assert (tmp_path / "my env/thesis.txt").exists()
