"""Finding the places and the tags that are alike."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING

import polars as pl

from urbankg.api.handle import GraphHandle
from urbankg.errors import InputError
from urbankg.files import PathLike, check_output
from urbankg.kg.frames import to_geoframe
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind
from urbankg.options import check_positive
from urbankg.progress import notice

if TYPE_CHECKING:
    import pandas as pd

    from urbankg.embeddings.place_lookup import Place
    from urbankg.embeddings.similarity import TagIndex

_COOCCURRENCE = "the tags that occur around them (cooccurrence)"


def similar(
    kg: GraphHandle,
    target: str | tuple[float, float],
    *,
    count: int = 10,
    radius: float | None = None,
    without: str | Sequence[str] = (),
    embedding: str | None = None,
    region_set: str | None = None,
    out: PathLike | None = None,
) -> pd.DataFrame:
    """What is most like a place, a region or a tag. `attrs["compared_by"]` says how it is measured.

    A place is a name, an id such as "node/1" or (lon, lat). Its surroundings within `radius` metres
    (300) are compared with those of other sites, none of which has a tag of `without` that near.
    Regions and tags are compared by `embedding`, or the latest one made from tags, or one that is
    computed and not stored. With `radius` or `without`, a region stands for its middle.
    """
    from urbankg.embeddings import stored
    from urbankg.report.files.tables import check_format, write_table

    check_positive(count=count)
    if out is not None:
        check_format(out)
    text = ",".join(map(str, target)) if isinstance(target, tuple | list) else str(target).strip()
    without = [without] if isinstance(without, str) else list(without)
    is_site_search = radius is not None or bool(without)
    if embedding and is_site_search:
        raise InputError("--radius and --without compare mapped objects. Leave out --embedding.")
    with kg.reading() as graph:
        if embedding and not region_set:
            region_set = stored.embedding_layer(graph, embedding).inputs[0]
        layer = graph.region_set(region_set) if region_set else graph.latest(Kind.REGIONS)
        regions = graph.nodes("Region", ["key"], layers=[layer.name] if layer else [])
        region = regions.filter((pl.col("key") == text) | (pl.col("id") == text))["id"].first()
        if layer and region and not is_site_search:
            table = _regions(graph, layer.name, str(region), count, embedding)
        else:
            found = _place_or_tag(
                graph, str(region or text), embedding, is_site_search, regions["key"]
            )
            if isinstance(found, tuple):
                table = _tags(graph, *found, count)
            else:
                table = _sites(graph, found, radius, without, count)
    if out is not None:
        write_table(table, out)
    return table


def _regions(
    graph: Graph, regions: str, region: str, count: int, embedding: str | None
) -> pd.DataFrame:
    from urbankg.embeddings import similarity

    found = similarity.similar_regions(graph, regions, region, count=count, embedding=embedding)
    if found.is_empty():
        notice(f"Nothing is known of {region!r} that another region could share.")
    table = to_geoframe(found)
    name = similarity.region_embedding(graph, regions, embedding)
    table.attrs = {
        "compared_by": _embedding_text(graph, name, "the tags of their objects (TF-IDF)")
    }
    return table


def _tags(graph: Graph, tags: TagIndex, word: str, count: int) -> pd.DataFrame:
    table = tags.similar(word, count).to_pandas().set_index("id")
    table.attrs = {"compared_by": _embedding_text(graph, tags.embedding, _COOCCURRENCE)}
    return table


def _sites(
    graph: Graph, place: Place, radius: float | None, without: list[str], count: int
) -> pd.DataFrame:
    import geopandas as gpd

    from urbankg.embeddings.site_search import RADIUS, similar_sites

    radius = RADIUS if radius is None else radius
    found = similar_sites(graph, place, radius=radius, without=without, count=count)
    if found.height < count:
        notice(f"Only {found.height} sites qualify. A smaller --radius leaves room for more.")
    points = gpd.points_from_xy(found["lon"].to_numpy(), found["lat"].to_numpy(), crs=4326)
    table = gpd.GeoDataFrame(found.to_pandas().set_index("id"), geometry=points)
    which = f"{place.name} ({place.id})" if place.id and place.id != place.name else place.name
    table.attrs = {"compared_by": f"the POIs, buildings and roads within {radius:g} m of {which}"}
    return table


def _place_or_tag(
    graph: Graph, text: str, embedding: str | None, is_site_search: bool, regions: pl.Series
) -> Place | tuple[TagIndex, str]:
    """Text that is both a tag and a name, such as "Cafe", is a tag unless sites are asked for."""
    from urbankg.embeddings import similarity
    from urbankg.embeddings.place_lookup import PlaceLookup, parse_coordinates

    if (place := parse_coordinates(text)) is None:
        lookup, near, remark = PlaceLookup(graph), [], ""
        matches = lookup.matches(text)
        if not is_site_search and (matches.is_empty() or similarity.is_tag(graph, text)):
            try:
                tags = similarity.TagIndex(graph, embedding)
            except InputError as error:
                remark = f" {error}"
            else:
                if word := similarity.find_word(tags.words, text):
                    return tags, word
                near = similarity.near_words(tags.words, text)
        if matches.is_empty():
            near += get_close_matches(text, regions.to_list(), n=3) + lookup.near_names(text)
            what, fix = "place", "Give a name, an id or lon,lat"
            if not is_site_search:
                what, fix = "place, region or tag", f"{fix}, or a tag like amenity=cafe"
            raise InputError(f"Unknown {what} {text!r}. {_hint(near, f'{fix}.')}{remark}")
        place = lookup.one(text, matches)
    if embedding:
        raise InputError(
            f"--embedding compares regions or tags, and {text!r} is a place. Leave it out."
        )
    return place


def _embedding_text(graph: Graph, name: str | None, default: str) -> str:
    return f"the embedding {name!r} ({graph.layer(name).settings['method']})" if name else default


def similar_in_cities(
    kg: GraphHandle,
    tags: str | Sequence[str],
    others: Sequence[PathLike] | Mapping[str, PathLike] = (),
    *,
    count: int = 5,
    embedding: str | None = None,
) -> pd.DataFrame:
    """Each tag's neighbours by rank: a column for this graph, and one for each of `others`.

    Columns are named by the keys of a mapping, or else after each graph's first source.
    """
    import pandas as pd

    from urbankg.embeddings import similarity

    tags = [tags] if isinstance(tags, str) else list(dict.fromkeys(tags))
    titled = others.items() if isinstance(others, Mapping) else [("", db) for db in others]
    columns: dict[str, dict[tuple[str, int], str]] = {}
    vocabulary, measures = [], []
    for title, city in [("", kg), *((title, GraphHandle(db)) for title, db in titled)]:
        with city.reading() as graph:
            index = similarity.TagIndex(graph, embedding)
            measures.append(_embedding_text(graph, index.embedding, _COOCCURRENCE))
            vocabulary.append(index.words)
            title = title or (graph.of_kind(Kind.OSM) or graph.of_kind(Kind.POIS))[0].name
            cells = columns[f"{title} ({len(columns) + 1})" if title in columns else title] = {}
            for tag in tags:
                if word := similarity.find_word(index.words, tag):
                    found = index.similar(word, count)["id"]
                    cells |= {(tag, rank): near for rank, near in enumerate(found, 1)}
    rows = pd.MultiIndex.from_product([tags, range(1, count + 1)], names=["tag", "rank"])
    table = pd.DataFrame(columns, index=rows).dropna(how="all")
    table.attrs = {"compared_by": "; ".join(dict.fromkeys(measures))}
    for tag in tags:
        if not any(similarity.find_word(words, tag) for words in vocabulary):
            raise _not_found(tag, similarity.near_words(pl.concat(vocabulary), tag))
    return table


def plot_tags(
    kg: GraphHandle,
    out: PathLike,
    *,
    embedding: str | None = None,
    highlight: Sequence[str] = (),
    seed: int = 0,
) -> pd.DataFrame:
    """Draw the tag space by t-SNE, with some tags ringed, and return the drawn positions."""
    from urbankg.embeddings import similarity
    from urbankg.report.maps.context import attribution
    from urbankg.report.plots.tag_space import check_picture, draw_tag_space

    check_picture(out)
    check_output(out)
    with kg.reading() as graph:
        tags, credit = similarity.TagIndex(graph, embedding), attribution(graph)
    words, vectors = tags.words, tags.space.matrix
    marked = []
    for tag in highlight:
        if (word := similarity.find_word(words, tag)) is None:
            raise _not_found(tag, similarity.near_words(words, tag))
        marked.append(word)
    drawn = draw_tag_space(words, vectors, out, marked=marked, credit=credit, seed=seed)
    return drawn.to_pandas().set_index("id")


def _not_found(tag: str, near: list[str]) -> InputError:
    fix = (
        "Give tags of the mapped POIs, such as amenity=cafe. Put a name of several words in quotes."
    )
    return InputError(f"Unknown tag {tag!r}. {_hint(near, fix)}")


def _hint(near: list[str], otherwise: str) -> str:
    return f"Did you mean {' or '.join(near[:5])}?" if near else otherwise
