"""Checking the files that users name, and writing results without leaving halves."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from urbankg.errors import InputError

PathLike = str | os.PathLike[str]

SCRATCH_PREFIX = ".urbankg-"
_WRAPPER_SUFFIXES = {".gz", ".bz2", ".xz", ".zst", ".zip", ".pbf"}


def existing(path: PathLike) -> Path:
    """The path of an input, once it is known to be there and to hold something."""
    found = Path(path).expanduser()
    if not found.exists():
        raise InputError(f"{path} does not exist. Check the path and its spelling.")
    if found.is_file() and found.stat().st_size == 0:
        raise InputError(f"{path} is empty. Download or export it again.")
    return found


def source_name(path: PathLike) -> str:
    """A file's name without the suffixes of its format.

    >>> source_name("maps/aachen.osm.pbf"), source_name("shops.2024.csv")
    ('aachen', 'shops.2024')
    """
    name = Path(path)
    if name.suffix.lower() in _WRAPPER_SUFFIXES:
        name = Path(name.stem)
    return name.stem if name.suffix[1:].isalpha() else name.name


@contextmanager
def replacing(target: PathLike) -> Iterator[Path]:
    """Yield a scratch path; what is written there, and beside it, moves into place on success."""
    target = Path(target).expanduser()
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=SCRATCH_PREFIX) as folder:
        yield Path(folder, target.name)
        for written in Path(folder).iterdir():
            written.replace(target.with_name(written.name))


def home(part: str) -> Path:
    """A folder of the user's that lasts between runs, under $URBANKG_HOME if that is set."""
    import platformdirs

    folder = Path(os.environ.get("URBANKG_HOME") or platformdirs.user_data_dir("urbankg"), part)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
