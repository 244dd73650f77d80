"""The graph as the triples of Li et al.: relations between places, and attributes of regions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from urbankg.embeddings.tag_spaces.objects import Counts, count_in_regions, region_ids
from urbankg.kg.evidence import Evidence
from urbankg.options import Names, chosen

KINDS = ("poi", "nearby", "road", "district", "transit")
SCHEMA = {"head": pl.String, "relation": pl.String, "tail": pl.String}
TOTAL = "objects"  # the attribute that every region has, so that being empty is a fact too
ABSENT = "0"
# An attribute of fewer regions costs a matrix of its own and says nothing about likeness.
MIN_REGIONS_PER_ATTRIBUTE = 3


@dataclass(frozen=True)
class Triples:
    """Sorted tables of `head`, `relation` and `tail`. An attribute's tail is its value."""

    relations: pl.DataFrame
    attributes: pl.DataFrame

    def without_rare_attributes(self) -> Triples:
        shared = pl.len().over("relation") >= MIN_REGIONS_PER_ATTRIBUTE
        return Triples(self.relations, self.attributes.filter(shared))

    def sizes(self) -> dict[str, Any]:
        return {
            "relation triples": self.relations.height,
            "attribute triples": self.attributes.height,
        }

    def plain(self) -> pl.DataFrame:
        """One table, for models that know no attributes: each value becomes an entity."""
        values = pl.concat_str("relation", "tail", separator=":")
        return pl.concat([self.relations, self.attributes.with_columns(tail=values)])


def read_triples(
    evidence: Evidence,
    regions: str,
    *,
    kinds: Names = KINDS,
    objects: Names = "all",
    level: int = 2,
) -> Triples:
    """The triples of a region set. No label enters them, and no object that supplies one."""
    kinds = chosen("kind of triple", kinds, KINDS)
    nothing = pl.DataFrame(schema=SCHEMA)
    readers = {"nearby": _nearby, "road": _roads, "district": _districts, "transit": _routes}
    relations = [readers[kind](evidence, regions) for kind in kinds if kind in readers]
    attributes = nothing
    if "poi" in kinds:
        counts = count_in_regions(evidence, regions, objects, level)
        attributes = _frequencies(counts, pl.Series(region_ids(evidence, regions), dtype=pl.String))
    return Triples(
        pl.concat([nothing, *relations]).unique().sort(*SCHEMA), attributes.sort(*SCHEMA)
    )


def log_bins(counts: np.ndarray) -> pl.Series:
    """The names of bins that double in width.

    >>> log_bins(np.array([0, 1, 2, 3, 4, 100])).to_list()
    ['0', '1', '2-3', '2-3', '4-7', '64-127']
    """
    names = pl.Series([ABSENT, "1", *(f"{2**n}-{2 ** (n + 1) - 1}" for n in range(1, 32))])
    return names.gather(np.frexp(counts)[1])


def _frequencies(counts: Counts, ids: pl.Series) -> pl.DataFrame:
    cells = counts.matrix.tocoo()
    words = pl.Series(counts.words, dtype=pl.String).gather(cells.col)
    each = {"head": ids.gather(cells.row), "relation": words, "tail": log_bins(cells.data)}
    total = {"head": ids, "relation": TOTAL, "tail": log_bins(counts.matrix.sum(axis=1))}
    return pl.concat([pl.DataFrame(each), pl.DataFrame(total)])


def _nearby(evidence: Evidence, regions: str) -> pl.DataFrame:
    layers = [regions, *evidence.graph.links(regions)]
    pairs = evidence.graph.edges(("Region", "NEARBY", "Region"), layers=layers)
    return pl.concat(
        [_named(pairs, "source", "nearby", "target"), _named(pairs, "target", "nearby", "source")]
    )


def _roads(evidence: Evidence, regions: str) -> pl.DataFrame:
    streets = evidence.places("Road", ["street"]).drop_nulls("street")
    crossing = evidence.members("Road", regions).join(streets, on="id")
    crossing = crossing.with_columns(street="street/" + pl.col("street"))
    return _named(crossing, "region", "has_road", "street")


def _routes(evidence: Evidence, regions: str) -> pl.DataFrame:
    calls = evidence.graph.edges(("Route", "STOPS_AT", "Stop"))
    served = evidence.members("Stop", regions).join(calls, left_on="id", right_on="target")
    return _named(served, "region", "served_by", "source")


def _districts(evidence: Evidence, regions: str) -> pl.DataFrame:
    graph = evidence.graph
    found = [graph.edges(("Region", "BELONGS_TO", "District"), layers=graph.links(regions))]
    parents = graph.edges(("District", "BELONGS_TO", "District"))
    while (above := parents["source"].is_in(found[-1]["target"].implode())).any():
        found.append(parents.filter(above))
        parents = parents.filter(~above)
    return _named(pl.concat(found), "source", "belongs_to", "target")


def _named(rows: pl.DataFrame, head: str, relation: str, tail: str) -> pl.DataFrame:
    return rows.select(head=head, relation=pl.lit(relation), tail=tail)
