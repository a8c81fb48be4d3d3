"""Figures show their data, whatever its shape and whatever its classes are called."""

import io

import numpy as np
import pytest
from PIL import Image

from nikflows.pipelines.evaluation import VIEW_ROWS, layer_views
from nikflows.reports.layers import SIDE, confusion_figure, kernel_figure, layer_figures
from nikflows.reports.plots import importance_figure
from nikflows.results import LayerView


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB")).astype(int)


class Identity:
    def layer_views(self, X):
        yield X, np.equal.outer(X[:, 0], X[:, 0]).astype(float)


def test_views_are_bounded_sorted_by_class_and_hold_the_rare_one():
    y = np.array(["common", "other"] * 5000 + ["rare"])
    X = np.column_stack([np.unique(y, return_inverse=True)[1], np.zeros((len(y), 5))])
    (view,) = layer_views(Identity(), X, y, ["common", "other", "rare"])
    assert len(view.labels) == VIEW_ROWS
    assert view.labels.tolist() == sorted(view.labels) == view.preactivation.ravel().tolist()
    assert view.labels[-1] == 2


def test_the_kernel_figure_shows_its_blocks():
    labels = np.repeat([0, 1], [30, 10])
    picture = pixels(kernel_figure(LayerView(labels, np.equal.outer(labels, labels), labels[:, None]), ["a", "b"], 1))
    yellow = (abs(picture - (253, 231, 36)).sum(axis=2) < 6).sum()
    assert yellow / SIDE**2 == pytest.approx(0.75**2 + 0.25**2, abs=0.01)


@pytest.mark.parametrize("classes", [2, 26, 300])
@pytest.mark.parametrize("preactivation", [0.0, np.nan, 1e30])
def test_odd_layers_and_names_are_drawn(classes, preactivation):
    names = [f"$\\bad{{ 漢\n{number}" * 9 for number in range(classes)]
    labels = np.arange(min(classes, VIEW_ROWS))
    view = LayerView(labels, np.full((len(labels),) * 2, np.nan), np.full((len(labels), 2), preactivation))
    figures = [*layer_figures([view], names).values(), confusion_figure(np.eye(classes, dtype=int), names)]
    assert all(pixels(png).std() > 5 for png in figures)


def test_a_column_name_is_not_mathtext():
    assert not np.array_equal(pixels(importance_figure({r"$\bad{$": 1.0})), pixels(importance_figure({"": 1.0})))
