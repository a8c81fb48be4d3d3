import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from nikcore import WhitenedNetwork, WhitenedRegressor
from nikcore.columns.coding import FrameCoding
from nikcore.storage.state import export_network, restore_network
from nikcore.whitened.text_scores import TextScores


def notes(rows, vocabulary=150, seed=0):
    """Every word has an effect of its own, and there are more words than the compact form has coordinates."""
    fixed, random = np.random.default_rng(0), np.random.default_rng((1, seed))
    words = np.array(["".join(fixed.choice(list("abcdefghijklmnopqrstuvwxyz"), 6)) for _ in range(vocabulary)])
    chosen = random.integers(0, vocabulary, (rows, 5))
    X = pd.DataFrame({"note": [" ".join(row) for row in words[chosen]], "size": random.normal(size=rows)})
    return X, fixed.normal(size=vocabulary)[chosen].sum(axis=1)


def scores(X, y, context=None):
    fitted = TextScores.fit(FrameCoding.fit(X), X.take, y, np.ones(len(y)), context)
    return fitted, fitted(X, context)[:, 0]


def test_the_slopes_are_a_ridges():
    X, y = notes(400)
    y = np.sign(y)
    fitted = scores(X, y)[0]
    ((_, features),) = fitted.coding.ngrams[0].blocks(X["note"].tolist())
    kernel, found = (features @ features.T).toarray(), fitted.coding(X)[:, 0]
    ridges = [kernel @ np.linalg.solve(kernel + a * np.eye(400), (y - y.mean()) / y.std()) for a in (4, 1, 0.25, 0.06)]
    assert min(np.abs(each - found).max() for each in ridges) < 0.03


@pytest.mark.parametrize("leaving", ["copies", "groups", "times"])
def test_a_rows_score_does_not_see_the_labels_that_are_left_out_with_it(leaving):
    X, y = notes(300)
    X, y, context = pd.concat([X, X[:100]]), np.sign(np.append(y, y[:100])), np.full((400, 2), np.nan)
    context[:, int(leaving == "times")] = np.arange(400) if leaving == "times" else np.arange(400) // 20
    changed = {"copies": [7, 307], "groups": np.arange(20), "times": np.arange(360, 400)}[leaving]
    before, after = (
        scores(X, np.where(np.isin(np.arange(400), changed), sign, y), None if leaving == "copies" else context)[1]
        for sign in (-1.0, 1.0)
    )
    after *= np.abs(before[changed]).sum() / np.abs(after[changed]).sum()  # the labels' deviation is their unit
    np.testing.assert_allclose(after[changed], before[changed], atol=0.03)
    assert before[changed].all()


def test_many_words_are_learnt_and_a_stored_model_answers_the_same():
    (X, y), (new, truth) = notes(700), notes(300, seed=1)
    model = WhitenedRegressor(random_state=0).fit(X, y)
    assert model.score(new, truth) > 0.9
    np.testing.assert_array_equal(restore_network(*export_network(model)).predict(new), model.predict(new))


def test_a_useless_text_costs_nothing():
    X = notes(1200)[0]
    y = 2 * X["size"] + np.random.default_rng(5).normal(size=1200)
    fits = [(WhitenedRegressor(random_state=0).fit(part[:500], y[:500]), part[500:]) for part in (X, X[["size"]])]
    with_text, without = (np.std(model.predict(new) - y[500:]) for model, new in fits)
    assert with_text < 1.02 * without


def test_repeated_names_do_not_betray_their_labels():
    names, random = notes(150)[0]["note"].str[:13].to_numpy(), np.random.default_rng(1)
    which = random.integers(0, 150, 2000)
    X = pd.DataFrame({"name": names[which], "size": random.normal(size=2000)})
    y = random.normal(size=150)[which] + random.normal(size=2000)
    model = WhitenedRegressor(random_state=0).fit(X[:1000], y[:1000])
    lower, upper = model.predict_interval(X[1000:], coverage=0.9)
    assert model.coding_.ngrams[0] is not None
    assert np.std(model.predict(X[1000:]) - y[1000:]) < 1.2
    assert np.mean((lower <= y[1000:]) & (y[1000:] <= upper)) > 0.86


def test_dask_gives_the_coding_that_memory_does():
    dd = pytest.importorskip("dask.dataframe")
    X, y = notes(600, vocabulary=40)
    y, groups = np.array(["low", "mid", "top"])[np.digitize(y, [-1, 1])], np.arange(600) // 10
    spread = dd.from_pandas(X.assign(y=y), npartitions=3)
    on_dask = WhitenedNetwork(random_state=0).fit(spread.drop(columns="y"), spread["y"], groups=groups)
    in_memory = WhitenedNetwork(random_state=0).fit(X, y, groups=groups)
    np.testing.assert_allclose(on_dask.coding_(X), in_memory.coding_(X), atol=1e-4)
    assert np.mean(on_dask.predict(X) == in_memory.predict(X)) > 0.9


def test_the_scores_of_many_classes_do_not_drown_an_embedding():
    X, random = notes(900)[0][["note"]], np.random.default_rng(2)
    y = random.integers(0, 30, 900)
    X["note"] += [f" {'abcdefghijklmnopqrstuvwxyz1234'[each] * 4}" * (random.random() < 0.5) for each in y]
    X["meaning"] = list(random.normal(size=(30, 200))[y] + 3 * random.normal(size=(900, 200)))
    both, alone = (
        log_loss(y[600:], WhitenedNetwork(random_state=0).fit(part[:600], y[:600]).predict_proba(part[600:]))
        for part in (X, X[["meaning"]])
    )
    assert both < alone
