"""The closed forms against refitting from scratch."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nikcore.blocks.rows import Rows
from nikcore.hsic import Labels
from nikcore.whitened.activation import SMOOTHING, RadialActivation
from nikcore.whitened.inputs.pool import Witnesses
from nikcore.whitened.metric import LayerMetric
from nikcore.whitened.problem import Problem
from nikcore.whitened.recipe import Recipe
from nikcore.whitened.systems import NystromSystem, over_pool

from .reference import kernel, ridge_scores

SIGMA, RIDGE = 2.0, 0.1
CLASS_WEIGHTS = np.array([0.5, 1.0, 3.0])


def make_problem(x, y, width=3000):
    labels = Labels(np.bincount(y), CLASS_WEIGHTS)
    return Problem.gather(Rows.from_arrays(x, y, 3), labels, width, Recipe(), np.random.default_rng(0))


def with_copies():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 4))
    y = np.digitize(x[:, 0] + 0.5 * rng.normal(size=60), [-0.5, 0.5])
    again = rng.integers(0, 60, 40)
    return np.vstack([x, x[again]]), np.concatenate([y, y[again]])


def system_and_reference(kind, problem, x, y, gaussian):
    """A system, and a function that refits it on some of the original rows."""
    view, witnesses = problem.views[False], problem.folds[0]
    z, weights = problem.encoding(x, False), CLASS_WEIGHTS[y] * problem.pool.weights.sum() / CLASS_WEIGHTS[y].sum()
    centres, used = None, np.ones(len(x), bool)
    if kind == "exact":
        system = problem.exact_system(view, witnesses, SIGMA, gaussian)
    elif kind == "support":
        chosen = np.arange(0, len(view), 2)
        system = problem.support_system(view, witnesses, chosen, SIGMA, gaussian)
        used = (x[:, None] == problem.pool.x[chosen]).all(axis=2).any(axis=1)
    else:
        centres = view[::2]
        activation = RadialActivation(centres, SIGMA, gaussian, SMOOTHING)
        if kind == "nystrom":
            system = problem.pool_system(view, witnesses, activation)
        else:
            system = problem.streamed_system(False, LayerMetric.weighing(np.ones(z.shape[1])), witnesses, activation)
            weights = CLASS_WEIGHTS[y] * len(view) / len(x)

    def refit(rows, at):
        rows = rows & used
        return ridge_scores(z[rows], y[rows], weights[rows], problem.targets.prior, at, SIGMA, gaussian, RIDGE, centres)

    return system, refit


@pytest.mark.parametrize("gaussian", [False, True])
@pytest.mark.parametrize("kind", ["exact", "support", "nystrom", "streamed"])
def test_scores_equal_those_of_a_refit_without_the_row_and_its_copies(kind, gaussian):
    x, y = with_copies()
    problem = make_problem(x, y)
    system, refit = system_and_reference(kind, problem, x, y, gaussian)
    solution, view, rows = system.solve(RIDGE), problem.views[False], system.witnesses.rows
    copies = (x[:, None] == problem.pool.x[rows]).all(axis=2).T
    assert copies.sum(axis=1).max() > 1

    def scores(coefficients):
        return system.activation.combine(view, coefficients) + problem.targets.prior

    assert_allclose(scores(solution.coefficients), refit(np.ones(len(x), bool), view), atol=1e-3)
    assert_allclose(scores(solution.blind()), refit(~copies.any(axis=0), view), atol=1e-3)
    left_out = np.vstack([refit(~own, view[[row]]) for own, row in zip(copies, rows, strict=True)])
    assert_allclose(solution.held_out, left_out, atol=1e-3)


def test_rows_that_recur_by_chance_are_left_out_one_at_a_time():
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 2, (90, 3)).astype(float), rng.integers(0, 3, 90)
    problem = make_problem(x, y)
    system, refit = system_and_reference("exact", problem, x, y, False)
    witnesses, expected = system.witnesses, []
    for row, label in zip(witnesses.rows[witnesses.case_rows], problem.pool.case_y[witnesses.cases], strict=True):
        one = np.flatnonzero((x == problem.pool.x[row]).all(axis=1) & (y == label))[0]
        expected.append(refit(np.arange(90) != one, problem.views[False][[row]]))
    assert sum(problem.pool.case_copies[fold.cases].sum() for fold in problem.folds) == 90
    assert_allclose(system.solve(RIDGE).held_out, np.vstack(expected), atol=1e-3)


@pytest.mark.parametrize("panel", [512, 163, 100])
def test_float32_sums_keep_a_badly_conditioned_system_accurate(panel, monkeypatch):
    monkeypatch.setattr("nikcore.whitened.gram._PANEL", panel)
    rng = np.random.default_rng(0)
    z = rng.normal(size=(5000, 2)).astype(np.float32)
    y = (np.sin(4 * z[:, 0]) > z[:, 1]).astype(int)
    prior, none = np.bincount(y) / len(y), np.zeros(0, int)
    witnesses = Witnesses(none, none, none, np.zeros((0, 2)), np.zeros(0), np.zeros((0, 2)))
    activation, masses = RadialActivation(z[:300], 15.0, False), np.eye(2)[y]
    system = NystromSystem.build(activation, partial(over_pool, z, masses), prior, witnesses, z[:0], masses[:0])
    expected = ridge_scores(z, y, np.ones(len(y)), prior, z[-500:], 15.0, False, 1e-3, z[:300], smoothing=0)
    assert_allclose(activation.combine(z[-500:], system.solve(1e-3).coefficients) + prior, expected, atol=2e-3)


@pytest.mark.parametrize("gaussian", [False, True])
def test_gradients_equal_finite_differences_through_a_metric(gaussian):
    rng = np.random.default_rng(0)
    metric = LayerMetric(np.array([3, 0, 1]), rng.normal(size=(2, 2)), np.array([0.5]))
    linear = metric(np.eye(4)).astype(float)
    x, coefficients = rng.normal(size=(5, 4)), rng.normal(size=(5, 20)).astype(np.float32)
    activation = RadialActivation(metric(rng.normal(size=(20, 4))), SIGMA, gaussian, SMOOTHING)

    def value(points):
        return (kernel(points @ linear, activation.centres, SIGMA, gaussian) * coefficients).sum(axis=1)

    expected = np.transpose([(value(x + step) - value(x - step)) / 2e-5 for step in 1e-5 * np.eye(4)])
    z = metric(x)
    assert_allclose(metric.pull_back(activation.gradients(z, activation(z), [coefficients]), 4), expected, atol=1e-4)
