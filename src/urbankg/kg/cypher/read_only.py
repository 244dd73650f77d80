"""The check that a user's Cypher only reads the graph, on either store.

Neither store's read-only mode ensures that: Ladybug's still reads and overwrites files, and
Neo4j's still fetches URLs. So a statement must begin as a query does, may hold no clause that
writes or loads, and may call only listed procedures and built-in functions.
"""

import re
from collections.abc import Callable

from urbankg.errors import InputError
from urbankg.kg.cypher.text import Token, code_of, error_at, tokens

MAX_CHARACTERS = 200_000
MAX_NESTING = 100  # deeper brackets overflow the parsers' stacks


def _words(text: str) -> set[str]:
    return set(text.upper().split())


_NAMES = ("word", "quoted")
_PREFIXES = _words("EXPLAIN PROFILE CYPHER 5 25")  # then come options, such as runtime=slotted
_OPENINGS = _words("MATCH OPTIONAL WITH UNWIND RETURN CALL LET FILTER WHEN FOR {")
_BEFORE_A_QUERY = _words("{ UNION NEXT THEN ELSE")
_WRITING = _words("CREATE MERGE SET DELETE DETACH NODETACH REMOVE FOREACH INSERT")
# Words that are ordinary names, except before one of these.
_LOADING = {
    "LOAD": _words("CSV FROM WITH EXTENSION"),
    "SHOW": _words("TRANSACTION TRANSACTIONS SETTING SETTINGS"),
    "TERMINATE": _words("TRANSACTION TRANSACTIONS"),
}
# No clause goes on with one of these, so the word before it is a name.
_AFTER_A_NAME = {"", *",)]}.:=<>"}
_PROCEDURES = _words(
    "db.labels db.relationshipTypes db.propertyKeys db.schema.visualization "
    "db.schema.nodeTypeProperties db.schema.relTypeProperties db.index.vector.queryNodes "
    "db.index.fulltext.queryNodes show_tables table_info show_connection"
)
_NAMESPACES = _words(
    "coll date datetime duration localdatetime localtime point string time uuid vector"
)
_NUMBER = re.compile(r"0x[\da-f_]+|0o[0-7_]+|[\d_]+(e\d*)?", re.IGNORECASE)
# Neo4j decodes these before it looks for the end of a string or a name; Ladybug does not.
_ESCAPED_QUOTE = re.compile(r"\\u+00(?:22|27|5c|60)", re.IGNORECASE)

Refusal = Callable[[Token, str], Exception]


def reading_statement(cypher: str) -> str:
    """The text to run in place of `cypher`, or a QueryError that points at what is not allowed.

    Comments, whose ends the stores find differently, come back as blanks of the same length.

    >>> reading_statement("RETURN 'DELETE'; // fine").strip()
    "RETURN 'DELETE'"
    """

    def refusal(token: Token, reason: str) -> Exception:
        return error_at(cypher, token.start, reason)

    if len(cypher) > MAX_CHARACTERS:
        raise InputError(
            f"The query is over {MAX_CHARACTERS:,} characters long. Pass long lists as parameters."
        )
    everything = list(tokens(cypher))
    if not (code := code_of(everything)):
        raise InputError("The query is empty. Try: MATCH (r:Region) RETURN count(r)")
    _check_spelling(code, refusal)
    _check_clauses(code, refusal)
    _check_calls(code, refusal)
    kept = set(code)
    return "".join(t.text if t in kept else re.sub(r"[^\n]", " ", t.text) for t in everything)


def _check_spelling(code: list[Token], refusal: Refusal) -> None:
    """Refuse text that a store might split into other tokens than we did."""
    depth = 0
    for token in code:
        if token.kind == "unclosed":
            raise refusal(token, f"This {token.text} is never closed.")
        if token.text == ";":
            raise refusal(token, "Only one statement can run at a time. Send them one by one.")
        if token.text == "\\" or _ESCAPED_QUOTE.search(token.text):
            raise refusal(token, "This escape is not allowed. Write the character itself.")
        if token.kind == "symbol" and not "!" <= token.text <= "~":
            raise refusal(token, f"The character {token.text!r} belongs in quotes or backticks.")
        if token.kind == "number" and not _NUMBER.fullmatch(token.text):
            raise refusal(token, "A word follows a number here. Put a space between them.")
        depth += (token.text in ("(", "[", "{")) - (token.text in (")", "]", "}"))
        if depth > MAX_NESTING:
            raise refusal(token, f"Brackets are nested over {MAX_NESTING} deep. Use fewer.")


def _check_clauses(code: list[Token], refusal: Refusal) -> None:
    words = [token.text.upper() for token in code]
    padded = ["", "", *words, ""]
    for token, (earlier, before, word, after) in zip(
        code, zip(padded, padded[1:], padded[2:], padded[3:], strict=False), strict=True
    ):
        if before in (".", ":") or after in _AFTER_A_NAME:
            continue
        if word in _WRITING:
            raise refusal(
                token,
                f"{word} would change the graph, and this query may only read it. Use "
                "`urbankg query --write`, or put the word in backticks if it is a name.",
            )
        switches = word == "USE" and (before in _BEFORE_A_QUERY or earlier == "UNION")
        if switches or after in _LOADING.get(word, ()):
            raise refusal(token, f"{word} reaches outside the graph; this query may only read it.")
    first = 0
    while first + 1 < len(words) and (words[first] in _PREFIXES or words[first + 1] == "="):
        first = min(first + (1 if words[first] in _PREFIXES else 3), len(words) - 1)
    if words[first] not in _OPENINGS:
        raise refusal(
            code[first],
            "This query may only read the graph, so it must begin with MATCH, OPTIONAL MATCH, "
            "WITH, UNWIND, LET, RETURN or CALL.",
        )


def _check_calls(code: list[Token], refusal: Refusal) -> None:
    """Procedures, and functions from plug-ins, can run a string as Cypher or open a file."""
    texts = [*(token.text.upper() for token in code), "", ""]
    for start, token in enumerate(code):
        continues = start > 1 and texts[start - 1] == "." and code[start - 2].kind in _NAMES
        if token.kind not in _NAMES or continues:
            continue
        end = start + 1
        while texts[end] == "." and texts[end + 1] != ".":
            end += 2
        name, after = "".join(texts[start:end]), texts[end]
        if texts[start - 1] == "CALL" and texts[start - 2] not in (".", ":"):
            if name not in _PROCEDURES:
                raise refusal(token, "This procedure is not known to only read the graph.")
        elif after == "(" and ("." in name or "`" in name) and texts[start] not in _NAMESPACES:
            raise refusal(token, "This function is not built in, so it may not only read.")
