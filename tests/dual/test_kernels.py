import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nikcore import Skeleton, compositional_kernel, tangent_kernel
from tests.memory import traced_memory

from .reference import SKELETONS, gradient_products, kernels_of_pair

each_skeleton = pytest.mark.parametrize("skeleton", SKELETONS.values(), ids=SKELETONS)
each_kernel = pytest.mark.parametrize("kernel", [compositional_kernel, tangent_kernel])


def rows(count, seed=0, columns=12):
    return np.random.default_rng(seed).normal(size=(count, columns))


@each_skeleton
def test_kernels_follow_the_recursion_pair_by_pair(skeleton):
    X, Y = rows(4), rows(3, seed=1)
    expected = np.array([[kernels_of_pair(skeleton, x, y) for y in Y] for x in X])
    np.testing.assert_allclose(compositional_kernel(skeleton, X, Y), expected[..., 0], atol=1e-12)
    np.testing.assert_allclose(tangent_kernel(skeleton, X, Y), expected[..., 1], atol=1e-12)


@each_skeleton
def test_the_tangent_kernel_is_the_gradient_product_of_a_wide_network(skeleton):
    X, rng = rows(5), np.random.default_rng(0)
    finite = np.mean([gradient_products(skeleton, X, 512, rng) for _ in range(80)], axis=0)
    exact = tangent_kernel(skeleton, X)
    assert np.abs(finite - exact).max() < 0.04 * exact.max()


@each_kernel
def test_tiles_join_into_the_same_matrix(kernel):
    X = rows(300)
    whole = kernel(SKELETONS["conv1d"], X)
    np.testing.assert_allclose(kernel(SKELETONS["conv1d"], X[100:], X[:270]), whole[100:, :270], atol=1e-12)


@each_skeleton
@each_kernel
@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(X=arrays(float, (7, 12), elements=st.sampled_from([0, 1, -1, 0.3, 1e-200, -1e200])))
def test_kernels_are_symmetric_and_semi_definite_on_awkward_rows(skeleton, kernel, X):
    X = np.vstack([X, X[:2], -X[:2], np.zeros((2, 12))])
    matrix = kernel(skeleton, X)
    assert np.array_equal(matrix, matrix.T)
    assert np.linalg.eigvalsh(matrix).min() > -1e-9
    np.testing.assert_allclose(matrix[7], matrix[0], atol=1e-9)
    np.testing.assert_allclose(matrix.diagonal(), matrix[0, 0], atol=1e-9)


def test_a_relu_chain_has_the_known_diagonal_and_ignores_length():
    X, skeleton = rows(5), Skeleton.fully_connected(4)
    np.testing.assert_allclose(compositional_kernel(skeleton, X).diagonal(), 1)
    np.testing.assert_allclose(tangent_kernel(skeleton, X).diagonal(), 5)
    np.testing.assert_allclose(tangent_kernel(skeleton, 9 * X, X), tangent_kernel(skeleton, X))


def test_memory_does_not_grow_with_depth():
    def peak(depth):
        layers = [{"type": "conv", "width": 1}] * depth + [{"type": "dense"}]
        skeleton = Skeleton.from_layers(12, layers)
        with traced_memory() as memory:
            tangent_kernel(skeleton, rows(150))
        return memory.peak

    assert peak(20) < 1.5 * peak(2)


@pytest.mark.parametrize(
    ("X", "Y", "message"),
    [
        (rows(3, columns=7), None, "7 columns do not fit.*multiple of 6"),
        (rows(3), rows(3, columns=6), "X has 12 columns and Y has 6"),
        (np.full((2, 6), np.nan), None, "NaN"),
    ],
)
def test_rows_that_do_not_fit_are_explained(X, Y, message):
    with pytest.raises(ValueError, match=message):
        compositional_kernel(SKELETONS["conv1d"], X, Y)
