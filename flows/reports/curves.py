"""Pictures of predictions: ROC, precision and recall, calibration and cost for classes, and errors for a number."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from sklearn import metrics

from ..evaluation.goal import Goal
from ..evaluation.metrics import Predictions
from .axes import Axes, Scale
from .canvas import COLOURS, colour
from .wording import one_line

Curve = tuple[np.ndarray, np.ndarray]

GRID = np.linspace(0, 1, 401)
MOST_POINTS = 2000
MOST_CLASSES = 100
"""A mean over more classes is drawn from the largest."""

CAPTIONS = {
    "roc.png": "ROC curve. Nearer the top left corner is better, and the dashed line is the baseline.",
    "precision_recall.png": "Precision against recall. Higher is better, and the dashed line is the baseline.",
    "calibration.png": "Calibration, in bins of equally many rows. Honest probabilities follow the dashed line.",
    "cost.png": (
        "The cost of answering the positive class above each probability. The level dashes are the best constant "
        "answer, and the upright ones the threshold that the prices imply. Without --cost, each error costs 1."
    ),
    "predicted.png": f"Predicted against true values, for up to {MOST_POINTS:,} rows. Exact ones lie on the line.",
    "residuals.png": "The true value less the predicted one. A curve shows bias, and a funnel uneven noise.",
}


def prediction_figures(
    goal: Goal, methods: Mapping[str, Predictions], kinds: Mapping[str, int] | None = None
) -> dict[str, bytes]:
    """Those of `CAPTIONS` that the predictions allow. Of a number, only the first method's are drawn.

    `kinds` gives each method its colour.
    """
    methods = dict(list(methods.items())[: len(COLOURS)])
    kinds = kinds or {name: place for place, name in enumerate(methods)}
    first = next(iter(methods))
    if goal.target.is_number:
        return _number_figures(first, methods[first], kinds[first])
    if (weights := methods[first].weights) is not None:
        # Rows are taken in proportion to their weights, so that the curves show what the metrics measure.
        marks = np.linspace(0, weights.sum(), 2 * max(len(weights), 10 * MOST_POINTS) + 1)[1::2]
        rows = np.cumsum(weights).searchsorted(marks)
        methods = {name: replace(each.take(rows), weights=None) for name, each in methods.items()}
    truth = methods[first].truth
    counts = np.bincount(truth, minlength=len(goal.target.classes))
    largest = [int(at) for at in np.argsort(-counts, kind="stable")[:MOST_CLASSES] if counts[at]]
    classes = largest if goal.positive is None else [goal.positive]
    if len(largest) < 2 or not counts[classes].all():
        return {}
    subject = ", mean over the classes" if goal.positive is None else f" for {one_line(str(goal.positive_class), 20)}"

    def draw(title: str, x: Scale, y: Scale, curves: Mapping[str, Curve], rule: tuple[float, float]) -> Axes:
        axes = Axes.alone(title, x, y, {name: kinds[name] for name in curves})
        axes.dashes((0, max(x.high / 1.05, 0)), rule)
        for name, curve in reversed(list(curves.items())):
            axes.line(*curve, colour(kinds[name]))
        return axes

    def mean_curves(curve: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> dict[str, Curve]:
        rankings = {name: each.ranking for name, each in methods.items() if each.ranking is not None}
        return {
            name: (GRID, np.mean([curve(truth == at, ranking[:, at]) for at in classes], axis=0))
            for name, ranking in rankings.items()
        }

    figures = {}
    if curves := mean_curves(true_positive_rates):
        curves = {name: (np.append(0, x), np.append(0, y)) for name, (x, y) in curves.items()}
        scales = _shares("false positive rate"), _shares("true positive rate")
        figures["roc.png"] = draw(f"ROC{subject}", *scales, curves, (0, 1))
        share, scales = float(counts[classes].mean() / len(truth)), (_shares("recall"), _shares("precision"))
        figures["precision_recall.png"] = draw(f"Precision{subject}", *scales, mean_curves(precisions), (share, share))
    probable = {name: each for name, each in methods.items() if each.probabilities is not None}
    if curves := {name: calibration(goal, each) for name, each in probable.items()}:
        title = "Calibration" + (" of the likeliest class" if goal.positive is None else subject)
        axes = draw(title, _shares("predicted probability"), _shares("observed share"), curves, (0, 1))
        for name, curve in reversed(list(curves.items())):
            axes.points(*curve, kinds[name], radius=3)
        figures["calibration.png"] = axes
    if probable and goal.positive is not None:
        curves = {name: (GRID, costs_by_threshold(goal, each)) for name, each in probable.items()}
        prices = np.asarray(goal.costs or np.ones(len(counts)))
        constant = float((prices @ counts - (prices * counts).max()) / len(truth))
        y = Scale.over("mean cost of a row", [0, min(max(cost.max() for _, cost in curves.values()), 2 * constant)])
        # Far from the best threshold the cost can be many times the baseline's, and would flatten the rest.
        curves = {name: (x, np.where(cost > y.high, np.nan, cost)) for name, (x, cost) in curves.items()}
        figures["cost.png"] = axes = draw(f"Cost{subject}", _shares("threshold"), y, curves, (constant, constant))
        if len(prices) == 2:
            threshold = float(prices[1 - goal.positive] / prices.sum())
            axes.dashes((threshold, threshold), (y.low, y.high))
    return {name: axes.png() for name, axes in figures.items()}


def true_positive_rates(is_positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """At each false positive rate of GRID."""
    false, true, _ = metrics.roc_curve(is_positive, scores)
    return np.interp(GRID, false, true)


def precisions(is_positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """At the highest threshold that reaches each recall of GRID. The area under them is the average precision."""
    precision, recall, _ = metrics.precision_recall_curve(is_positive, scores)
    return np.asarray(precision[-2::-1][np.searchsorted(recall[-2::-1], GRID)])


def calibration(goal: Goal, predictions: Predictions) -> Curve:
    from sklearn.calibration import calibration_curve

    probabilities = np.asarray(predictions.probabilities).clip(0, 1)
    answer = probabilities.argmax(axis=1) if goal.positive is None else np.full(len(probabilities), goal.positive)
    claimed, bins = probabilities[np.arange(len(answer)), answer], int(np.clip(len(answer) // 20, 2, 10))
    observed, predicted = calibration_curve(predictions.truth == answer, claimed, n_bins=bins, strategy="quantile")
    return predicted, observed


def costs_by_threshold(goal: Goal, predictions: Predictions) -> np.ndarray:
    """The mean cost if rows above each probability of GRID get the positive class, and the rest the best other."""
    probabilities, truth = np.array(predictions.probabilities, dtype=float), predictions.truth
    goal = replace(goal, costs=goal.costs or (1.0,) * probabilities.shape[1])
    claimed, prices = probabilities[:, goal.positive].copy(), np.asarray(goal.costs)
    spared = probabilities * prices
    spared[:, goal.positive] = -1
    if_positive, if_not = prices[truth] * (truth != goal.positive), prices[truth] * (truth != spared.argmax(axis=1))
    order = np.argsort(claimed)
    changes = np.append(0, np.cumsum((if_not - if_positive)[order]))
    return np.asarray((if_positive.sum() + changes[np.searchsorted(claimed[order], GRID, side="right")]) / len(truth))


def _shares(label: str) -> Scale:
    return Scale.over(label, [0, 1])


def _number_figures(name: str, predictions: Predictions, kind: int) -> dict[str, bytes]:
    shown = predictions.take(np.random.default_rng(0).permutation(len(predictions.truth))[:MOST_POINTS])
    truth, predicted, name = shown.truth, shown.predicted, one_line(name, 24)
    scale, radius = Scale.over("true value", [truth, predicted]), 2 if len(truth) > 300 else 3
    against = Axes.alone(f"{name}: predicted against true", scale, replace(scale, label="predicted value"))
    against.points(truth, predicted, kind, radius)
    against.dashes((scale.low, scale.high), (scale.low, scale.high))
    x, y = Scale.over("predicted value", predicted), Scale.over("true − predicted", np.append(truth - predicted, 0))
    residuals = Axes.alone(f"{name}: residuals", x, y)
    residuals.points(predicted, truth - predicted, kind, radius)
    residuals.dashes((x.low, x.high), (0, 0))
    return {"predicted.png": against.png(), "residuals.png": residuals.png()}
