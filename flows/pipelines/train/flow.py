"""The training flow: fit on all rows, write the model file, and record and register it in MLflow."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from prefect import flow

from ...data.parts import Overview
from ...errors import WorkError
from ...models.model import Model
from ...reports.layers import layer_figures, layer_series
from ...reports.plots import importance_figure
from ...runtime.launch import current_call
from ...runtime.recording import flow_tracker, show_in_prefect
from ...runtime.tasks import run_task
from ...settings.train import TrainSettings
from ...tracking.model_logging import log_model
from ...tracking.model_registry import Registry
from ...tracking.provenance import versions
from ...tracking.tracker import Tracker
from ..evaluation import column_importances, layer_views
from .champion import Registration, register, run_trial
from .checks import check_settings
from .fit import fit_model, open_rows


@dataclass(frozen=True)
class TrainResult:
    model: Model
    metrics: dict[str, float]
    warnings: list[str]
    run_id: str
    mlflow_url: str
    model_uri: str
    tracking_uri: str
    registration: Registration | None


@flow(name="train", persist_result=False)
def train_flow(settings: TrainSettings) -> TrainResult:
    """Fit a closed-form network on all rows of a table, and keep it as a model."""
    progress = current_call().progress
    check_settings(settings, has_file=settings.data not in current_call().loaded)
    with flow_tracker() as tracker, open_rows(settings) as rows:
        overview = rows.overview
        for warning in overview.warnings:
            progress.warn(warning)
        experiment = tracker.experiment(settings.experiment or overview.name)
        run = _start_run(tracker, experiment, settings, overview)

        progress.status(f"Fitting {settings.method} on {overview.rows:,} rows")
        model, seconds = fit_model(rows, settings, f"{overview.name} {settings.method}")
        if settings.out is not None:  # before MLflow is asked for anything more, so that its failure loses no model
            run_task("save", overview.name, _save, model, settings.out)
        last = model.network.layers_[-1]
        metrics = {"train_accuracy": last.accuracy, "depth": len(model.network.layers_), "fit_seconds": seconds}

        progress.status("Recording in MLflow")
        run_task("record", overview.name, _record_layers, tracker, run, model, overview)
        logged = run_task("log-model", overview.name, log_model, tracker, experiment, run, model, overview.sample)
        registration = None
        if settings.register is not None:
            progress.status("Fitting a trial model, to judge it on held-out rows")
            registry = Registry(tracker, settings.register)
            if trial := run_trial(rows, settings):
                metrics["held_out_accuracy"] = trial.score.accuracy
                registry.keep_trial(run, trial.model)
            registration = run_task("register", overview.name, register, registry, logged, trial, rows)
        tracker.log(run, metrics)
        tracker.end_run(run)

        url = tracker.run_url(experiment, run)
        show_in_prefect(_markdown(metrics, registration), url)
        return TrainResult(model, metrics, overview.warnings, run, url, logged.uri, tracker.store.uri, registration)


def _start_run(tracker: Tracker, experiment: str, settings: TrainSettings, overview: Overview) -> str:
    tags = {"level": "train", "method": settings.method, "dataset": overview.name, "fingerprint": overview.fingerprint}
    sizes = {"rows": overview.rows, "features": len(overview.schema.features), "classes": len(overview.class_counts)}
    run = tracker.start_run(experiment, f"train {settings.method}", tags, {"seed": settings.seed, **sizes})
    files = {"settings.json": settings.model_dump_json(indent=2, exclude={"dask_address"})}
    files["versions.txt"] = "".join(f"{name} {number}\n" for name, number in versions().items())
    if overview.warnings:
        files["warnings.txt"] = "\n".join(overview.warnings) + "\n"
    tracker.log_files(run, files)
    return run


def _save(model: Model, path: str) -> None:
    try:
        model.save(Path(path).expanduser())
    except OSError as error:
        raise WorkError(f"Cannot write {path}: {error.strerror or error}. Check that its disk has room.") from error


def _record_layers(tracker: Tracker, run: str, model: Model, overview: Overview) -> None:
    network, sample = model.network, overview.sample
    params = {name: value for name, value in network.get_params().items() if name != "random_state"}
    tracker.log(
        run, series=layer_series(network.layers_), params=params, tags={"stop_reason": str(network.stop_reason_)}
    )
    sample = sample.take(np.random.default_rng(0).permutation(len(sample.classes))[:2000])
    labels = np.array(model.classes)[sample.classes]
    views = layer_views(network, model.preprocessor.transform(sample.features), labels, model.classes)
    files = layer_figures(views, model.classes)
    if importances := column_importances(network, model.preprocessor.source_columns):
        files["feature_importances.png"] = importance_figure(dict(sorted(importances.items(), key=lambda i: -i[1])))
    tracker.log_files(run, files)


def _markdown(metrics: dict[str, float], registration: Registration | None) -> str:
    lines = [f"| {name} | {value:.4g} |" for name, value in metrics.items()]
    if registration is not None:
        lines += [f"| version | {registration.version} |", f"| champion | {registration.champion} |"]
    return "\n".join(["| Result | Value |", "|---|---:|", *lines])
