"""Registering a trained model, and moving the `champion` alias to it if it is no worse."""

import operator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...data.parts import Part, TrainingRows
from ...models.champion import Promotion, Score, held_out_score, hold_out_rule, is_fitted_on, is_held_out, judge
from ...models.model import Model
from ...runtime.tasks import run_task
from ...settings.train import TrainSettings
from ...tracking.model_logging import LoggedModel
from ...tracking.model_registry import Registry
from .fit import fit_model


@dataclass(frozen=True)
class Trial:
    model: Model
    score: Score
    commonest_class: Score


@dataclass(frozen=True)
class Registration:
    name: str
    version: int
    champion: int
    """The version that has the alias now."""
    reason: str


def run_trial(rows: TrainingRows, settings: TrainSettings) -> Trial | None:
    """None if the table is too small to spare any rows."""
    classes, title = list(rows.overview.class_counts), f"{rows.overview.name} trial"
    fitted, held = rows.total(partial(_class_counts, len(classes)), operator.add)
    if not held.any() or np.count_nonzero(fitted) < 2:
        return None
    model, _ = fit_model(rows, settings, title, is_fitted_on)
    model = replace(model, info=model.info | {"hold_out": hold_out_rule(model, settings.group)})
    score = run_task("evaluate", title, rows.total, partial(held_out_score, model, classes), operator.add)
    return Trial(model, score, Score(int(held.max()), int(held.sum())))


def _class_counts(classes: int, part: Part) -> np.ndarray:
    held = is_held_out(part)
    return np.array([np.bincount(part.classes[side], minlength=classes) for side in (~held, held)])


def register(registry: Registry, logged: LoggedModel, trial: Trial | None, rows: TrainingRows) -> Registration:
    with registry.lock():
        champion = registry.champion()
        verdict = (
            Promotion(True, "there was no champion") if champion is None else _verdict(registry, champion, trial, rows)
        )
        version = registry.add_version(logged, trial.score if trial else None, verdict)
        if champion is None or verdict.promote:
            registry.set_champion(champion := version)
    return Registration(registry.name, version, champion, verdict.reason)


def _verdict(registry: Registry, champion: int, trial: Trial | None, rows: TrainingRows) -> Promotion:
    if trial is None:
        return Promotion(False, "the table has too few different rows to judge it on")
    recorded, rival = registry.recorded_score(champion), registry.trial_model(champion)
    if recorded is None:
        return Promotion(False, "the champion has no held-out score to compare with, so move the alias yourself")
    now = None
    if rival is not None and rival.info.get("hold_out") == trial.model.info["hold_out"]:
        score = partial(held_out_score, rival, list(rows.overview.class_counts))
        now = run_task("evaluate", f"{rows.overview.name} champion", rows.total, score, operator.add)
    return judge(trial.score, now, recorded, trial.commonest_class)
