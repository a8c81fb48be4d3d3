import uuid
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from nikcore import WhitenedNetwork
from nikcore.columns.coding import FrameCoding
from nikcore.columns.ngrams import NgramColumn
from nikcore.columns.summaries import merge_summaries, summarize
from nikcore.columns.text import LONGEST_TEXT, words
from nikcore.methods import METHODS
from nikflows.data.dataset import load_dataset
from nikflows.data.features.preprocess import Preprocessor

SCRIPTS = {
    "english": (" ", ["the", "room", "was", "clean", "and", "staff", "came", "early", "today"], ["fine", "awful"]),
    "hindi": (" ", ["कमरा", "साफ़", "था", "और", "लोग", "आज", "जल्दी", "आए"], ["मिला", "मेला"]),
    "thai": ("", ["ห้อง", "สะอาด", "และ", "พนักงาน", "มา", "เร็ว", "วันนี้", "มาก"], ["ดี", "แย่"]),
    "chinese": ("", ["房间", "干净", "而且", "员工", "今天", "来得", "很早", "我们"], ["好", "差"]),
}


def reviews(script="english", rows=300):
    """One word in each gives the class."""
    space, filler, verdicts = SCRIPTS[script]
    random = np.random.default_rng(0)
    y = random.integers(0, 2, rows)
    texts = [space.join(random.permutation([*random.choice(filler, 5), verdicts[each]])) for each in y]
    return pd.DataFrame({"review": texts}), y


def products(rows=200):
    random = np.random.default_rng(0)
    kinds = random.choice(["Hammer", "Kettle", "Ladder", "Pillow", "Carpet"], rows)
    return [f"{kind} K{number}" for kind, number in zip(kinds, random.permutation(900), strict=False)]


def test_the_features_are_tfidf_and_the_coordinates_give_their_kernel():
    texts = reviews(rows=400)[0]["review"].drop_duplicates().tolist()
    column, kernel = NgramColumn.fit(pd.Series(1, texts), 1000), 0
    sorts = {"char_wb": ((1, 4), column.characters), "word": ((1, 2), column.phrases)}
    for analyzer, (sizes, kept) in sorts.items():
        options = {"analyzer": analyzer, "ngram_range": sizes, "sublinear_tf": True, "smooth_idf": False}
        matrix = TfidfVectorizer(vocabulary=kept, **options).fit_transform(texts)
        kernel += (matrix @ matrix.T).toarray() / 2
    ((_, features),) = column.blocks(texts)
    np.testing.assert_allclose((features @ features.T).toarray(), kernel, atol=1e-5)
    compact = FrameCoding((column,))(pd.DataFrame({"review": [*texts, None, "???"]}))
    assert column.width == len(texts) // 5
    assert np.abs(compact[:-2] @ compact[:-2].T - kernel).mean() < 0.03
    assert not compact[-2:].any()


@pytest.mark.parametrize("script", SCRIPTS)
def test_one_word_is_found_in_any_script(script):
    X, y = reviews(script)
    assert WhitenedNetwork(random_state=0).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.93


def test_a_word_keeps_its_vowel_signs_and_loses_its_punctuation():
    assert words("खाना ठीक था। (really!) 很好吃。") == ["खाना", "ठीक", "था", "really", "很好", "吃"]


def test_no_n_gram_of_fewer_than_five_distinct_rows_is_kept():
    X = reviews()[0].assign(pay=np.arange(300) / 7)
    X.loc[:3, "review"] += " zzyzx"
    X.loc[:4, "review"] += " quux"
    column = FrameCoding.fit(pd.concat([X] * 5), keep_rows=True).columns[0].names
    assert "quux" in column.phrases
    assert not any("z" in gram for gram in column.characters + column.phrases)


def test_parts_give_the_same_coding_as_the_whole():
    X = reviews()[0].assign(item=pd.Categorical(products(300)))
    parts = reduce(merge_summaries, (summarize(X[start::3]) for start in range(3)))
    np.testing.assert_allclose(FrameCoding.from_summary(parts)(X), FrameCoding.fit(X)(X), atol=1e-5)


def test_untidy_names_keep_their_code_and_gain_n_grams_and_codes_do_not():
    X = pd.DataFrame({"item": ["Gift card"] * 30 + products(170), "code": [f"K{n % 90}" for n in range(200)]})
    coding = FrameCoding.fit(X)
    assert coding.sources[~coding.vectors].tolist() == [0, 1]
    assert (set(coding.sources[coding.vectors]), coding.levels[0]) == ({0}, 1)
    new = Preprocessor.fit(X.astype("category")).transform(X[:3].assign(item=["Kettle Z", "kettle Y", "Ladder Z"]))
    assert np.linalg.norm(new[0] - new[1]) < 0.1 < 1 < np.linalg.norm(new[0] - new[2])


def test_names_that_all_differ_are_text_and_ids_are_left_out():
    random = np.random.default_rng(0)
    table = {
        "item": products(),
        "customer name": products(),
        "token": [str(uuid.UUID(bytes=random.bytes(16))) for _ in range(200)],
        "login": [f"member_{number}" for number in random.permutation(200)],
        "mail": [f"{name.replace(' ', '.')}@example.org" for name in products()],
        "y": ["a", "b"] * 100,
    }
    schema = load_dataset(pd.DataFrame(table)).schema
    assert [(column.name, column.kind) for column in schema.features] == [("item", "text")]
    assert schema.ids == list(table)[:-1]


def test_a_very_long_cell_is_cut_with_a_note():
    X, y = reviews()
    X.loc[7, "review"] = "the room " * LONGEST_TEXT + "awful"
    assert any("cut at 5,000 characters (first on row 8)" in note for note in load_dataset(X.assign(y=y)).warnings)
    whole, cut = FrameCoding.fit(X)(pd.DataFrame({"review": [X.review[7], X.review[7][:LONGEST_TEXT]]}))
    np.testing.assert_array_equal(whole, cut)


def test_a_schema_holds_no_word_that_one_row_has_among_numbers():
    amounts = [*map(str, range(100, 300, 2)), *["pending"] * 5, "ask dr okafor"]
    (column,) = load_dataset(pd.DataFrame({"x": amounts, "y": ["a", "b"] * 53})).schema.features
    assert column.blanks == ["pending"]


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("script", ["english", "chinese"])
def test_catboost_reads_text_as_text(script, task):
    pytest.importorskip("catboost")
    X, y = reviews(script)
    X.loc[[0, 299], "review"] = None
    X["rare"] = [f"{n}a {n}b {n}c" for n in range(300)]
    peer = METHODS["catboost"].build(0, task, iterations=60, keep_rows=False).fit(X[:200], y[:200])
    assert np.mean((peer.predict(X[200:]) > 0.5) == y[200:]) > 0.9
    assert peer.phrases_["x1"] == []


@pytest.mark.parametrize("method", ["catboost", "lightgbm"])
def test_a_peer_keeps_the_levels_of_a_table_of_few_combinations(method):
    pytest.importorskip(method)
    X = pd.DataFrame({"diet": ["a", "b"] * 60 + ["c"], "sex": ["f"] * 60 + ["m"] * 61}, dtype="category")
    peer = METHODS[method].build(0, n_estimators=5, keep_rows=False).fit(X, X["diet"] == "a")
    assert peer.levels_ == {"x0": ["a", "b"], "x1": ["f", "m"]}
