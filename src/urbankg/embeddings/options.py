"""Checking the options that several methods share."""

import math
from collections.abc import Iterable, Sequence

from urbankg.errors import InputError, unknown

Names = str | Sequence[str]

# Far above any useful setting; beyond them a slip of the finger would exhaust the memory.
LIMITS = {
    "dimensions": 4096,
    "negatives": 16_384,
    "neighbours": 1000,
    "window": 1000,
    "workers": 256,
    "count": 1_000_000,
}


def chosen(what: str, given: Names, known: Iterable[str]) -> list[str]:
    """Names from a list or from comma-separated text, in the order of `known`.

    >>> chosen("object", "Roads, pois", ["pois", "buildings", "roads"])
    ['pois', 'roads']
    """
    known = list(known)
    parts = given.replace(",", " ").split() if isinstance(given, str) else given
    names = [part.lower() for part in parts]
    if names == ["all"]:
        return known
    for name in names or [""]:
        if name not in known:
            raise unknown(what, name, known)
    return [name for name in known if name in names]


def one_of(what: str, given: str, known: Iterable[str]) -> str:
    """The known spelling of a name given in any letter case."""
    spellings = {name.lower(): name for name in known}
    if given.lower() not in spellings:
        raise unknown(what, given, spellings.values())
    return spellings[given.lower()]


def check_positive(**options: float) -> None:
    for name, value in options.items():
        if not 0 < value < math.inf:
            raise InputError(f"{flag(name)} must be above 0, not {value}.")
        if value > LIMITS.get(name, math.inf):
            raise InputError(f"{flag(name)} must be at most {LIMITS[name]}, not {value}.")


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")
