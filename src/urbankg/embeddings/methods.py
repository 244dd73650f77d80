"""Every embedding method behind one function. A method's libraries load only when it runs."""

from typing import Any

import numpy as np

from urbankg.embeddings.tag_spaces.objects import count_in_regions, region_ids
from urbankg.embeddings.tag_spaces.pooling import tfidf, unit_rows, weighted_means
from urbankg.embeddings.tag_spaces.space import TAG_SPACES, Blocks, tag_space
from urbankg.embeddings.triples import KINDS, read_triples
from urbankg.embeddings.vectors import Embedding, TooSmallError, Vectors
from urbankg.errors import InputError
from urbankg.extras import require_extra
from urbankg.kg.evidence import Evidence
from urbankg.options import check_positive, flag, one_of, with_values

PYKEEN = "pykeen"
MIN_REGIONS = 3

_WORDS = {"objects": "pois", "level": 2}
_SPACE = {
    **_WORDS,
    "corpus": "nearest",
    "neighbours": 30,
    "radius": 1000,
    "window": 5,
    "dimensions": 100,
}
_TRIPLES = {"triples": ",".join(KINDS), "objects": "all", "level": 2, "device": "auto"}

# The options of each method, with their defaults.
METHODS: dict[str, dict[str, Any]] = {
    "kr-ear": {
        **_TRIPLES,
        "dimensions": 64,
        "norm": 2,
        "epochs": 20,
        "learning_rate": 0.3,
        "batch_size": 2048,
        "negatives": 128,
        "evaluate": False,
    },
    PYKEEN: {
        **_TRIPLES,
        "dimensions": 64,
        "epochs": 30,
        "learning_rate": 0.01,
        "batch_size": 1024,
        "negatives": 8,
        "evaluate": False,
    },
    "word2vec": {**_SPACE, "epochs": 5, "workers": None},
    "cooccurrence": _SPACE,
    "tfidf": {**_WORDS, "dimensions": 500},
}
METHOD_NAMES = [f"{PYKEEN}:TransE" if name == PYKEEN else name for name in METHODS]


def require_libraries(method: str) -> None:
    """Refuse a method that needs torch where that is not installed. Any other name passes."""
    if method.partition(":")[0].lower() in ("kr-ear", PYKEEN):
        require_extra("torch", f"The embedding {method}")


def method_name(given: str) -> str:
    """A method's own spelling: `KR-EAR` is `kr-ear`, and `pykeen:transe` is `pykeen:TransE`."""
    require_libraries(given)
    family, _, model = given.partition(":")
    if family.lower() == PYKEEN:
        from urbankg.embeddings.pykeen_models import model_name

        return f"{PYKEEN}:{model_name(model or 'TransE')}"
    return one_of("method", given, METHOD_NAMES)


def settings_of(method: str, options: dict[str, Any]) -> dict[str, Any]:
    """A method's defaults, overridden by the options that are not None."""
    defaults = METHODS[method.partition(":")[0]]
    given = with_values(**options)
    if foreign := sorted(given.keys() - defaults.keys()):
        raise InputError(
            f"{method} has no option {flag(foreign[0])}. It takes {', '.join(map(flag, defaults))}."
        )
    return defaults | given


def embed(
    evidence: Evidence,
    regions: str,
    method: str,
    *,
    seed: int = 0,
    blocks: Blocks | None = None,
    **options: Any,
) -> Embedding:
    """Vectors for every region of a set, in the order of their ids. Nothing is stored."""
    method = method_name(method)
    settings = settings_of(method, options)
    ids = region_ids(evidence, regions)
    if method in TAG_SPACES:
        space = tag_space(evidence, method, blocks=blocks, seed=seed, **settings)
        counts = count_in_regions(evidence, regions, settings["objects"], settings["level"])
        return Embedding(Vectors(ids, weighted_means(counts, space)), tags=space)
    if method == "tfidf":
        return _tfidf(evidence, regions, ids, **settings)
    if len(ids) < MIN_REGIONS:
        raise TooSmallError(f"{len(ids)} region{'s' * (len(ids) != 1)}", str(MIN_REGIONS))
    kinds, objects, level = (settings.pop(name) for name in ("triples", "objects", "level"))
    triples = read_triples(evidence, regions, kinds=kinds, objects=objects, level=level)
    triples = triples.without_rare_attributes()
    if method == "kr-ear":
        from urbankg.embeddings.kr_ear.regions import embed_regions

        return embed_regions(triples, ids, seed=seed, **settings)
    from urbankg.embeddings.pykeen_models import embed_with_pykeen

    return embed_with_pykeen(method.partition(":")[2], triples, ids, seed=seed, **settings)


def _tfidf(
    evidence: Evidence, regions: str, ids: list[str], *, objects: str, level: int, dimensions: int
) -> Embedding:
    """One column for each of the most widespread words; rows have length 1."""
    check_positive(dimensions=dimensions)
    counts = count_in_regions(evidence, regions, objects, level)
    if not counts.words:
        raise TooSmallError("no region holds a tagged object", "some")
    spread = np.bincount(counts.matrix.indices)
    kept = np.sort(np.argsort(-spread, kind="stable")[:dimensions])
    matrix = unit_rows(tfidf(counts.matrix)[:, kept]).toarray()
    return Embedding(Vectors(ids, matrix), columns=[counts.words[column] for column in kept])
