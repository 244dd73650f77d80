"""Checking the files that users name, and writing results without leaving halves."""

import errno
import os
import platform
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from urbankg.errors import InputError

PathLike = str | os.PathLike[str]

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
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
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A folder that goes when the block ends. If the process is killed, the next one clears it."""
    import psutil

    parent = parent or Path(tempfile.gettempdir())
    # Process numbers mean something only on their own machine, and disks may be shared.
    here = f"{SCRATCH_PREFIX}{zlib.crc32(platform.node().encode()):08x}-"
    for folder in parent.glob(f"{here}*"):
        owner = folder.name.removeprefix(here).partition("-")[0]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(folder, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=f"{here}{os.getpid()}-") as name:
        yield Path(name)


@contextmanager
def replacing(target: PathLike) -> Iterator[Path]:
    """Yield a scratch path; what is written there, and beside it, moves into place on success."""
    target = Path(target).expanduser()
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(target.parent) as folder:
        yield folder / target.name
        for written in folder.iterdir():
            written.replace(target.with_name(written.name))


def home(part: str) -> Path:
    """A folder of the user's that lasts between runs, under $URBANKG_HOME if that is set."""
    import platformdirs

    folder = Path(os.environ.get("URBANKG_HOME") or platformdirs.user_data_dir("urbankg"), part)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
