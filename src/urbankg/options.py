"""Checking the options that several commands share."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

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


def names_in(given: str | Iterable[str]) -> list[str]:
    """The names in a list or a text, either of which may have commas between them.

    >>> names_in("roads, pois"), names_in(["roads,pois", "lines"])
    (['roads', 'pois'], ['roads', 'pois', 'lines'])
    """
    text = given if isinstance(given, str) else ",".join(given)
    return text.replace(",", " ").split()


def chosen(what: str, given: Names, known: Collection[str]) -> list[str]:
    """The given names, or `all`, in the order of `known`.

    >>> chosen("object", "Roads, pois", ["pois", "buildings", "roads"])
    ['pois', 'roads']
    """
    names = [name.lower() for name in names_in(given)]
    if names == ["all"]:
        return list(known)
    wanted = {one_of(what, name, known) for name in names or [""]}
    return [name for name in known if name in wanted]


def one_of[Name: str](what: str, given: str, known: Iterable[Name]) -> Name:
    """The known spelling of a name given in any letter case. `known` may be a StrEnum."""
    spellings = {name.lower(): name for name in known}
    if given.lower() not in spellings:
        raise unknown(what, given, spellings.values())
    return spellings[given.lower()]


def with_values(**options: Any) -> dict[str, Any]:
    """The options that are not None."""
    return {name: value for name, value in options.items() if value is not None}


def refuse(why: str, **options: Any) -> None:
    """Refuse the first option that was given. `why` goes on from its name: "applies only to"."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise InputError(f"{flag(name)} {why}. Leave it out.")


def check_positive(**options: float | None) -> None:
    for name, value in with_values(**options).items():
        if not 0 < value < math.inf:
            raise InputError(f"{flag(name)} must be above 0, not {value}.")
        if value > LIMITS.get(name, math.inf):
            raise InputError(f"{flag(name)} must be at most {LIMITS[name]}, not {value}.")


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")
