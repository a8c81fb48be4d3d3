"""The compiled sines, and NumPy's in their place, against float64."""

import shutil
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from nikcore import MeanEmbeddingNetwork, SpectralNetwork, sweeps

CAN_COMPILE = (
    shutil.which(sysconfig.get_config_var("CC").split()[0]) and Path(sysconfig.get_path("include"), "Python.h").exists()
)
needs_compiler = pytest.mark.skipif(not CAN_COMPILE, reason="this machine has no C compiler or no Python headers")


@pytest.fixture(params=[pytest.param("compiled", marks=needs_compiler), "numpy"])
def either_way(request, monkeypatch):
    if request.param == "numpy":
        monkeypatch.setattr(sweeps, "compiled", None)


def assert_waves(angles, tolerance=2.5e-7):
    waves = np.concatenate([np.full_like(angles, 7), angles])
    exact = angles.astype(np.float64)
    with np.errstate(invalid="ignore"):
        sweeps.fill_waves(waves)
        np.testing.assert_allclose(waves, np.concatenate([np.cos(exact), np.sin(exact)]), rtol=0, atol=tolerance)


@needs_compiler
def test_the_install_compiled_the_sines_and_they_do_the_work():
    assert sweeps.compiled, "run `make test`, which installs nik again"
    assert sweeps.compiled.fill_waves(np.full((2, 1001), -16000, np.float32)) == 1001


@pytest.mark.parametrize("largest", [1e-20, 2, 50, 16384, 1e6, 1e38])
@pytest.mark.parametrize("shape", [(0,), (1,), (3, 11), (150, 1367)])
def test_waves_have_float32_precision(either_way, largest, shape):
    assert_waves((largest * np.random.default_rng(0).uniform(-1, 1, shape)).astype(np.float32))


def test_angles_beside_the_multiples_of_a_quarter_turn(either_way):
    turns = (np.arange(-10_400, 10_400) * np.pi / 2).astype(np.float32)
    assert_waves(np.concatenate([np.nextafter(turns, -np.inf), turns, np.nextafter(turns, np.inf)]))


@pytest.mark.parametrize("odd", [np.nan, -np.inf, -3e9])
@pytest.mark.parametrize("place", [0, 511, 512, 1299])
def test_one_extreme_angle_disturbs_no_other(either_way, odd, place):
    angles = np.linspace(-9, 9, 1300, dtype=np.float32)
    angles[place] = odd
    assert_waves(angles)


@pytest.mark.parametrize(("gaussian", "c"), [(True, 0.03), (False, 0.0), (False, 0.03), (False, 30.0)])
def test_kernel_values_have_float32_precision_and_a_floor(either_way, gaussian, c):
    squares = np.r_[(1 - gaussian) * c * c + np.geomspace(1e-9, 1e5, 3001), -1e-7 * (c < 1) or c * c, np.inf]
    squares = squares.astype(np.float32)
    sizes = np.abs(squares.astype(np.float64))
    expected = np.exp(np.maximum(-sizes if gaussian else c - np.sqrt(sizes), -30))
    sweeps.fill_kernel(squares, gaussian, c)
    np.testing.assert_allclose(squares, expected, rtol=4e-6)


def test_float64_keeps_its_precision():
    assert_waves(np.linspace(-9, 9, 1300), tolerance=1e-15)


@needs_compiler
@pytest.mark.parametrize("network", [MeanEmbeddingNetwork, SpectralNetwork])
def test_a_fit_without_the_compiled_sines_differs_only_by_rounding(network, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((5000, 4))
    y = x[:, 0] * x[:, 1] + 0.3 * rng.standard_normal(len(x)) > 0
    compiled = network(max_layers=2, random_state=0).fit(x, y).predict_proba(x)
    monkeypatch.setattr(sweeps, "compiled", None)
    plain = network(max_layers=2, random_state=0).fit(x, y).predict_proba(x)
    assert 0 < np.abs(compiled - plain).max() < 1e-3
