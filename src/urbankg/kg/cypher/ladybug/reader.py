"""The parser's place in a statement, and the variables and parameters that it knows there."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any

import polars as pl
import pyarrow as pa

from urbankg.errors import unknown
from urbankg.kg.cypher.ladybug.terms import (
    NULL,
    Term,
    Type,
    UnsupportedError,
    list_of,
    literal,
    map_of,
    of_dtype,
    stored_as,
)
from urbankg.kg.cypher.text import QueryError, Token, code_of, error_at, not_set, tokens

# Ladybug ignores the letter case of variables and reserves more words, so each gets a number.
VARIABLE_NUMBER = re.compile(r"#\d+")
MAX_TOKENS = 200_000  # that are read, some of them once for each item of a list


class Reader:
    def __init__(
        self, cypher: str, given: Mapping[str, Any], subquery: Callable[[Reader], str]
    ) -> None:
        """`subquery` parses the pattern of an EXISTS or a COUNT, which expressions may hold."""
        self.cypher, self.subquery = cypher, subquery
        self.scope: dict[str, Term] = {}
        self.parameters: dict[str, Any] = {}  # those that the rewritten statement takes
        self.calls: dict[str, int] = {}  # where each of Ladybug's own functions is first called
        self._given = given
        self._numbers, self._taken = count(), count()
        self.position = 0
        self._code = code_of(tokens(cypher))
        last = self._code[-1] if self._code else Token("end", "", 0)
        self._end = Token("end", "", last.start + len(last.text))

    def peek(self, ahead: int = 0) -> Token:
        position = self.position + ahead
        return self._code[position] if position < len(self._code) else self._end

    def take(self) -> Token:
        self.position += 1
        if next(self._taken) > MAX_TOKENS:
            raise self.error("This query is too intricate. Go through lists with UNWIND.")
        return self.peek(-1)

    def sees(self, *choices: str, ahead: int = 0) -> str:
        """The first choice that comes next, or ''. One may be several words, or several symbols."""
        for choice in choices:
            parts = _parts(choice)
            if all(self.peek(ahead + n).text.upper() == part for n, part in enumerate(parts)):
                return choice
        return ""

    def accept(self, *choices: str) -> str:
        choice = self.sees(*choices)
        self.position += len(_parts(choice))
        return choice

    def expect(self, choice: str) -> None:
        if not self.accept(choice):
            raise self.unexpected(choice if choice.isalpha() else repr(choice))

    def sees_name(self, ahead: int = 0) -> bool:
        return self.peek(ahead).kind in ("word", "quoted")

    def name(self, what: str = "a name") -> str:
        if not self.sees_name():
            raise self.unexpected(what)
        return self.take().text.strip("`")

    def separated[T](self, read: Callable[[], T], closing: str = "") -> list[T]:
        """Items between commas. With a `closing` bracket, there may be none."""
        if closing and self.accept(closing):
            return []
        items = [read()]
        while self.accept(","):
            items.append(read())
        if closing:
            self.expect(closing)
        return items

    def tokens_since(self, first: Token) -> list[Token]:
        return self._code[self._code.index(first) : self.position]

    def text_since(self, first: Token) -> str:
        last = self.peek(-1)
        return self.cypher[first.start : last.start + len(last.text)]

    def error(self, reason: str, token: Token | None = None) -> QueryError:
        return error_at(self.cypher, (token or self.peek()).start, reason)

    def unexpected(self, wanted: str) -> QueryError:
        token = self.peek()
        if token.kind == "unclosed":
            return self.error(f"This {token.text} is never closed.")
        found = "the query ends" if token.kind == "end" else f"found {token.text[:40]!r}"
        return self.error(f"Expected {wanted} here, but {found}.")

    @contextmanager
    def blaming(self, token: Token) -> Iterator[None]:
        try:
            yield
        except UnsupportedError as error:
            raise self.error(str(error), token) from None

    @contextmanager
    def inner_scope(self) -> Iterator[None]:
        outer = dict(self.scope)
        yield
        self.scope = outer

    def fresh(self, name: str = "") -> str:
        return f"`{re.sub(r'[^A-Za-z0-9_]', '_', name[:30]) or '_'}#{next(self._numbers)}`"

    def declare(self, name: str, term: Term) -> Term:
        self.scope[name] = replace(term, text=self.fresh(name), value=None)
        return self.scope[name]

    def variable(self, name: str) -> Term:
        if name not in self.scope:
            hint = str(unknown("variable", name, self.scope)).partition(". ")[2]
            reason = f"The variable {name} is not defined here."
            raise UnsupportedError(f"{reason} {hint}" if self.scope else reason)
        return self.scope[name]

    def parameter(self, name: str) -> Term:
        if name not in self._given:
            raise UnsupportedError(not_set(name))
        try:
            return self.constant(self._given[name])
        except (pa.ArrowException, OverflowError, TypeError) as error:
            raise UnsupportedError(f"${name} cannot be a value of one type: {error}") from None

    def constant(self, value: Any) -> Term:
        """Left alone, Ladybug would give 100 one byte, and 100 * 100 would overflow."""
        if isinstance(value, dict):
            return map_of({str(key).replace("`", ""): self.constant(v) for key, v in value.items()})
        column = pa.array([value])
        [plain], term = column.to_pylist(), of_dtype("", pl.Series(column).dtype)
        if plain is None or isinstance(plain, int | float):
            return NULL if plain is None else literal(plain)
        if term.item and (not plain or None in plain or not stored_as(term)):
            return list_of([self.constant(item) for item in plain])
        name = f"p{len(self.parameters)}"
        self.parameters[name] = plain
        text = f"${name}" if term.type != Type.LIST else f"CAST(${name} AS {stored_as(term)})"
        item = term.item and replace(term.item, never_null=True)
        return replace(term, text=text, item=item, value=plain, never_null=True)


def _parts(choice: str) -> list[str]:
    return choice.split() if choice[:1].isalpha() else list(choice)
