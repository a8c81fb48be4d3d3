import numpy as np
import pytest
from sklearn.linear_model import Ridge

from nikcore.ridge import RidgePath

RIDGES = np.array([1e-3, 0.5, 40.0])


def problem(rows, columns):
    rng = np.random.default_rng(0)
    return rng.normal(3, 1, (rows, columns)), np.eye(3)[rng.integers(3, size=rows)]


def refitted_scores(features, targets, ridge):
    rows = np.arange(len(features))
    models = (Ridge(ridge).fit(features[rows != row], targets[rows != row]) for row in rows)
    return np.array([model.predict(features[[row]])[0] for row, model in zip(rows, models, strict=True)])


@pytest.mark.parametrize("columns", [4, 40])
def test_both_forms_give_the_scores_of_a_model_refitted_without_each_row(columns):
    features, targets = problem(20, columns)
    expected = np.array([refitted_scores(features, targets, ridge) for ridge in RIDGES])
    blocks = [(features[:7], targets[:7]), (features[7:], targets[7:])]

    by_kernel = RidgePath.from_kernel(features @ features.T, targets)
    by_blocks = RidgePath.from_blocks(blocks, features[3:9], targets[3:9])

    np.testing.assert_allclose(by_kernel.leave_one_out(RIDGES), expected, atol=1e-6)
    np.testing.assert_allclose(by_blocks.leave_one_out(RIDGES), expected[:, 3:9], atol=1e-6)


@pytest.mark.parametrize("columns", [4, 40])
@pytest.mark.parametrize("ridge", RIDGES)
def test_both_forms_predict_as_scikit_learn_does(columns, ridge):
    features, targets = problem(20, columns)
    new = np.random.default_rng(1).normal(size=(5, columns))
    expected = Ridge(ridge).fit(features, targets).predict(new)

    dual, dual_intercept = RidgePath.from_kernel(features @ features.T, targets).solve(ridge)
    primal, intercept = RidgePath.from_blocks([(features, targets)], features[:2], targets[:2]).solve(ridge)

    np.testing.assert_allclose(new @ features.T @ dual + dual_intercept, expected, atol=1e-6)
    np.testing.assert_allclose(new @ primal + intercept, expected, atol=1e-6)


def test_noise_gets_the_heaviest_penalty_and_a_clean_signal_the_lightest():
    features, noise = problem(60, 20)
    kernel = features @ features.T
    assert RidgePath.from_kernel(kernel, noise).choose(RIDGES).ridge == RIDGES[-1]
    assert RidgePath.from_kernel(kernel, features[:, :3]).choose(RIDGES).ridge == RIDGES[0]
