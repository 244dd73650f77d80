"""Splitting lines into named text fields, by an nginx or Apache format string or as JSON."""

import re
import shlex
from collections.abc import Callable
from functools import partial

import polars as pl

from urbankg.errors import InputError
from urbankg.ingest.logs.distinct import once_each

Splitter = Callable[[bytes], pl.DataFrame]

# Each field's names as nginx variables, Apache directives, W3C fields and JSON keys, best first.
NAMES = {
    "forwarded": "http_x_forwarded_for proxy_add_x_forwarded_for x_forwarded_for forwarded_for "
    "xff cs_x_forwarded_for http_x_real_ip x_real_ip http_cf_connecting_ip cf_connecting_ip",
    "client": "client_ip clientip remote_addr remote_ip remoteip clienthost client_addr c_ip ip "
    "client remote_host remotehost %h %a",
    "time": "time_iso8601 time_local msec edgestarttimestamp @timestamp timestamp time ts startutc "
    "datetime %t",
    "date": "date",
    "request": "request request_uri requesturi clientrequesturi cs_uri cs_uri_stem requesturl uri "
    "url clientrequestpath requestpath path %r %U",
    "query": "args query_string cs_uri_query query %q",
    "method": "request_method requestmethod clientrequestmethod cs_method httpmethod method %m",
    "status": "status status_code sc_status edgeresponsestatus httpstatuscode downstreamstatus %s",
    "referrer": "http_referer http_referrer referer referrer cs_referer cs_referrer "
    "clientrequestreferer request_referer domain http_origin",
    "count": "count loads requests hits views",
    "z": "z zoom tilematrix level layer",
    "x": "x col column tilecol tile_x",
    "y": "y row tilerow tile_y",
}
_FIELD_OF = {name: field for field, names in NAMES.items() for name in names.split()}
_VARIABLE = re.compile(r"\$\{?(\w+)\}?|%[<>!\d,]*(?:\{([^}]*)\})?([a-zA-Z])")
_CLIENTS = r"[^ ,]*(?:, ?[^ ,]+)*"
_PATTERNS = {
    "forwarded": _CLIENTS,
    "client": _CLIENTS,
    "time_local": r"\S+ [+-]\d{4}",
    "%t": r"\[[^\]]+\]",
    "request": r"\S+(?: \S+ HTTP/[\d.]+)?",
    "uri": r"[^? ]*",
    "%U": r"[^? ]*",
}
# nginx's stock format adds the last field to Apache's.
_COMBINED = '%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-Agent}i" "%{X-Forwarded-For}i"'
# Also takes what servers put before the client: a virtual host, or syslog's header.
_COMBINED_START = (
    rf"^(?:.*? )??(?<client>{_CLIENTS}) (?:-(?: [^ -][^ ]*)+|[^ ]+ [^ ]+) \[(?<time>[^\]]+)\] $"
)
_LOOKS_COMBINED = re.compile(rb'(?m)^[^"\n]* \[[^\]\n]+\] "[A-Z]+ ')
# Amazon's logs: how a line begins, and its format up to the last field that is needed.
_AMAZON = {
    rb"(?m)^\S+ \S+ \[[^\]\n]+\] \S+ \S+ \S+ (?:REST|WEBSITE)\.": (  # S3
        '$owner $bucket %t %h $more "%r" %s $sizes "%{Referer}i" '
    ),
    rb"(?m)^(?:https?|h2) \d{4}-\S+ app/": (  # Application Load Balancer
        '$type $time_iso8601 $name %h $target $wait $work $reply %s $sizes "%r" '
    ),
}
_LOOKS_JSON = re.compile(rb'(?m)^\W{0,3}\{\s*"(?!.*(?:\[|\},)\s*\{).*\}\s*$')
_COUNT_LINE = r"^(?<z>\d+)/(?<x>\d+)/(?<y>\d+)[ \t]+(?<count>\d+)\s*$"


def splitter_for(start: bytes, log_format: str | None) -> Splitter | None:
    """How to split a file that begins with `start`; None if it is no log."""
    named = (log_format or "").strip().lower()
    if named and named not in ("combined", "common", "main", "json"):
        return _by_format(log_format or "")
    likeness = [len(kind.findall(start)) for kind in (_LOOKS_JSON, _LOOKS_COMBINED)]
    if named == "json" or (not named and likeness[0] >= max(likeness[1], 1)):
        return partial(_split_json, keys=_json_keys(start))
    for beginning, layout in _AMAZON.items():
        if not named and re.search(beginning, start):
            return _by_format(layout)
    if named or likeness[1]:
        return _by_format(_COMBINED, start=_COMBINED_START)
    if re.search(_COUNT_LINE.replace("?<", "?P<").encode(), start, re.MULTILINE):
        return lambda block: _lines(block).str.extract_groups(_COUNT_LINE).struct.unnest()
    return None


