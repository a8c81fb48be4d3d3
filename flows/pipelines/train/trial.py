"""A trial model, fitted without some rows and judged on them against the baseline and the champion's own trial."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ...data.embeddings.pins import PIXELS, pinned_files
from ...data.parts import Part, TrainingRows
from ...data.text import key, names, quoted
from ...errors import InputError
from ...evaluation.goal import Goal
from ...evaluation.hold_out import ONE_IN, HoldOut
from ...evaluation.metrics import Predictions
from ...evaluation.promotion import Contest, baseline_doubt
from ...evaluation.units import independent_units
from ...models.model import Model
from ...runtime.tasks import run_task
from ...settings.train import TrainSettings
from .fit import fit_model

MOST_JUDGED_ROWS = 100_000
MOST_JUDGED_PROBABILITIES = 5_000_000
MOST_BASELINE_ROWS = 1_000_000
MOST_LOST_ROWS = 3
"""A split by both groups and time leaves a trial half of the rows that a shuffled one does."""


@dataclass(frozen=True)
class Trial:
    model: Model
    baseline: Contest
    doubt: str | None
    """Why it is not known to beat the baseline."""
    settings: TrainSettings

    @property
    def metrics(self) -> dict[str, float]:
        """Every metric that the held-out rows define, and the baseline's deciding one."""
        goal = self.model.goal
        found = {f"held_out_{metric.name}": metric.function(self.baseline.new, goal) for metric in goal.metrics}
        found[f"baseline_{goal.metric.name}"] = goal.measure(self.baseline.rival)
        defined = {name: value for name, value in found.items() if math.isfinite(value)}
        return defined | {"held_out_rows": len(self.baseline.new.truth)}


def run_trial(rows: TrainingRows, settings: TrainSettings, goal: Goal, champion: Model | None) -> Trial | None:
    """`champion` is that version's trial. None if the table is too small to spare any rows."""
    overview, title = rows.overview, f"{rows.overview.name} trial"
    rule = HoldOut.of(overview.schema, overview.sample)
    rule = rule if champion is None else rule.following(_rule_of(champion))
    survey = rows.total(partial(_survey, rule, math.ceil(overview.rows / MOST_BASELINE_ROWS)), operator.add)
    labels, weights, has_held = zip(*survey, strict=True)
    fitted_labels, fitted_weights = np.concatenate(labels), _joined(weights)
    if not any(has_held) or len(np.unique(fitted_labels)) < 2:
        return None
    model, _ = fit_model(title, rows, settings, goal, rule.fitted)
    model = replace(model, info=model.info | {"hold_out": list(vars(rule).values())})

    def evaluate() -> Trial:
        (answers,), units = _held_out_answers(rows, model)
        contest = Contest(answers, goal.baseline(fitted_labels, answers.truth, fitted_weights, answers.weights), units)
        return Trial(model, contest, baseline_doubt(goal, contest), settings)

    return run_task("evaluate", title, evaluate)


def against_champion(rows: TrainingRows, trial: Trial, champion: Model | None) -> Contest | str:
    """Both trials' answers for the rows that neither was fitted on, or why no fair comparison exists."""
    if champion is None:
        return "the champion has no readable trial model, and may itself have been trained on these rows"
    ours, theirs, title = _rule_of(trial.model), _rule_of(champion), f"{rows.overview.name} champion"
    if obstacle := _other_label(trial.model, champion) or _lost_columns(trial.model, champion):
        return obstacle
    kinds = {column.name: column.kind for column in trial.model.schema.features}
    is_read_alike = all(kinds.get(column.name) == column.kind for column in champion.needed_types)
    if is_refitted := not (is_read_alike and ours.shows_rows_of(theirs)):
        if champion.info["rows"] > MOST_LOST_ROWS * trial.model.info["rows"]:
            return "the champion was split or read another way, and had far more rows than this table could refit it on"
        champion = _refitted(title, rows, trial, champion)
    elif obstacle := _lost_encoder(champion):
        return obstacle
    (new, old), _ = run_task("evaluate", title, _held_out_answers, rows, trial.model, champion)
    return Contest(new, old, is_refitted=is_refitted)


def _refitted(title: str, rows: TrainingRows, trial: Trial, champion: Model) -> Model:
    """A champion that was split another way has seen the held-out groups or days, and would win by memory. One whose
    columns were read as other types cannot take these rows.

    Its method and parameters stand in for it, on as many of the new trial's rows as its own trial had.
    """
    share, rule = champion.info["rows"] / trial.model.info["rows"], _rule_of(trial.model)
    settings = trial.settings.model_copy(update={"method": champion.method})
    selection = partial(_some_fitted, rule, share)
    model, _ = fit_model(title, rows, settings, trial.model.goal, selection, clone(champion.network))
    return replace(model, info=trial.model.info)


