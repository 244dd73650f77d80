"""When: the spellings of time in logs and tables, as seconds since 1970 in UTC."""

import re
from datetime import UTC, date, datetime

import polars as pl

from urbankg.errors import InputError

DAY = 86_400
LAST = 2**32 - 1

Moment = str | date

_SERVER_TIME = "%d/%b/%Y:%H:%M:%S %z"
_DATES = ("%d/%b/%Y", "%Y-%m-%d", "%d %B %Y", "%Y/%m/%d", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y")
_CLOCKS = ("%H:%M:%S%.f %#z", "%H:%M:%S%.f", "%I:%M:%S %p", "%H:%M", "%I:%M %p")
_BEFORE_CLOCK = r"(?:,? +|[T:])(\d{1,2}:\d\d(?::\d\d)?(?:\.\d+)? ?(?:[AaPp][Mm]|Z|[+-][\d:]+)?)$"
_TWO_WAYS = r"^(\d{1,2})[/-](\d{1,2})[/-](\d{4}|\d\d) "


def seconds(texts: pl.Series, time_format: str | None = None) -> pl.Series:
    """Null where a text is no time. A time without a zone is taken as UTC.

    >>> seconds(pl.Series(["9 October 2020:14:14:32", "1602252872.5", "soon"])).to_list()
    [1602252872, 1602252872, None]
    """
    texts = texts.str.strip_chars("[] ")
    if time_format:
        try:
            return _read(texts, time_format)
        except pl.exceptions.PolarsError:
            raise InputError(
                f"{time_format!r} is no time format. Give one like '%d/%m/%Y %H:%M:%S'."
            ) from None
    if not (found := _read(texts, _SERVER_TIME)).has_nulls():
        return found
    found = texts.str.extract(r"^(1\d{9})(?:\d{3}){0,3}(?:[.,]\d+)?$").cast(pl.UInt32)
    texts = texts.str.replace(r" ?(?:UTC|GMT)$", "").str.replace(_BEFORE_CLOCK, " $1")
    texts = texts.str.replace(r"^([\d./-]+[./-]\d+)$", "$1 00:00")
    dates = [*_DATES, *_day_or_month_first(texts)]
    formats = ["%Y%m%d%H%M%S", *(f"{day} {clock}" for day in dates for clock in _CLOCKS)]
    for spelling in [*formats[1:], formats[0]]:
        if found.null_count() == texts.null_count():
            break
        found = found.fill_null(_read(texts.filter(found.is_null()), spelling, into=found))
    return found


def moment(value: Moment | None, option: str, *, end: bool = False) -> int | None:
    """An option's date or time in seconds. As an `end`, a date includes its whole day."""
    if value is None:
        return None
    text = value.strip() if isinstance(value, str) else value.isoformat()
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{option} {text!r} is no date. Write it like 2024-05-31 or 2024-05-31T18:00."
        ) from None
    whole_day = end and re.fullmatch(r"[\d-]+", text)
    return int(parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()) + (DAY - 1) * bool(
        whole_day
    )


def _read(texts: pl.Series, spelling: str, into: pl.Series | None = None) -> pl.Series:
    """The times of `texts`; with `into`, placed at its nulls."""
    times = texts.str.to_datetime(spelling, strict=False, time_unit="us", cache=False)
    read = times.dt.epoch("s").cast(pl.UInt32, strict=False)
    return read if into is None else into.clone().scatter(into.is_null().arg_true(), read)


def _day_or_month_first(texts: pl.Series) -> list[str]:
    """The format of dates like 09/10/2020, where the dates themselves settle it."""
    parts = texts.str.extract_groups(_TWO_WAYS).struct.unnest().drop_nulls().cast(pl.Int32)
    if parts.is_empty():
        return []
    first, second, year = parts.max().row(0)
    if (first > 12) == (second > 12) and (parts[:, 0] != parts[:, 1]).any():
        one, other, year = parts.filter(parts[:, 0] != parts[:, 1]).row(0)
        raise InputError(
            f"the date {one}/{other}/{year} could have the day or the month first. Say which, "
            "as in --time-format '%d/%m/%Y %H:%M:%S'."
        )
    order = ["%d", "%m"] if first > 12 else ["%m", "%d"]
    return [mark.join([*order, "%Y" if year > 99 else "%y"]) for mark in "/-"]
