"""Finding the place that a user means by an id, a name or a pair of coordinates."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process

from urbankg.errors import InputError
from urbankg.geometry import on_globe
from urbankg.kg.evidence import Evidence
from urbankg.kg.graph import Graph
from urbankg.kg.schema import NODES
from urbankg.kg.views.names import names_at

# Of several objects with one name, the first of these labels is meant.
_LABELS = ("POI", "Feature", "Stop", "Building", "Parcel", "District", "Road", "Region")
_ONE_PLACE_METRES = 300  # namesakes this close together are parts of one place
_LISTED = 8
_NUMBER = r"\s*([-+]?\d+(?:\.\d*)?)\s*"
_PAIR = re.compile(rf"\(?{_NUMBER}[,; ]{_NUMBER}\)?")


@dataclass(frozen=True)
class Place:
    name: str
    lon: float
    lat: float
    id: str | None = None


def parse_coordinates(text: str) -> Place | None:
    """
    >>> parse_coordinates("-157.86, 21.3").lon, parse_coordinates("Route 66")
    (-157.86, None)
    """
    pair = _PAIR.fullmatch(text.strip())
    return Place(text.strip(), float(pair[1]), float(pair[2])) if pair else None


class PlaceLookup:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._places = pl.concat(
            (
                graph.nodes(
                    label, [c for c in ("name", "lon", "lat", "key", "street") if c in NODES[label]]
                ).with_columns(label=pl.lit(label))
                for label in _LABELS
            ),
            how="diagonal",
        ).drop_nulls(["lon", "lat"])

    def matches(self, text: str) -> pl.DataFrame:
        """The places with this id, or else this name, or else this id in their own file."""
        counted = Evidence(self._graph, hide_labels=False).places("POI", ())["id"].implode()
        is_repeat = (pl.col("label") == "POI") & ~pl.col("id").is_in(counted)
        is_named = _folded(pl.col("name")) == _folded(pl.lit(text))
        for test in (pl.col("id") == text, is_named & ~is_repeat, is_named, pl.col("key") == text):
            if (found := self._places.filter(test)).height:
                return found.filter(label=found["label"][0])
        return found

    def one(self, text: str, matches: pl.DataFrame) -> Place:
        """The middle one of a place's parts. Namesakes that lie apart are refused."""
        points = on_globe(matches)
        offsets = np.linalg.norm(points - points.mean(axis=0), axis=1)
        distinct = matches.filter(pl.coalesce("street", "id").is_first_distinct())
        if offsets.max() > _ONE_PLACE_METRES and distinct.height > 1:
            listed = distinct.head(_LISTED)
            where = names_at(self._graph, listed)["name"]
            choices = [
                f"{id} ({name})" if name else id
                for id, name in zip(listed["id"], where, strict=True)
            ]
            more = ", ..." if distinct.height > _LISTED else "."
            raise InputError(
                f"{text!r} names {distinct.height} places. Give lon,lat or one of these ids: "
                f"{', '.join(choices)}{more}"
            )
        row = matches.row(int(offsets.argmin()), named=True)
        return Place(row["name"] or text, row["lon"], row["lat"], row["id"])

    def near_names(self, text: str) -> list[str]:
        """The names that a mistyped or shortened one may mean."""
        names = self._places.select(pl.col("name").drop_nulls().unique().sort())
        longer = names.filter(
            _folded(pl.col("name")).str.contains(_folded(pl.lit(text)), literal=True)
        )
        alike = process.extract(
            text, names["name"].to_list(), scorer=fuzz.ratio, processor=str.lower, score_cutoff=80
        )
        found = [*(name for name, _, _ in alike), *sorted(longer["name"], key=len)]
        return list(dict.fromkeys(found))


def _folded(text: pl.Expr) -> pl.Expr:
    """Without case, accents and spacing."""
    plain = text.str.normalize("NFKD").str.to_lowercase().str.replace_all("ß", "ss")
    return plain.str.replace_all(r"[\u0300-\u036f\s]", "")
