"""Figures show their data, whatever its shape and whatever its classes are called."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageColor
from sklearn.metrics import average_precision_score, roc_auc_score

from nikflows.data.target import Target
from nikflows.evaluation.goal import Goal
from nikflows.evaluation.metrics import METRICS, Predictions
from nikflows.pipelines.figure_inputs import VIEW_ROWS, layer_views
from nikflows.reports import curves
from nikflows.reports.axes import Axes, Scale
from nikflows.reports.canvas import COLOURS, colour
from nikflows.reports.figures import importance_figure
from nikflows.reports.layers import SIDE, confusion_figure, kernel_figure, layer_figures
from nikflows.results import LayerView


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB")).astype(int)


class Identity:
    def layer_views(self, X):
        X = np.asarray(X)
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


def test_views_of_a_number_span_its_range_and_are_drawn():
    y = np.random.default_rng(0).exponential(size=5000)
    (view,) = layer_views(Identity(), pd.DataFrame({"x": y}), y, [])
    assert (len(view.labels), view.labels[0], view.labels[-1]) == (VIEW_ROWS, y.min(), y.max())
    assert view.preactivation.ravel() == pytest.approx(np.sort(view.labels))
    assert all(pixels(png).std() > 5 for png in layer_figures([view], []).values())


def test_classes_are_drawn_in_natural_order():
    counts = np.arange(9).reshape(3, 3)
    natural = np.ix_([0, 2, 1], [0, 2, 1])
    assert confusion_figure(counts, ["1", "10", "2"]) == confusion_figure(counts[natural], ["1", "2", "10"])

    def figures(sizes, classes, values):
        labels = np.repeat([0, 1, 2], sizes)
        view = LayerView(labels, np.equal.outer(labels, labels), np.array(values)[labels, None])
        return layer_figures([view], classes)

    assert figures([2, 9, 4], ["1", "10", "2"], [1, 10, 2]) == figures([2, 4, 9], ["1", "2", "10"], [1, 2, 10])


def test_a_point_lands_where_its_scales_say():
    axes = Axes.alone("", Scale("", 0, 10, {}), Scale("", 0, 4, {}))
    axes.points(2.5, 3, kind=3)
    axes.line([0, 1], [np.nan, 1], colour(3))
    down, across = np.nonzero((pixels(axes.png()) == ImageColor.getrgb(COLOURS[3])).all(axis=2))
    left, top, right, bottom = axes.frame
    expected = (left + (right - left) / 4, top + (bottom - top) / 4)
    assert (across.mean() / 2, down.mean() / 2) == pytest.approx(expected, abs=1)


@pytest.mark.parametrize("values", [[0, 1], [1e9, 1e9 + 3], [-3e-9, 4e-9], [5, 5], [0, 0], [np.nan], [0.9901, 0.9904]])
def test_ticks_differ_and_say_where_they_are(values):
    scale = Scale.over("", values)
    assert 2 <= len(set(scale.ticks.values())) == len(scale.ticks) <= 7
    for value, text in scale.ticks.items():
        assert float(text.replace(",", "")) == pytest.approx(value, abs=1e-3 * (scale.high - scale.low))


def guesses(classes, rows=600, costs=None, positive=1):
    random = np.random.default_rng(0)
    probabilities = random.dirichlet(np.full(classes, 0.7), rows)
    truth = np.array([random.choice(classes, p=row) for row in probabilities])
    goal = Goal(Target("classification", tuple("abc"[:classes])), METRICS["accuracy"], positive, costs)
    return goal, Predictions(truth, probabilities.argmax(axis=1), probabilities)


def test_the_areas_under_the_curves_are_the_metrics():
    _, guessed = guesses(2)
    pair = (guessed.truth == 1, guessed.probabilities[:, 1])
    assert curves.true_positive_rates(*pair).mean() == pytest.approx(roc_auc_score(*pair), abs=0.003)
    assert curves.precisions(*pair).mean() == pytest.approx(average_precision_score(*pair), abs=0.003)


def test_calibration_tells_honest_probabilities_from_bold_ones():
    goal, honest = guesses(2, rows=4000)
    bold = honest.probabilities**4 / (honest.probabilities**4).sum(axis=1, keepdims=True)
    assert abs(np.subtract(*curves.calibration(goal, honest))).max() < 0.06
    assert abs(np.subtract(*curves.calibration(goal, Predictions(honest.truth, honest.predicted, bold)))).max() > 0.15


@pytest.mark.parametrize("costs", [(1.0, 5.0), (2.0, 5.0, 0.5)])
def test_the_cost_curve_equals_deciding_at_each_threshold(costs):
    goal, guessed = guesses(len(costs), costs=costs)
    others = np.where(np.arange(len(costs)) == 1, -1, guessed.probabilities * costs).argmax(axis=1)
    answers = [np.where(guessed.probabilities[:, 1] > threshold, 1, others) for threshold in curves.GRID]
    expected = [METRICS["cost"].function(Predictions(guessed.truth, answer), goal) for answer in answers]
    assert curves.costs_by_threshold(goal, guessed) == pytest.approx(expected)


def test_each_picture_is_drawn_where_the_predictions_allow_it():
    def drawn(goal, predictions):
        figures = curves.prediction_figures(goal, {"method": predictions})
        assert all((pixels(png) == ImageColor.getrgb(COLOURS[0])).all(axis=2).sum() > 300 for png in figures.values())
        return [name.removesuffix(".png") for name in figures]

    goal, two = guesses(2)
    assert drawn(goal, two) == ["roc", "precision_recall", "calibration", "cost"]
    assert drawn(*guesses(3, positive=None)) == ["roc", "precision_recall", "calibration"]
    assert drawn(goal, Predictions(two.truth, two.predicted, scores=two.probabilities)) == ["roc", "precision_recall"]
    assert drawn(goal, Predictions(two.truth, two.predicted)) == []
    assert drawn(goal, two.take(two.truth == 0)) == []
    numbers = Predictions(*np.random.default_rng(0).normal(size=(2, 5000)))
    assert drawn(Goal(Target("regression"), METRICS["rmse"]), numbers) == ["predicted", "residuals"]
