import numpy as np
import pytest

from nikcore.calibration import fit_offsets, fit_scale, softmax


def draw(logits, rng):
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("scale", [0.01, 3, 500])
def test_the_scale_behind_the_labels_is_found(scale):
    rng = np.random.default_rng(0)
    scores, offsets = 2 * rng.standard_normal((20_000, 3)) / scale, np.array([1.0, 0, -1])
    assert fit_scale(scores, draw(scale * scores + offsets, rng), offsets=offsets) == pytest.approx(scale, rel=0.04)


def test_the_offsets_behind_the_labels_are_found():
    rng = np.random.default_rng(0)
    logits, offsets = rng.standard_normal((20_000, 3)), np.array([2.0, 0, -2])
    found = fit_offsets(logits, draw(logits + offsets, rng), np.ones(20_000))
    np.testing.assert_allclose(found, offsets, atol=0.08)


def test_perfect_scores_leave_room_for_one_error():
    y = np.arange(98) % 2
    scores = np.eye(2)[y]
    assert softmax(fit_scale(scores, y) * scores).max() == pytest.approx(0.99, abs=1e-3)
