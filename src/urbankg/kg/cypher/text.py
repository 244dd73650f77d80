"""Reading Cypher as text: its tokens and parameters, and pointing at a place in it."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from urbankg.errors import StoreError

_TOKEN = re.compile(
    r"""(?P<space>\s+)
    | (?P<comment>//[^\r\n]*|/\*.*?\*/)
    | (?P<string>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")
    | (?P<quoted>`[^`]*`)
    | (?P<unclosed>['"`]|/\*)
    | (?P<parameter>\$(?!\d)\w+)
    | (?P<number>\d\w*)
    | (?P<word>\w+)
    | (?P<symbol>.)""",
    re.VERBOSE | re.DOTALL,
)
_NEO4J_PLACE = re.compile(r"\s*\(line \d+, column \d+ \(offset: (\d+)\)\)(\s*\".*\^)?", re.DOTALL)
_NEO4J_UNSET = re.compile(r"Expected parameter\(s\): (\w+)")
_SHOWN = 60  # characters on either side of a place


class Token(NamedTuple):
    kind: str
    text: str
    start: int


class QueryError(StoreError):
    """A statement was refused or failed; `offset` is where in its text, if that is known."""

    def __init__(self, message: str, offset: int | None = None) -> None:
        super().__init__(message)
        self.offset = offset
        self.reason = message.rpartition("\nAt line ")[0] or message


def tokens(cypher: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(cypher):
        yield Token(str(match.lastgroup), match[0], match.start())


def code_of(everything: Iterable[Token]) -> list[Token]:
    """The tokens without blanks, comments and closing semicolons."""
    code = [token for token in everything if token.kind not in ("space", "comment")]
    while code and code[-1].text == ";":
        code.pop()
    return code


def error_at(cypher: str, offset: int, message: str) -> QueryError:
    """The message, with the line and a mark under the place.

    >>> print(error_at("MATCH (n)\\nRETURN m", 17, "There is no m."))
    There is no m.
    At line 2, column 8:
      RETURN m
             ^
    """
    before = cypher[:offset].split("\n")
    left, right = before[-1][-_SHOWN:], cypher[offset:].split("\n")[0][:_SHOWN]
    line = "".join(letter if letter.isprintable() else " " for letter in left + right)
    place = f"At line {len(before)}, column {len(before[-1]) + 1}:"
    return QueryError(f"{message}\n{place}\n  {line.rstrip()}\n  {' ' * len(left)}^", offset)


def located(cypher: str, error: StoreError) -> QueryError:
    """Either store's complaint about a statement, pointing at its cause in one way."""
    if isinstance(error, QueryError) and error.offset is not None:
        return error_at(cypher, error.offset, error.reason)
    message = str(error)
    if unset := _NEO4J_UNSET.search(message):
        for token in tokens(cypher):
            if token.text == f"${unset[1]}":
                return error_at(cypher, token.start, not_set(unset[1]))
    return QueryError(message)


def placed_by_neo4j(sent: str, message: str) -> QueryError:
    """Neo4j's complaint, with the place that it names as an offset in the text that it was sent."""
    if not (found := _NEO4J_PLACE.search(message)):
        return QueryError(message)
    # Java counts a character beyond the first 65,536 as two.
    before = sent.encode("utf-16-le", "replace")[: 2 * int(found[1])]
    return error_at(sent, len(before.decode("utf-16-le", "replace")), message[: found.start()])


def not_set(parameter: str) -> str:
    return f"The parameter ${parameter} is not set. Give it a value."


def parameter_value(text: str) -> Any:
    """A value as users type it: JSON, or else the text itself.

    >>> parameter_value("12"), parameter_value('"12"'), parameter_value("Markt")
    (12, '12', 'Markt')
    """
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text
