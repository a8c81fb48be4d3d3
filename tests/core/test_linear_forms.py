"""Every sum over rows against the dense formula that it replaces."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nikcore.blocks.rows import Rows, Sample
from nikcore.fourier import FourierFeatures
from nikcore.hsic import Labels
from nikcore.kernels import KernelColumns
from nikcore.layer_metrics import feature_moments, fourier_moments, kernel_moments, layer_metrics
from nikcore.layerwise.bandwidth import coarse_sigma
from nikcore.layerwise.layers import Identity
from nikcore.layerwise.pairs import PairSample
from nikcore.layerwise.wstar.span import Span
from nikcore.layerwise.wstar.sums import exact_iterate, random_hsic, random_iterate, summed_q

from . import reference
from .tables import blobs

seeded = settings(max_examples=25, deadline=None, derandomize=True)
tables = st.builds(
    blobs, n=st.integers(8, 60), columns=st.integers(1, 6), classes=st.integers(2, 5), seed=st.integers(0, 999)
)


def labels_of(y, weights=None):
    counts = np.bincount(y)
    return Labels(counts, np.ones(len(counts)) if weights is None else np.array(weights, dtype=float))


def features_for(columns, width=40, sigma=1.5):
    return FourierFeatures.draw(columns, width, sigma, np.random.default_rng(0))


def measured(z, y, features, labels):
    rows = Rows.from_arrays(z, y, labels.n_classes)
    activations, moments = rows.map(features, features.width), fourier_moments(rows, features, labels)
    explicit = feature_moments(activations, labels)
    np.testing.assert_allclose(moments.class_sums, explicit.class_sums, atol=1e4 * np.finfo(z.dtype).eps)
    np.testing.assert_allclose(moments.second, explicit.second, atol=1e4 * np.finfo(z.dtype).eps)
    return layer_metrics(rows, moments.kernel_sums(activations), moments, labels)


def subset(found, expected):
    return {name: found[name] for name in expected}


@seeded
@given(tables)
def test_metrics_of_random_features(table):
    z, y = table
    features = features_for(z.shape[1])
    expected = reference.layer_metrics(z, features(z) @ features(z).T, y)
    assert subset(measured(z, y, features, labels_of(y)), expected) == pytest.approx(expected, rel=1e-9, abs=1e-10)


@seeded
@given(tables)
def test_metrics_of_the_exact_kernel(table):
    z, y = table
    labels, kernel = labels_of(y), KernelColumns(z, 1.5)(z)
    rows, activations = (Rows.from_arrays(x, y, labels.n_classes) for x in (z, kernel))
    expected = reference.layer_metrics(z, reference.kernel(z, z, 1.5), y)
    moments = kernel_moments(kernel, y, labels)
    found = layer_metrics(rows, moments.kernel_sums(activations), moments, labels)
    assert subset(found, expected) == pytest.approx(expected, rel=1e-9, abs=1e-10)


@seeded
@given(tables)
def test_q(table):
    r, y = table
    w = np.linalg.qr(np.random.default_rng(1).standard_normal((r.shape[1], min(2, r.shape[1])))).Q
    labels, features, z = labels_of(y), features_for(w.shape[1]), r @ w
    for found, kernel in [
        (random_iterate(r, y, labels, features, w), features(z) @ features(z).T),
        (exact_iterate(r, labels.gamma[y][:, y], 1.5, w), reference.kernel(z, z, 1.5)),
    ]:
        np.testing.assert_allclose(found.q, reference.q_matrix(r, kernel, y), rtol=1e-9, atol=1e-9)
        np.testing.assert_allclose(found.pull(w), (reference.gamma(y) * kernel) @ z, rtol=1e-9, atol=1e-9)
        assert found.hsic == pytest.approx(reference.hsic(kernel, y))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-4)])
def test_q_and_metrics_over_several_blocks_of_shuffled_rows(dtype, tolerance):
    r, y = blobs(1300, columns=5)
    order = np.random.default_rng(0).permutation(len(y))
    r, y = r[order], y[order]
    w, features, labels = np.eye(5, 2), features_for(2), labels_of(y)
    span = Span(Identity(), np.eye(5), np.zeros(5), np.ones(5), 5, r)
    kernel = features(r @ w) @ features(r @ w).T
    expected = reference.q_matrix(r, kernel, y)
    found = summed_q(Rows.from_arrays(r.astype(dtype), y, 3), span, features, w, labels)
    assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)
    metrics = reference.layer_metrics(r @ w, kernel, y)
    assert subset(measured((r @ w).astype(dtype), y, features, labels), metrics) == pytest.approx(
        metrics, rel=tolerance
    )


@pytest.mark.parametrize(("rows", "shares"), [(2300, [0.5, 0.01, 0.39, 0.1]), (280, [1 / 70] * 70)])
def test_an_iterate_over_several_blocks_with_classes_across_their_edges(rows, shares):
    r, y = blobs(rows, columns=5, classes=len(shares), shares=shares)
    w, features, labels = np.eye(5, 2), features_for(2), labels_of(y)
    kernel = features(r @ w) @ features(r @ w).T
    weighted, found = reference.gamma(y) * kernel, random_iterate(r, y, labels, features, w)
    np.testing.assert_allclose(found.q, r.T @ (weighted - np.diag(weighted.sum(axis=1))) @ r, rtol=1e-8)
    np.testing.assert_allclose(found.degrees, weighted.sum(axis=1), atol=1e-8)
    np.testing.assert_allclose(found.pull(w), weighted @ r @ w, atol=1e-8)
    assert [found.hsic, random_hsic(r, y, labels, features, w)] == pytest.approx([weighted.sum()] * 2)


@pytest.mark.parametrize("n", [3, 50, 900])
@pytest.mark.parametrize("offset", [0, 1e3])
def test_the_sampled_pairs_measure_in_float32_as_the_dense_kernel_does(n, offset):
    z, y = blobs(n, classes=2)
    z = (z + offset).astype(np.float32)
    quality = PairSample(np.arange(n), Sample(z, y, np.bincount(y)), labels_of(y), "hsic").quality(z, z)
    kernel = reference.kernel(z.astype(float), z.astype(float), coarse_sigma(quality.histogram))
    assert pytest.approx(reference.alignment(kernel, y), abs=1e-5) == quality.H
    members = np.eye(2, dtype=np.float32)[y]
    unseen = KernelColumns(z, coarse_sigma(quality.histogram)).combine(z, members, skip_diagonal=True)
    np.testing.assert_allclose(unseen, (kernel - np.eye(n)) @ members, rtol=1e-4, atol=1e-6)


def test_a_class_weight_of_two_counts_each_row_twice():
    r, y = blobs(40, shares=[0.7, 0.2, 0.1])
    twice = np.sort(np.append(np.arange(40), np.flatnonzero(y == 2)))
    features, labels = features_for(4), labels_of(y, [1, 1, 2])
    kernel = features(r[twice]) @ features(r[twice]).T
    assert measured(r, y, features, labels)["H"] == pytest.approx(reference.alignment(kernel, y[twice]))
    exact = kernel_moments(features(r) @ features(r).T, y, labels)
    assert labels.alignment(exact.class_gram, exact.kernel_norm) == pytest.approx(reference.alignment(kernel, y[twice]))
    found = random_iterate(r, y, labels, features, np.eye(4)).q
    np.testing.assert_allclose(found, reference.q_matrix(r[twice], kernel, y[twice]), atol=1e-9)


@pytest.mark.parametrize("columns", [1, 3, 40])
def test_random_features_approach_the_gaussian_kernel(columns):
    z = np.random.default_rng(0).standard_normal((30, columns))
    sigma = np.sqrt(columns)
    features = features_for(columns, width=20_000, sigma=sigma)
    np.testing.assert_allclose(features(z) @ features(z).T, reference.kernel(z, z, sigma), atol=0.03)
    np.testing.assert_allclose(features.paired(z, z[::-1]), (features(z) * features(z[::-1])).sum(axis=1), atol=1e-12)
