"""Who asked: addresses become keyed hashes, and referrers become host names."""

import hashlib
import ipaddress
import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import polars as pl

from urbankg.files import home

UNKNOWN_DOMAIN = "unknown"
KEY_VARIABLE = "URBANKG_LOG_KEY"

_ABSENT = ["", "-", "null", "unknown"]
_IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_SPELT_IPV4 = r"\d{1,3}(?:[._-]\d{1,3}){3}"  # also inside host names, as clouds give them out
_LOCAL_CLIENT = re.compile(
    rb"(?<![\w./:-])(?:(?:10|127)\.\d+|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.\d+\.\d+|(?<![\w:])::1\b"
)


def visitor_key() -> bytes:
    """The secret behind the hashes: $URBANKG_LOG_KEY, or a file that is made on first use."""
    secret = os.environ.get(KEY_VARIABLE) or _key_file().read_text()
    return hashlib.sha256(secret.strip().encode()).digest()


def fingerprint(key: bytes) -> str:
    """Tells two keys apart, and says nothing of either."""
    return hashlib.blake2b(b"", key=key, digest_size=4, person=b"fingerprint").hexdigest()


def visitors(clients: pl.Series, key: bytes, *, addresses_only: bool = False) -> pl.Series:
    """A keyed hash of each client; of a chain of proxies, the first entry is the client."""
    first = (
        clients.str.to_lowercase()
        .str.replace(r"(?s),.*", "")
        .str.strip_chars()
        .str.replace(rf"^(?:::ffff:)?({_IPV4})(?::\d+)?$|^\[(.+)\](?::\d+)?$", "${1}${2}")
    )

    def digest(client: str | None) -> int | None:
        if client is None or client in _ABSENT or (addresses_only and not _is_address(client)):
            return None
        return int.from_bytes(hashlib.blake2b(client.encode(), key=key, digest_size=8).digest())

    return pl.Series([digest(client) for client in first.to_list()], dtype=pl.UInt64)


def spelt(hashes: pl.Series) -> pl.Series:
    """Visitors as the graph names them."""
    return pl.Series([f"{each:016x}" for each in hashes.to_list()], dtype=pl.String)


def domains(referrers: pl.Series) -> pl.Series:
    """The host of a URL, or a plain name as it is. A host that is an address is not kept.

    >>> domains(pl.Series(["https://me:pw@Maps.org:81/a?key=1", "R&D", "http://[::1]"])).to_list()
    ['maps.org', 'R&D', 'unknown']
    """
    text = pl.col("text").str.strip_chars()
    host = text.str.extract(r"^(?:[\w+.-]+://)?(?:[^/?#]*@)?([^/?#:;&=]*)").str.strip_chars(". ")
    is_url = text.str.contains(r"://|[?=@]|^\S+\.\S+$")
    name = pl.when(is_url).then(host.str.to_lowercase()).otherwise(text)
    hidden = (
        name.is_null()
        | name.is_in(_ABSENT)
        | name.str.contains(rf"{_SPELT_IPV4}|^\[")
        | text.str.contains(r"(?:^|\s)[0-9a-fA-F]*:[0-9a-fA-F]*:")
    )
    chosen = pl.when(hidden).then(pl.lit(UNKNOWN_DOMAIN)).otherwise(name)
    return referrers.to_frame("text").select(chosen).to_series()


def looks_proxied(start: bytes) -> bool:
    """Whether a log that has one client begins with a local address, or with several browsers."""
    return bool(_LOCAL_CLIENT.search(start)) or len(set(re.findall(rb'Mozilla/[^"]*', start))) > 1


def _is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


def _key_file() -> Path:
    path = home("keys") / "visitors.key"
    if not path.exists():
        # The scratch file is private to the user, and a link cannot replace another run's key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as scratch:
            print(secrets.token_hex(32), file=scratch, flush=True)
            with suppress(FileExistsError):
                os.link(scratch.name, path)
    return path
