"""An assessment as one self-contained HTML page."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..data.profile import ordered_values
from ..data.text import counted
from ..evaluation.metrics import Predictions
from ..models.drift import percent
from ..models.model import Model
from ..reports.axes import Axes, Scale
from ..reports.canvas import COLOURS, colour
from ..reports.curves import CAPTIONS, prediction_figures
from ..reports.page import templates_beside
from ..reports.wording import capital, figure, joined, one_line
from .assessment import Assessment, Dependence
from .segments import loss_name

MOST_LISTED = 20
TOP_COLUMNS = 6
MOST_CURVES = 4


def report_page(found: Assessment, model_name: str, data_name: str) -> str:
    model, answers = found.model, found.known_answers
    templates = templates_beside(__file__)
    templates.filters |= {"figure": figure, "percent": percent, "capital": capital, "counted": counted}
    figures = prediction_figures(model.goal, {model.method: answers}) if answers else {}
    outputs, top = _drawn_outputs(found), [each for each in found.columns if each.profile.kind != "text"][:TOP_COLUMNS]
    scale = Scale.over("", np.concatenate([[], *(each.curve[_shown_points(each)][:, outputs].ravel() for each in top)]))
    return templates.get_template("report.html.jinja").render(
        found=found,
        model=model,
        model_name=model.source or model_name,
        data_name=data_name,
        headline=headline(found),
        leans_on=leans_on(found),
        shares=_predicted_shares(found),
        pictures=[(png, CAPTIONS[name]) for name, png in figures.items() if name != "cost.png" or model.goal.costs],
        lift=_lift(model, answers) if answers else None,
        loss_name=loss_name(model.goal),
        loss=figure if model.target.is_number or model.goal.costs else percent,
        legend=[(model.target.classes[at], COLOURS[kind]) for kind, at in enumerate(outputs) if model.target.classes],
        panels=[_panel(each, outputs, scale, model.target.is_number) for each in top],
        most_listed=MOST_LISTED,
    )


def headline(found: Assessment) -> list[str]:
    """How well the model does, and whether the columns have drifted."""
    sentences = [f"There are no labels in “{found.model.label}” to measure the predictions against."]
    if found.answers:
        score, rows = found.scores[0], counted(len(found.answers.truth), "labelled row")
        within = f" (95% interval {' to '.join(map(figure, score.interval))})" if score.interval else ""
        unknown = f", counting as wrong {counted(found.unknown_labels, 'label')} that the model does not know"
        sentences = [
            f"{capital(score.metric.title)} is {figure(score.value)}{within} on {rows}, against "
            f"{figure(score.baseline)} for a constant answer{unknown * bool(found.unknown_labels)}."
            if np.isfinite(score.value)
            else f"{capital(score.metric.title)} is not defined on these {rows}."
        ]
    if drifted := [each.column for each in found.drift if each.drifted]:
        sentences.append(f"{_some(drifted)} {'has' if len(drifted) == 1 else 'have'} drifted from the training data.")
    else:
        unchecked = found.drift_unchecked if found.model.profile else "Drift cannot be checked."
        sentences.append(unchecked or "No column has clearly drifted.")
    return sentences


def leans_on(found: Assessment) -> list[str]:
    leading = [each.column for each in found.columns[:3] if each.share > found.columns[0].share / 3]
    return [f"The predictions depend most on {_some(leading)}."] if leading and len(found.columns) > 1 else []


def _some(columns: list[str]) -> str:
    more = [f"{len(columns) - 5:,} more"] * (len(columns) > 5)
    return joined([*(f"“{one_line(name, 60)}”" for name in columns[:5]), *more])


def _predicted_shares(found: Assessment) -> list[tuple[str, float, float | None]]:
    """For the most often predicted classes: the share of the predictions, and of the labels."""
    classes = found.model.target.classes
    if not classes:
        return []
    predicted = np.bincount(found.predicted, minlength=len(classes)) / len(found.predicted)
    answers = found.answers
    truth = None if answers is None else np.bincount(answers.truth, minlength=len(classes)) / len(answers.truth)
    shown = set(np.argsort(-predicted, kind="stable")[:MOST_LISTED])
    order = [at for at in found.model.target.natural_order if at in shown]
    unknown = [("(not a class of the model)", 0.0, truth[-1])] if truth is not None and found.unknown_labels else []
    return [*((classes[at], predicted[at], None if truth is None else truth[at]) for at in order), *unknown]


def _lift(model: Model, answers: Predictions) -> dict[str, Any] | None:
    """Equal groups of rows, the highest predictions first. Without a positive class, it is about the rarest."""
    name, predicted, observed = None, answers.predicted, answers.truth
    if answers.probabilities is not None:
        present, counts = np.unique(answers.truth, return_counts=True)
        at = present[counts.argmin()] if model.goal.positive is None else model.goal.positive
        name, predicted, observed = model.target.classes[at], answers.probabilities[:, at], answers.truth == at
    groups = 10 if len(observed) >= 200 else 5
    if len(observed) < groups or observed.min() == observed.max():
        return None
    parts = np.array_split(np.argsort(-predicted, kind="stable"), groups)
    means = np.array([[predicted[part].mean(), observed[part].mean()] for part in parts])
    rows = [[f"{100 * at // groups}–{100 * (at + 1) // groups}%", *pair] for at, pair in enumerate(means)]
    if observed.min() >= 0:  # a ratio says nothing of amounts with both signs
        totals = np.cumsum([observed[part].sum() for part in parts])
        rows = [[*row, row[2] / observed.mean(), total / totals[-1]] for row, total in zip(rows, totals, strict=True)]
    return {"name": name, "rows": rows, "has_ratios": observed.min() >= 0}


def _drawn_outputs(found: Assessment) -> list[int]:
    """The number, the positive class, or the classes whose probabilities vary most."""
    model = found.model
    if model.target.is_number or model.goal.positive is not None:
        return [model.goal.positive or 0]
    swings = sum((np.ptp(each.curve, axis=0) for each in found.columns), np.zeros(len(model.target.classes)))
    chosen = set(np.argsort(-swings, kind="stable")[:MOST_CURVES])
    return [at for at in model.target.natural_order if at in chosen]


def _is_line(each: Dependence) -> bool:
    return each.profile.kind in ("number", "date") and len(each.profile.values) > 2


def _shown_points(each: Dependence) -> np.ndarray:
    """A line leaves out empty cells, and a far outlier that would squeeze the rest into a corner."""
    if not _is_line(each):
        return np.arange(len(each.curve))
    values = ordered_values(each.grid.values)
    at = np.flatnonzero(~np.isnan(values))
    if len(at) < 6:
        return at
    low, high = values[at[[1, -2]]]
    return at[(values[at] >= low - 2 * (high - low)) & (values[at] <= high + 2 * (high - low))]


def _panel(each: Dependence, outputs: list[int], y: Scale, is_number: bool) -> dict[str, Any]:
    """A picture for amounts and dates. Levels get bars in the page itself, where their names stay text."""
    at, cells = _shown_points(each), each.grid.values
    curves = each.curve[at][:, outputs]
    if not _is_line(each):
        values = ordered_values(cells) if each.grid.is_ordered else [*each.profile.values, None][: len(cells)]
        names = ["(empty)" if gap else each.profile.text(v) for v, gap in zip(values, cells.isna(), strict=True)]
        # Every bar starts from zero, and goes left of it for a negative amount.
        low, high = (y.low if curves.min() < 0 else 0, max(y.high, 0)) if is_number else (0, 1)
        starts, lengths = (np.minimum(curves, 0) - low) / (high - low), np.abs(curves) / (high - low)
        rows = zip(names, curves, starts, lengths, strict=True)
        bars = [(name, list(zip(*row, COLOURS, strict=False))) for name, *row in rows]
        return {"column": each.column, "bars": bars, "picture": None}
    points = ordered_values(cells)[at]
    x = Scale.over("", points)
    if each.profile.kind == "date":
        x = replace(x, ticks={day: each.profile.text(day) for day in np.linspace(points[0], points[-1], 3).tolist()})
    axes = Axes.alone("", x, replace(y, label="mean prediction" if is_number else "mean probability"), height=260)
    for kind, curve in enumerate(curves.T):
        axes.line(points, curve, colour(kind))
        axes.points(points, curve, kind, radius=3)
    return {"column": each.column, "bars": None, "picture": axes.png()}
