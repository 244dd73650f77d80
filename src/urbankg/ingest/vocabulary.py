"""The phrases that name OSM tags: those of the iD presets, and our own list."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from urbankg.ingest.ontology import ontology_table

Phrase = tuple[str, ...]  # words, or Chinese characters
Tags = tuple[str, ...]
Phrases = dict[Phrase, Tags]

# The keys that a category of POIs may mean; where a name fits several, the first wins.
KEYS = (
    *("amenity", "shop", "tourism", "leisure", "healthcare", "office", "craft", "historic"),
    *("natural", "aeroway", "railway", "emergency", "man_made", "place", "waterway", "landuse"),
    *("attraction", "aerialway", "club", "power", "public_transport", "highway", "building"),
)
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+")
_PREMISES = re.compile(" (Office|Center|Facility|Service|Grounds|Building|Practitioner)$")
_ACCENTS = re.compile("[\u0300-\u036f'’]")
_PLURAL = re.compile(r"(?:(?<=ch)|(?<=sh)|(?<=ss)|(?<=x))es$|(?<=..[^sui])s$|(?<=^atm)s$")


@dataclass(frozen=True)
class Vocabulary:
    names: Phrases  # in English and Chinese; these also fit a part of a longer name
    goods: Phrases  # what shops sell
    umbrellas: Phrases  # headings so broad that their tags say nothing of what is under them
    foreign: Phrases  # names in other languages
    details: dict[str, Phrases]  # for a key such as `cuisine`, the names of its values
    endings: dict[Phrase, str]
    own: set[str]  # the main tags of our own list


def phrase_of(text: str) -> Phrase:
    """
    >>> phrase_of("Women's_Health Centers"), phrase_of("银行ATM")
    (('women', 'health', 'centre'), ('银', '行', 'atm'))
    """
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold().replace("&", " and ")))
    return tuple(map(_stem, _WORD.findall(plain)))


@cache
def vocabulary() -> Vocabulary:
    own = _own_list()
    endings = {
        phrase: meaning for meaning, text in own["endings"].items() for phrase in _listed(text)
    }
    names, foreign, details = _preset_phrases()
    names = {phrase: tags for phrase, tags in names.items() if phrase not in endings}
    names |= _own_phrases(own["words"])
    shops = {phrase: tags for phrase, tags in names.items() if tags[0].startswith("shop=")}
    goods = {p[:-1]: tags for p, tags in shops.items() if endings.get(p[-1:]) == "shops"} | shops
    values = (tag for tag in ontology_table("names")["tag"].unique() if tag.startswith("shop="))
    goods |= {phrase_of(tag[5:]): (tag,) for tag in sorted(values) if tag != "shop=yes"}
    goods |= _own_phrases(own["goods"])
    listed = {tags.split()[0] for tags in own["words"]}
    umbrellas = _own_phrases(own["umbrellas"])
    return Vocabulary(names, goods, umbrellas, foreign, details, endings, listed)


def tag_families(tag: str) -> int:
    """One bit for each family of places that the tag belongs to; 0 if it says nothing of that."""
    families = _families()
    return families.get(tag) or families.get(tag.partition("=")[0], 0)


@cache
def _own_list() -> dict[str, dict[str, str]]:
    return tomllib.loads((files("urbankg.ingest") / "data/category_words.toml").read_text("utf-8"))


@cache
def _families() -> dict[str, int]:
    bits: dict[str, int] = defaultdict(int)
    for position, members in enumerate(_own_list()["families"].values()):
        for member in members.split():
            bits[member] |= 1 << position
    return dict(bits)


@cache
def _stem(word: str) -> str:
    word = _PLURAL.sub("", re.sub(r"(?<=...)ies$", "y", word))
    spellings = _own_list()["spellings"].items()
    return next((usual for usual, others in spellings if word in others.split(", ")), word)


def _listed(text: str) -> list[Phrase]:
    return [phrase_of(part) for part in text.split(",")]


def _own_phrases(entries: dict[str, str]) -> Phrases:
    return {p: tuple(tags.split()) for tags, text in entries.items() for p in _listed(text)}


def _preset_phrases() -> tuple[Phrases, Phrases, dict[str, Phrases]]:
    names: Phrases = {}
    foreign: Phrases = {}
    details: dict[str, Phrases] = defaultdict(dict)
    values: list[tuple[bool, Phrase, Tags]] = []
    outdated = set(ontology_table("deprecated")["old"])
    rows = [
        (KEYS.index(row["tag"].partition("=")[0]), bool(row["detail"]), row)
        for row in ontology_table("names").iter_rows(named=True)
        if row["tag"].startswith(tuple(f"{key}=" for key in KEYS))
        and row["tag"] not in outdated
        and not row["tag"].endswith("=yes")
    ]
    for *_, row in sorted(rows, key=lambda row: row[:2]):
        tags = tuple(filter(None, (row["tag"], row["detail"])))
        is_main = row["language"] in ("en", "zh-CN")
        texts = re.split(r"\|| / ", row["names"] or "")
        if row["language"] == "en" and row["origin"] == "field":
            texts.append(tags[-1].partition("=")[2])
        elif row["language"] == "en" and (not row["detail"] or "healthcare" in row["detail"]):
            # "Graphic Design Office" also answers to "graphic design". Shops sell such things.
            short = [tags[-1].partition("=")[2], *(_PREMISES.sub("", text) for text in texts)]
            values += [(tags[0].startswith("shop="), phrase_of(text), tags) for text in short]
        if row["origin"] == "field":
            target, tags = details[tags[1].partition("=")[0]], tags[1:]
        else:
            target = names if is_main else foreign
        if is_main or target is foreign:
            for text in texts:
                target.setdefault(phrase_of(text), tags)
    for _, phrase, tags in sorted(values, key=lambda value: value[0]):
        names.setdefault(phrase, tags)
    for phrases in (names, foreign, *details.values()):
        phrases.pop((), None)
    return names, foreign, details
