"""Several methods on the folds of `nik compare`, each in the form in which it would be saved."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...data.dataset import Dataset
from ...data.parts import RowsInMemory
from ...errors import WorkError
from ...evaluation.goal import Goal
from ...evaluation.splitters import Fold
from ...runtime.launch import current_call
from ...runtime.tasks import run_task
from ...settings.train import TrainSettings
from .checks import splitter_of
from .fit import fit_model


def method_scores(
    dataset: Dataset, settings: TrainSettings, goal: Goal, warn: Callable[[str], None]
) -> dict[str, float]:
    """The mean of the deciding metric over the folds, best first. A method that fails is left out, with a warning."""
    splitter, rows = splitter_of(dataset, settings.seed), RowsInMemory(dataset)
    scores: dict[str, float] = {}
    folds = splitter.split(dataset)

    def score(method: str, fold: Fold) -> float:
        title = f"{dataset.name} {method} fold {fold.index + 1}"
        is_fitted = np.isin(np.arange(len(dataset.y)), fold.train)
        model, _ = fit_model(title, rows, settings.only(method), goal, lambda part: is_fitted)
        answers = run_task("evaluate", title, model.answers, dataset.features.iloc[fold.test], dataset.y[fold.test])
        weights = None if dataset.weights is None else dataset.weights[fold.test]
        return goal.measure(replace(answers, weights=weights))

    for method in settings.methods:
        current_call().progress.status(f"Comparing {method}: {splitter.description}")
        try:
            defined = [each for fold in folds if np.isfinite(each := score(method, fold))]
        except (ValueError, WorkError) as error:
            warn(f"{method} failed in the comparison, and is left out: {error}")
            continue
        scores |= {method: float(np.mean(defined))} if defined else {}
    if not scores:
        raise WorkError(f"No method could be scored by {goal.metric.title} on these folds. `nik compare` shows why.")
    return dict(sorted(scores.items(), key=lambda item: -goal.metric.sign * item[1]))
