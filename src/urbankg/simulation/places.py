"""The real places that simulated users go to."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from urbankg.analytics.interests.attractions import read_attractions
from urbankg.errors import InputError, unknown
from urbankg.ingest.tiles.grid import tile_position
from urbankg.kg.evidence import Evidence

LEAST_PLACES = 8  # of a type that is planted by default
# Users pan along these, in place of jumping to the next target.
RIVERS = ("waterway=river", "waterway=canal", "waterway=stream", "natural=coastline")


@dataclass(frozen=True)
class Destinations:
    """The spots of each planted type, and those that noise goes to: any POI and any road."""

    interests: dict[str, list[str]]
    spots: dict[str, np.ndarray]
    anywhere: list[np.ndarray]

    @classmethod
    def of(
        cls, evidence: Evidence, interests: Mapping[str, Sequence[str]] | None, seed: int
    ) -> Destinations:
        attractions = read_attractions(evidence)
        known = set(attractions["word_2"])
        interests = interests or _four_domains(evidence, known, seed)
        spots = {}
        for domain, words in interests.items():
            if not words:
                raise InputError(f"Give the domain {domain!r} a type, as in amenity=school.")
            for word in words:
                if word not in known:
                    raise unknown("type", word, known)
                spots[word] = _spots(attractions.filter(pl.col("word_2") == word))
        anywhere = [_spots(evidence.places(label)) for label in ("POI", "Road")]
        planted = {domain: list(words) for domain, words in interests.items()}
        return cls(
            planted, spots, [each for each in anywhere if len(each)] or [_spots(attractions)]
        )


def _four_domains(evidence: Evidence, known: set[str], seed: int) -> dict[str, list[str]]:
    """One follows a river, and two share a type. Types are drawn among the kinds of named POI."""
    named = evidence.places("POI", ["name"]).join(evidence.words(), on="id")
    kinds = named.group_by("word").agg(named=pl.col("name").count(), size=pl.len())
    usual = kinds.filter(pl.col("named") >= LEAST_PLACES, 2 * pl.col("named") > pl.col("size"))
    if usual.height < 5:
        raise InputError(
            "The graph has too few kinds of POI to plant interests. Use a larger area, or name "
            "them with --interest."
        )
    shared, first, second, third, spare = random.Random(seed).sample(sorted(usual["word"]), 5)
    return {
        "river.example": [next((word for word in RIVERS if word in known), spare)],
        "one.example": [first, shared],
        "two.example": [second, shared],
        "three.example": [third],
    }


def _spots(places: pl.DataFrame) -> np.ndarray:
    x, y = tile_position(places["lon"].to_numpy(), places["lat"].to_numpy(), 0)
    return x + 1j * y
