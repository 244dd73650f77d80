"""Turning users' bytes into text."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from urbankg.errors import InputError

# What spreadsheets and GIS programs write. Among all code pages, short files match rare ones.
USUAL_ENCODINGS = [
    *("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "gb18030", "big5", "cp932", "cp949", "cp1251"),
]
BLOCK_BYTES = 16 << 20
MAX_LINE_BYTES = 256 << 20
_GUESS_BYTES = 16 << 20
_START_BYTES = 1 << 16
_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


@dataclass(frozen=True)
class TextFile:
    """`guess` describes an encoding other than UTF-8 that the user did not state."""

    path: Path
    origin: str
    encoding: str
    guess: str | None = None
    is_valid_utf8: bool = False  # known to be, so that it needs no decoding

    @classmethod
    def at(cls, path: Path, origin: str, encoding: str | None) -> TextFile:
        if encoding:
            with path.open("rb") as file, _explained(origin):
                name = codecs.lookup(encoding).name
                # Without a mark, Python's decoders of a stream assume no order of bytes.
                is_unmarked = name in ("utf-16", "utf-32") and not file.read(4).startswith(_MARKS)
            return cls(path, origin, f"{name}-le" if is_unmarked else encoding)
        block, is_valid = _telling_block(path)
        guessed = guess_encoding(block, origin)
        words = "" if guessed.startswith("utf") else decode(block, origin, guessed)
        return cls(
            path, origin, guessed, describe_guess(guessed, words), is_valid and guessed == "utf_8"
        )

    def __iter__(self) -> Iterator[bytes]:
        """Blocks of whole lines in UTF-8, without a byte-order mark."""
        rest, mark = b"", codecs.BOM_UTF8
        with self.path.open("rb") as file, _explained(self.origin):
            raw: Iterator[bytes] = iter(lambda: file.read(BLOCK_BYTES), b"")
            if not self.is_valid_utf8:
                raw = map(str.encode, codecs.iterdecode(raw, self.encoding))
            for block in raw:
                data, mark = (rest + block).removeprefix(mark), b""
                end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
                rest = data[end:]
                if end:
                    yield data[:end]
                elif len(rest) > MAX_LINE_BYTES:
                    raise InputError(
                        f"{self.origin} has a line of over {MAX_LINE_BYTES >> 20} MB. "
                        "Check that it is the right kind of file."
                    )
        if rest:
            yield rest

    def start(self) -> bytes:
        """Enough in UTF-8 to tell the format by, however long the first line is."""
        with self.path.open("rb") as file, _explained(self.origin):
            text = codecs.getincrementaldecoder(self.encoding)().decode(file.read(_START_BYTES))
            return text.encode().removeprefix(codecs.BOM_UTF8)


def _telling_block(path: Path) -> tuple[bytes, bool]:
    """The block to guess from, and whether the whole file is UTF-8.

    A code page may show only late in a file, so that is the first block that is not UTF-8.
    """
    first = b""
    with path.open("rb") as file:
        while block := file.read(_GUESS_BYTES) + file.readline(MAX_LINE_BYTES):
            if b"\0" in block and not first and block.count(b"\0") >= block.count(b"\n"):
                return block + file.read(-len(block) % 4), False  # whole units of UTF-16 or UTF-32
            first = first or block
            try:
                block.decode()
            except UnicodeDecodeError:
                return block, False
    return first, True


def guess_encoding(data: bytes, origin: str) -> str:
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=USUAL_ENCODINGS, preemptive_behaviour=False
    )
    # The library's best match for a short UTF-8 file is often a code page.
    if match := min(matches, key=lambda match: match.encoding != "utf_8", default=None):
        return match.encoding
    raise InputError(
        f"{origin} is not text in a usual encoding. Check that it is the right kind of file, "
        "or name its encoding with --encoding."
    )


def decode(data: bytes, origin: str, encoding: str | None = None) -> str:
    """The text of a file, without its byte-order mark."""
    with _explained(origin):
        return codecs.decode(data, encoding or guess_encoding(data, origin)).removeprefix("\ufeff")


@contextmanager
def _explained(origin: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"{origin} cannot be decoded: {error}. "
            "Give the right --encoding, such as utf-8, gbk or cp1252."
        ) from None


def non_ascii_words(data: bytes) -> bytes:
    """The text among the numbers and padding of a .dbf or a log."""
    words = re.findall(rb"[!-\xff]+", data)[:-1]  # the last may be cut
    return b" ".join(word for word in words if not word.isascii())


def describe_guess(encoding: str, text: str) -> str | None:
    """Words by which users can tell whether a guessed code page is right; None for Unicode."""
    if encoding.startswith("utf"):
        return None
    starts = (found.start() for found in re.finditer(r"[^\x00-\x7f]\S*", text))
    near = (re.split(r"[\s,;|\"]", text[max(0, at - 15) : at + 15]) for at in islice(starts, 3))
    words = dict.fromkeys(word for each in near for word in each if not word.isascii())
    return f"{encoding}, as in {' '.join(list(words)[:3])!r}. If that is garbled, give --encoding"
