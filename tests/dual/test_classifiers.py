import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import check_estimator

from nikcore.methods import METHODS
from nikflows.data.dataset import load_dataset
from nikflows.settings.skeletons import load_skeleton_spec
from tests.memory import traced_memory

KERNELS = ["gp", "arccos", "ntk"]
NAMES = [*KERNELS, "random-network"]


def split(X, y):
    return train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)


def held_out_accuracy(parts, name, **params):
    X, X_test, y, y_test = parts
    return METHODS[name].build(0, **params).fit(X, y).score(X_test, y_test)


@pytest.fixture(scope="module")
def digits():
    return split(*load_digits(return_X_y=True))


@pytest.mark.parametrize(
    ("name", "params"),
    [*((name, {}) for name in KERNELS), ("ntk", {"max_centres": 30}), ("random-network", {"width": 64})],
)
def test_they_are_scikit_learn_classifiers(name, params):
    check_estimator(METHODS[name].build(0, **params), on_skip=None)


@pytest.mark.parametrize(("name", "skeleton"), [("ntk", None), ("arccos", None), ("arccos", "conv8x8")])
def test_kernels_read_digits(digits, name, skeleton):
    assert held_out_accuracy(digits, name, skeleton=skeleton and load_skeleton_spec(skeleton)) >= 0.97


def test_a_wide_random_network_is_as_good_as_its_kernel(digits):
    assert abs(held_out_accuracy(digits, "random-network", width=4096) - held_out_accuracy(digits, "arccos")) <= 0.02


@pytest.mark.parametrize("name", NAMES)
def test_the_length_of_a_row_is_kept_so_spiral_is_solved(name):
    spiral = load_dataset("spiral")
    assert held_out_accuracy(split(spiral.features.to_numpy(), spiral.labels), name) >= 0.97


def test_gp_is_the_posterior_mean_of_a_process_with_an_unknown_constant_mean():
    X, X_test, y, _ = split(*make_blobs(60, random_state=0))
    process = GaussianProcessRegressor(RBF(1.5) + ConstantKernel(1e7), alpha=0.1, optimizer=None).fit(X, np.eye(3)[y])
    ours = METHODS["gp"].build(0, length_scale=1.5, ridge=0.1).fit(X, y)
    np.testing.assert_allclose(ours._scores(X_test), process.predict(X_test), atol=1e-5)


@pytest.mark.parametrize("name", KERNELS)
def test_centres_that_span_the_rows_give_the_exact_solution(name):
    distinct, labels = make_blobs(8, random_state=0)
    X, y = np.tile(distinct, (30, 1)), np.tile(labels, 30)
    exact, nystrom = (METHODS[name].build(0, ridge=0.5, max_centres=most).fit(X, y) for most in (240, 100))
    assert len(nystrom.centres_) == 100
    np.testing.assert_allclose(nystrom._scores(distinct + 0.3), exact._scores(distinct + 0.3), atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_many_rows_need_no_matrix_of_rows_by_centres(name):
    X, y = make_moons(100_000, noise=0.1, random_state=0)
    size = 100
    estimator = METHODS[name].build(0, **{"width" if name == "random-network" else "max_centres": size})
    with traced_memory() as memory:
        accuracy = estimator.fit(X, y).score(X, y)
    assert accuracy > 0.99
    assert memory.peak < len(X) * size * 8 / 2


@pytest.mark.parametrize("name", NAMES)
def test_probabilities_are_unsure_of_noise_and_sure_of_clean_classes(name):
    def loss(X, y):
        X, X_test, y, y_test = split(X, y)
        return log_loss(y_test, METHODS[name].build(0).fit(X, y).predict_proba(X_test))

    X, y = make_moons(300, noise=0.05, random_state=0)
    assert loss(X, y) < 0.05
    assert loss(X, np.random.default_rng(0).permutation(y)) < 1.1 * np.log(2)


@pytest.mark.parametrize("name", NAMES)
def test_units_and_origin_do_not_matter_and_constant_rows_give_the_commonest_class(name):
    X, y = make_moons(80, noise=0.3, random_state=0)
    plain = METHODS[name].build(0).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        METHODS[name].build(0).fit(1e4 * X + 1e6, y).predict_proba(1e4 * X + 1e6), plain, atol=1e-4
    )
    assert list(METHODS[name].build(0).fit(np.zeros((5, 2)), list("abbba")).predict(np.zeros((1, 2)))) == ["b"]


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("ntk", {"depth": 0}, "depth must be"),
        ("ntk", {"ridge": -1}, "ridge must be"),
        ("ntk", {"skeleton": "dense"}, "load_skeleton"),
        ("arccos", {"skeleton": {"inputs": 3, "layers": [{"type": "dense"}]}}, "2 columns do not fit"),
        ("gp", {"length_scale": 0}, "length_scale must be"),
        ("gp", {"max_centres": 0}, "max_centres must be"),
        ("random-network", {"width": 2.5}, "width must be"),
    ],
)
def test_bad_parameters_are_named(name, params, message):
    with pytest.raises(ValueError, match=message):
        METHODS[name].build(0, **params).fit(*make_moons(20, random_state=0))
