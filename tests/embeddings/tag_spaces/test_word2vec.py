import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.embeddings.tag_spaces.test_tag_spaces import places, three_quarters
from urbankg.embeddings.tag_spaces import windows, word2vec
from urbankg.embeddings.tag_spaces.corpora import NearestCorpus, Sentences
from urbankg.embeddings.tag_spaces.windows import WordContexts


@pytest.mark.parametrize("contexts", [[[0], [1], [2]], [[0, -1], [0, 1], [2, 2]]], ids=str)
def test_scores_converge_to_the_shifted_log_ratio(contexts):
    """The loss is least where h·u = ln(P(target | context) / (k P(noise))) (Levy and Goldberg)."""
    counts = np.array([[6, 3, 1], [1, 1, 8], [3, 4, 3]]) * 1000
    noise, contexts = np.array([0.5, 0.25, 0.25]), np.array(contexts)
    rows, targets = np.indices((3, 3)).reshape(2, -1).repeat(counts.ravel(), axis=1)
    model = word2vec.Word2Vec(noise, 8, np.random.default_rng(0))
    model.fit([WordContexts(contexts[rows], targets)], epochs=20)
    hidden = np.array([model.inputs.vectors[row[row >= 0]].mean(axis=0) for row in contexts])
    expected = np.log(counts / 10_000 / (word2vec.NEGATIVES * noise))
    np.testing.assert_allclose(hidden @ model.outputs.vectors.T, expected, atol=0.05)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=4), st.sampled_from([1, 5, 40]))
def test_a_context_lies_within_the_window_and_the_sentence(lengths, window):
    text = Sentences(np.arange(sum(lengths)), np.array(lengths))
    everything = np.ones(sum(lengths))
    examples, sentence = windows.windows(text, window, everything, np.random.default_rng(0))
    assert sentence.tolist() == [n for n, length in enumerate(lengths) for _ in range(length)]
    for target, row in zip(examples.targets, examples.contexts, strict=True):
        mates = set(np.flatnonzero(sentence == sentence[target])) - {target}
        context = row[row >= 0].tolist()
        assert len(set(context)) == len(context)
        assert mates & {target - 1, target + 1} <= set(context) <= mates
        assert all(abs(word - target) <= window for word in context)


@pytest.mark.parametrize("skip_gram", [False, True])
def test_sampling_thins_common_words_and_keeps_rare_ones(monkeypatch, skip_gram):
    monkeypatch.setattr(windows, "SUBSAMPLING", 1)
    town = three_quarters(3000)
    town[0, "word"] = "zoo"

    def contexts(limit):
        monkeypatch.setattr(windows, "EXAMPLES_PER_WORD", limit)
        options = {"epochs": 2, "skip_gram": skip_gram, "random": np.random.default_rng(0)}
        samples = windows.sample_examples(NearestCorpus(town), **options)
        return np.vstack([sample.contexts for sample in samples])

    full, thinned = contexts(1e9), contexts(1000)
    assert len(thinned) < len(full) / 10
    assert (thinned == 9).sum() == pytest.approx((full == 9).sum(), rel=0.2)


def test_threads_do_not_change_the_vectors_and_the_seed_does():
    def learn(workers, seed):
        corpus = NearestCorpus(three_quarters(), workers=workers)
        return word2vec.train(corpus, dimensions=8, epochs=1, skip_gram=False, seed=seed)

    assert np.array_equal(learn(1, 0), learn(3, 0))
    assert not np.array_equal(learn(1, 0), learn(1, 1))


@pytest.mark.parametrize("skip_gram", [False, True])
def test_a_word_without_neighbours_gets_zeros(skip_gram):
    corpus = NearestCorpus(places([0.0] * 40 + [1.0], [0.0] * 41, [*"abcd" * 10, "far"]))
    vectors = word2vec.train(corpus, dimensions=4, epochs=5, skip_gram=skip_gram, seed=0)
    assert vectors.any(axis=1).tolist() == [True] * 4 + [False]


def test_vec_files_hold_the_stored_vectors_exactly(helsinki, tmp_path):
    helsinki.embed("word2vec", dimensions=4, epochs=1, tags_out=tmp_path / "tags.VEC")
    stored = helsinki.embedding("word2vec", tags=True)
    header, *lines = (tmp_path / "tags.VEC").read_text(encoding="utf-8").splitlines()
    read = pd.DataFrame([line.split(" ") for line in lines]).set_index(0).astype("float32")
    assert header == f"{len(stored)} 4"
    assert list(read.index) == [tag.replace(" ", "_") for tag in stored.index]
    np.testing.assert_array_equal(read, stored)
