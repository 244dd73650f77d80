"""A planner's questions, in the Cypher that both stores read alike."""

from importlib.resources import files
from typing import NamedTuple


class Question(NamedTuple):
    title: str
    cypher: str


def questions() -> list[Question]:
    """Each runs as it is, without parameters. Those titled "Draw ..." return nodes and edges."""
    text = (files("urbankg.kg") / "cookbook.cypher").read_text(encoding="utf-8")
    entries = (entry.strip().partition("\n") for entry in text.split("\n\n"))
    return [Question(title.removeprefix("// "), cypher) for title, _, cypher in entries]