def _some_fitted(rule: HoldOut, share: float, part: Part) -> np.ndarray:
    is_drawn = np.random.default_rng(0).random(len(part.y)) < share
    rows = np.flatnonzero(is_fitted := rule.fitted(part))
    if part.y.dtype.kind != "f":  # no class is lost to the draw
        is_drawn[rows[np.unique(part.y[rows], return_index=True)[1]]] = True
    return np.asarray(is_fitted & is_drawn)


def _rule_of(trial: Model) -> HoldOut:
    return HoldOut(*trial.info["hold_out"])


def _other_label(trial: Model, champion: Model) -> str | None:
    if key(champion.label) != key(trial.label):
        return f"the champion predicts {quoted(champion.label)}, not {quoted(trial.label)}"
    if champion.target.task != trial.target.task:
        return f"the champion was trained for {champion.target.task}, not {trial.target.task}"
    known = set(map(key, trial.target.classes))
    if lost := [name for name in champion.target.classes if key(name) not in known]:
        return f"the table has no rows of the champion's classes {names(lost)}"
    return None


def _lost_columns(trial: Model, champion: Model) -> str | None:
    schema = trial.schema
    present = {*(column.source for column in schema.features), *schema.ids, schema.weight and schema.weight.name}
    if gone := [column.source for column in champion.needed_types if column.source not in present]:
        return f"the champion's columns {names(dict.fromkeys(gone))} are missing"
    return None


def _lost_encoder(champion: Model) -> str | None:
    try:
        for pin in set(champion.schema.encoders.values()) - {PIXELS}:
            pinned_files(pin)
    except InputError:
        return f"the champion's encoder {quoted(pin.name, 200)} cannot be had as it was"
    return None


def _survey(rule: HoldOut, step: int, part: Part) -> list[tuple[np.ndarray, np.ndarray | None, bool]]:
    fitted = _judged(part, rule.fitted(part), step)
    return [(fitted.y, fitted.weights, bool(len(_judged(part, rule.held(part), 1).y)))]


def _judged(part: Part, is_chosen: np.ndarray, step: int) -> Part:
    """Every n-th of the chosen rows that count, with one of each row's copies."""
    rows = np.flatnonzero(is_chosen & (part.weights is None or part.weights > 0))
    if part.copies is not None:
        rows = rows[~pd.DataFrame({"id": part.copies[rows], "y": part.y[rows]}).duplicated()]
    return part.take(rows[::step])


def _joined(arrays: Sequence[Any]) -> np.ndarray | None:
    return None if arrays[0] is None else np.concatenate(arrays)


def _held_out_answers(rows: TrainingRows, *trials: Model) -> tuple[list[Predictions], np.ndarray | None]:
    """Each trial's answers for the rows held out of them all, and those rows' units. Of very many, every n-th."""
    most = min(MOST_JUDGED_ROWS, MOST_JUDGED_PROBABILITIES // max(1, len(trials[0].target.classes)))
    parts = rows.total(partial(_answer_part, trials, math.ceil(rows.overview.rows / ONE_IN / most)), operator.add)
    groups, times, *answers = zip(*parts, strict=True)
    return list(map(Predictions.joined, answers)), independent_units(_joined(groups), _joined(times))


def _answer_part(trials: tuple[Model, ...], step: int, part: Part) -> list[tuple]:
    part = _judged(part, np.all([_rule_of(trial).held(part) for trial in trials], axis=0), step)
    answers = (replace(_in_classes(trials[0].target.classes, trial, part), weights=part.weights) for trial in trials)
    return [(part.groups, part.times, *answers)]


def _in_classes(classes: tuple[str, ...], trial: Model, part: Part) -> Predictions:
    """The trial decides by its own rule, as its version does when it is served. It may lack some of `classes`."""
    answers = trial.answers(part.features, part.y)
    if trial.target.classes == classes:
        return answers
    position = {key(name): at for at, name in enumerate(classes)}
    places = np.array([position[key(name)] for name in trial.target.classes])
    probabilities = np.zeros((len(part.y), len(classes)))
    probabilities[:, places] = answers.probabilities
    return Predictions(part.y, places[answers.predicted], probabilities)