def _by_format(text: str, start: str | None = None) -> Splitter:
    """Lines are first cut at the format's quotes, which servers escape inside values."""
    templates = _bare_format(text).split('"')
    taken: set[str] = set()
    readers = {place: _piece_reader(piece, taken) for place, piece in enumerate(templates)}
    if start:
        readers[0] = partial(_extract, pattern=start)
    if not ({"time", "request"} <= taken and taken & {"client", "forwarded"}):
        raise InputError(
            "The log format must name the client, the time and the request, as in "
            "'$remote_addr [$time_local] \"$request\"' or '%h %t \"%r\"'."
        )
    used = {place: reader for place, reader in readers.items() if reader}
    # Text after a quoted field shows that the line was not cut off inside that field.
    closed = [place for place in used if place % 2 and "".join(templates[place + 1 : place + 2])]
    width = 1 + max([*used, *(place + 1 for place in closed)])

    def split(block: bytes) -> pl.DataFrame:
        if b"\\" in block:
            block = block.replace(b"\\\\", b"%5C").replace(b'\\"', b"%22").replace(b"\\/", b"/")
        pieces = _columns(block, '"', width)
        if pieces[:, 0].has_nulls():  # blank lines
            pieces = pieces.filter(pl.any_horizontal(pl.all().is_not_null()))
        parts = [read(pieces[:, place]) for place, read in used.items()]
        fields = pl.DataFrame([column for part in parts for column in part])
        is_cut = [pieces[:, at].is_not_null() & pieces[:, at + 1].is_null() for at in closed]
        return fields.with_columns(time=pl.when(~pl.any_horizontal(False, *is_cut)).then("time"))

    return split


def _bare_format(text: str) -> str:
    """The format itself, also when it is pasted with its line of the server's configuration."""
    if re.match(r"\s*(log_format|LogFormat)\s", text):
        try:
            word, *rest = shlex.split(text.strip().removesuffix(";"))
        except ValueError:
            raise InputError("The log format has an unclosed quote. Paste all of it.") from None
        parts = rest[:1] if word == "LogFormat" else rest[1:]
        text = "".join(part for part in parts if not part.startswith("escape="))
    return text.replace('\\"', '"').replace("\\t", "\t")


def _piece_reader(template: str, taken: set[str]) -> Callable[[pl.Series], pl.DataFrame] | None:
    """Reads the fields between two quotes that are not `taken` yet, and takes them."""
    pattern, position, fields = "^", 0, []
    for found in _VARIABLE.finditer(template):
        variable, header, letter = found.groups()
        name = variable or (header.lower().replace("-", "_") if letter == "i" else f"%{letter}")
        field = _FIELD_OF.get(name)
        shape = _PATTERNS.get(name) or _PATTERNS.get(field or "", ".*?")
        shape = ".*?" if header and letter == "t" else shape
        if field and field not in taken:
            taken.add(field)
            fields.append((field, found.span()))
            shape = f"(?<{field}>{shape})"
        pattern += pl.escape_regex(template[position : found.start()]) + shape
        position = found.end()
    if not fields:
        return None
    field, (begin, end) = fields[0]
    if len(fields) == 1 and not _VARIABLE.search(template[:begin]):
        if (begin, end) == (0, len(template)):
            return lambda piece: piece.to_frame(field)
        if field == "status":
            return lambda piece: piece.str.slice(begin, 3).to_frame(field)
    ending = pl.escape_regex(template[position:]) + r"\s*$"
    return partial(_extract, pattern=pattern + ending)


def _extract(piece: pl.Series, pattern: str) -> pl.DataFrame:
    return once_each(piece, lambda texts: texts.str.extract_groups(pattern).struct.unnest())


def _json_value(name: str) -> str:
    key = name.replace("_", "[_(-]")  # also cs(Referer)
    return rf'(?i)"{key}\)?"\s*:\s*\[?\s*("(?:[^"\\]|\\.)*"|\d[\d.]*)'


def _json_keys(start: bytes) -> dict[str, str]:
    """The key under which the first lines hold each field, at any depth."""
    text = start.decode(errors="replace")
    keys = {}
    for field, names in NAMES.items():
        if found := [name for name in names.split() if re.search(_json_value(name), text)]:
            keys[field] = found[0]
    unused = {"request"} if {"z", "x", "y"} <= keys.keys() else {"z", "x", "y"}
    if keys.get("time", "time") != "time":  # only a bare time of day needs the date
        unused.add("date")
    return {field: name for field, name in keys.items() if field not in unused}


def _split_json(block: bytes, keys: dict[str, str]) -> pl.DataFrame:
    """Finds values by their keys, since a JSON parser would stop at the first broken line."""
    lines = _lines(block)
    whole = lines.str.strip_chars_end(",] \t").str.ends_with("}")
    values = lines.to_frame("line").select(
        *(pl.col("line").str.extract(_json_value(key)).alias(name) for name, key in keys.items()),
        whole=whole,
    )
    decoded = [once_each(values[name], lambda text: text.str.json_path_match("$")) for name in keys]
    return values.select(pl.when("whole").then(column).alias(column.name) for column in decoded)


def _lines(block: bytes) -> pl.Series:
    return _columns(block, "\0", 1).to_series().drop_nulls()


def _columns(block: bytes, separator: str, number: int) -> pl.DataFrame:
    return pl.read_csv(
        block,
        has_header=False,
        separator=separator,
        quote_char=None,
        schema={str(place): pl.String for place in range(number)},
        truncate_ragged_lines=True,
        extra_columns="ignore",
        missing_columns="insert",
        raise_if_empty=False,
        encoding="utf8" if block.isascii() else "utf8-lossy",
    )
