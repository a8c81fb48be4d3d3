"""Training rows, wherever they are, and a model fitted on them by the pipeline's stages."""

import operator
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV

from nikcore.conformal import label_range
from nikcore.methods import METHODS

from ...data.dataset import dataset_name
from ...data.parts import Part, RowsInMemory, Selection, TrainingRows
from ...errors import WorkError
from ...evaluation.goal import Goal
from ...evaluation.metrics import default_metric
from ...models.model import Model
from ...runtime.tasks import run_task
from ...settings.methods import fit_arguments
from ...settings.train import TrainSettings
from ..estimators import calibrator
from ..stages import Standardized, grow_network, load, standardize
from .checks import new_network, parquet_layout


@contextmanager
def load_rows(settings: TrainSettings) -> Iterator[TrainingRows]:
    name = dataset_name(settings.data)
    if settings.runner != "dask":
        yield RowsInMemory(load(name, settings.data, settings.options))
        return
    layout = parquet_layout(settings)

    from ...data.dask_parts import RowsOnDask
    from ...runtime.cluster import on_dask

    with on_dask(settings):
        yield run_task("load", name, RowsOnDask, name, layout, settings.options)


def fit_model(
    title: str,
    rows: TrainingRows,
    settings: TrainSettings,
    goal: Goal,
    selection: Selection = None,
    network: Any = None,
) -> tuple[Model, float]:
    """Standardize, then grow a network layer by layer, or fit any other method. Also gives the seconds.

    `network` is an unfitted estimator to use in place of the one that the settings describe.
    """
    overview, method = rows.overview, METHODS[settings.method]
    train = standardize(title, rows, selection, method.takes_frames, settings.keep_rows, method.merges_copies)
    if network is None:
        network = new_network(settings, goal.target)
        if method.shaped_by and not settings.params.get("widths"):
            shaping = METHODS[method.shaped_by].build(settings.seed)
            grow_network(f"{title} ({method.shaped_by})", shaping, train.x, train.y, **train.extras)
            network.set_params(widths=[int(layer.width) for layer in shaping.layers_])
    if method.closed_form:
        seconds = grow_network(title, network, train.x, train.y, **train.extras).seconds
    else:
        network, seconds = run_task("fit", title, _plain_fit, network, train, goal.target.is_number)
    info = {"data": overview.name, "rows": len(train.y), "fingerprint": overview.fingerprint, "nik": version("nik")}
    model = Model(settings.method, goal, overview.schema, train.preprocessor, network, info)
    if goal.target.is_number and not method.closed_form:
        model = replace(model, bounds=label_range(train.y.min(), train.y.max()))
    return model, seconds


def _plain_fit(estimator: Any, train: Standardized, is_number: bool) -> tuple[Any, float]:
    started = time.perf_counter()
    if not (is_number or hasattr(estimator, "predict_proba")):
        estimator = calibrator(estimator, train.y) or _by_its_own_rows(estimator, len(train.y))
    try:
        estimator.fit(train.x, train.y, **fit_arguments(estimator, train.extras))
    except Exception as error:  # each library has error classes of its own
        raise WorkError(f"The fit of {type(estimator).__name__} failed: {error}") from error
    return estimator, time.perf_counter() - started


def _by_its_own_rows(estimator: Any, rows: int) -> Any:
    """A class of one row cannot be left out, so the probabilities are fitted on the rows that the method has seen."""
    return CalibratedClassifierCV(estimator, cv=[(np.arange(rows), np.arange(rows))])


def training_score(model: Model, rows: TrainingRows) -> dict[str, float]:
    """The task's default metric on all rows, from a sum, so that no process needs all the predictions."""
    mean = float(np.divide(*rows.total(partial(_hits_or_squares, model), operator.add)))
    return {default_metric(model.target.task).train_key: mean**0.5 if model.target.is_number else mean}


def _hits_or_squares(model: Model, part: Part) -> np.ndarray:
    """Their weighted sum, and the sum of the weights."""
    predicted = model.decide(model.scores(part.features))
    weights = np.ones(len(part.y)) if part.weights is None else part.weights
    each = np.square(predicted - part.y) if model.target.is_number else predicted == part.y
    return np.array([weights @ each, weights.sum()])
