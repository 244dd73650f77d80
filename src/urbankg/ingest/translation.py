"""Translating a provider's name for a category to OSM tags.

English and Chinese put the kind of thing last ("sushi bar", 眼科医院), so the longest known phrase
at the end of a name decides, and the words before it may add a cuisine or a sport.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from urbankg.ingest.vocabulary import Phrase, Phrases, Tags, phrase_of, vocabulary

# Scores tell users which rows of the table to check first.
WHOLE_NAME, END_OF_NAME, INHERITED, HINT = 0.9, 0.7, 0.6, 0.4
MAX_WORDS = 24

_DETAIL_KEYS = {
    "cuisine": ("amenity=restaurant", "amenity=fast_food"),
    "sport": (
        *("leisure=pitch", "leisure=sports_centre", "leisure=stadium", "leisure=track"),
        *("leisure=fitness_centre", "club=sport"),
    ),
    "religion": ("amenity=place_of_worship",),
    "healthcare:speciality": ("amenity=doctors", "amenity=clinic", "healthcare=alternative"),
    "clothes": ("shop=clothes",),
}
_TAG = re.compile(r"[a-z_:]+=[\w:-]+")
_NATIONAL = re.compile(r"[a-z]{3,}(an|ese|ish|ic|i)")
_MEDICAL = re.compile(r"\w+(olog(y|ist)|iatr(y|ist|ician))")


class Meaning(NamedTuple):
    tags: Tags  # the main one first; none if the name is not understood
    score: float


def translate(name: str, parent: Meaning | None = None) -> Meaning:
    """`parent` is the meaning of the broader category, for a name that says too little.

    >>> translate("Thai Restaurants").tags, translate("眼科医院").tags[0]
    (('amenity=restaurant', 'cuisine=thai'), 'amenity=hospital')
    """
    if _TAG.fullmatch(name):
        return Meaning((name,), 1.0)
    whole = phrase_of(name)[:MAX_WORDS]
    parts = (phrase_of(part)[:MAX_WORDS] for part in re.split(r"[/(),（）、]", name))
    readings = [meaning for part in (whole, *parts) for meaning in _readings(part)]
    if parent and parent.tags:
        readings.append(Meaning(parent.tags, min(parent.score, INHERITED)))
    if not readings:
        return Meaning((), 0.0)
    best = max(readings, key=lambda meaning: meaning.score)
    return Meaning(_with_detail(best.tags, whole), best.score)


def _readings(phrase: Phrase) -> Iterator[Meaning]:
    known = vocabulary()
    stems = list(_stems(phrase))
    endings = [known.endings[ending] for _, ending in stems[1:]]
    if not phrase or (phrase in known.endings and phrase not in known.names):
        return
    if phrase in known.names:
        yield Meaning(known.names[phrase], WHOLE_NAME)
    if "shops" in endings:
        tags = _at_end(phrase, known.names, longer_than=1) or _last(stems[-1][0], known.goods)
        if tags:
            yield Meaning(tags, END_OF_NAME)
    for stem, _ in stems:
        # "Law office" is not any office, and "law" decides.
        is_vague = stem != stems[-1][0] and _is_latin(stem)
        if tags := _at_end(stem, known.names, longer_than=int(is_vague)):
            yield Meaning(tags, END_OF_NAME if "shops" not in endings else HINT)
    stem = stems[-1][0]
    if _MEDICAL.fullmatch(stem[-1]):
        yield Meaning(known.names["doctor",], END_OF_NAME)
    if phrase in known.foreign:
        yield Meaning(known.foreign[phrase], END_OF_NAME)
    hints = [
        *(known.terms.get(each) for each in (phrase, stem)),
        *((ending,) for ending in endings if "=" in ending),
        _sport(stem, is_club=phrase[-1] == "club"),
        _is_latin(stem) and _last(stem, known.names),
        _is_latin(stem) and _at_end(phrase, known.names),
    ]
    yield from (Meaning(tags, HINT) for tags in hints if tags)


def _stems(phrase: Phrase) -> Iterator[tuple[Phrase, Phrase]]:
    """The phrase, then what is left as each vague ending is taken off, with that ending."""
    endings = vocabulary().endings
    yield phrase, ()
    while size := next((n for n in (2, 1) if len(phrase) > n and phrase[-n:] in endings), 0):
        phrase, ending = phrase[:-size], phrase[-size:]
        if phrase[-1] == "and" and len(phrase) > 1:
            phrase = phrase[:-1]
        yield phrase, ending


def _at_end(phrase: Phrase, known: Phrases, longer_than: int = 0) -> Tags | None:
    """The longest known phrase at the end. One Chinese character means too many things."""
    for start in range(len(phrase) - longer_than):
        end = phrase[start:]
        if end in known and (start == 0 or len(end) > 1 or _is_latin(end)):
            return known[end]
    return None


def _last(phrase: Phrase, known: Phrases) -> Tags | None:
    """The known phrase that ends last."""
    ends = range(len(phrase), 0, -1)
    return next(filter(None, (_at_end(phrase[:end], known) for end in ends)), None)


def _sport(stem: Phrase, *, is_club: bool) -> Tags | None:
    if not _last(stem, vocabulary().details["sport"]):
        return None
    return ("club=sport" if is_club else "leisure=sports_centre",)


def _with_detail(tags: Tags, phrase: Phrase) -> Tags:
    for key, refined in _DETAIL_KEYS.items():
        if tags[0] not in refined:
            continue
        detail = _last(phrase, vocabulary().details[key])
        is_national = phrase[1:] == ("restaurant",) and _NATIONAL.fullmatch(phrase[0])
        if key == "cuisine" and is_national and not detail:
            detail = (f"cuisine={phrase[0]}",)
        if detail and not any(tag.startswith(f"{key}=") for tag in tags):
            return (*tags, *detail)
    return tags


def _is_latin(phrase: Phrase) -> bool:
    return phrase[-1].isascii()
