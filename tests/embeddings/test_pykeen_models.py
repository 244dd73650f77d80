import gc

import numpy as np
import pytest

from urbankg.embeddings.kr_ear.vocabulary import as_table
from urbankg.embeddings.methods import settings_of
from urbankg.embeddings.pykeen_models import MODELS, embed_with_pykeen
from urbankg.embeddings.triples import Triples
from urbankg.errors import InputError

IDS = [f"r{n:02}" for n in range(40)]
TRIPLES = Triples(
    as_table([(a, "nearby", b) for n, a in enumerate(IDS) for b in IDS[n % 4 :: 4] if a != b]),
    as_table([(name, "cafes", ["1", "2-3"][n % 2]) for n, name in enumerate(IDS)]),
)


@pytest.fixture(autouse=True)
def _quick_collections():
    """PyKEEN collects garbage after each epoch, and would walk every imported module."""
    gc.freeze()
    yield
    gc.unfreeze()


def embed(model, **options):
    settings = settings_of("pykeen", {"dimensions": 16, "epochs": 1, "negatives": 2} | options)
    for name in ("triples", "objects", "level"):
        del settings[name]
    return embed_with_pykeen(model, TRIPLES, [*IDS, "alone"], seed=0, **settings)


# PyKEEN 1.11 cannot construct DistMultLiteralGated at all.
@pytest.mark.parametrize("model", sorted(MODELS.keys() - {"DistMultLiteralGated"}))
def test_every_model_gives_real_vectors(model):
    matrix = embed(model).regions.matrix
    assert matrix.dtype == np.float32
    assert matrix.shape[1] <= 4 * 16
    assert matrix.any(axis=1).tolist() == [True] * 40 + [False]


def test_transe_finds_held_out_links_and_repeats_itself():
    first, second = (embed("TransE", epochs=25, learning_rate=0.05, evaluate=True) for _ in "ab")
    assert first.summary["links"]["hits@10"] > 0.9
    np.testing.assert_array_equal(first.regions.matrix, second.regions.matrix)


def test_settings_that_a_model_cannot_take():
    with pytest.raises(InputError, match="cannot train ConvE with 1 dimensions"):
        embed("ConvE", dimensions=1)
