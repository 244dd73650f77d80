"""The folder that `run` fills. It replaces only files that it wrote and nobody has changed."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from urbankg.errors import InputError
from urbankg.files import replacing
from urbankg.report import OUTPUT_FILES

RECORD = ".urbankg.json"


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = [path / name for name in OUTPUT_FILES]

    def check(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give --out a folder.")
        record = self.path / RECORD
        ours = json.loads(record.read_text()) if record.exists() else []
        for file in self.files:
            if file.is_dir() or (file.exists() and _fingerprint(file) not in ours):
                raise InputError(
                    f"{file} was not written by urbankg, or has been changed since. "
                    "Move it away, or give --out another folder."
                )

    def clear(self) -> None:
        """Maps of the earlier graph must not stand beside a new one."""
        self.check()
        for file in self.files:
            file.unlink(missing_ok=True)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Files written to the yielded folder move in together, after their record."""
        with replacing(self.path / RECORD) as scratch:
            yield scratch.parent
            self.check()
            written = [_fingerprint(scratch.with_name(name)) for name in OUTPUT_FILES]
            scratch.write_text(json.dumps(written))
            scratch.replace(self.path / RECORD)


def _fingerprint(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
