"""The training flow: fit on all rows, write the model file, and record, judge and register it in MLflow."""

from dataclasses import replace
from pathlib import Path

from prefect.runtime import flow_run

from ...data.parts import Overview, RowsInMemory
from ...data.profile import Profile
from ...models.broken import column_uses
from ...models.model import Model
from ...runtime.endings import nik_flow
from ...runtime.launch import current_call
from ...runtime.recording import flow_tracker
from ...runtime.tasks import opaque, run_task
from ...settings.train import TrainSettings
from ...tracking.model_logging import log_model
from ...tracking.model_registry import Registry
from ..stages import encode
from .calibration import calibrated, needs_calibration
from .checks import check_settings, goal_of, overruled_parameters
from .choice import method_scores
from .fit import fit_model, load_rows, training_score
from .record import TrainResult, TrainRun, record_model, save, start_run
from .register import champions_trial, register
from .trial import run_trial


def _run_name() -> str:
    settings = dict(flow_run.parameters["settings"])  # a scheduled run's settings are not yet a model
    method = settings.get("method", "whitened")
    name = f"{Path(settings['data']).name}: train {method if isinstance(method, str) else ','.join(method)}"
    return f"{name} as {settings['register']}" if settings.get("register") else name


@nik_flow("train", _run_name)
def train_flow(settings: TrainSettings) -> TrainResult:
    """Fit a method, or the best of several, on all rows of a table, and keep it as a model."""
    progress = current_call().progress
    check_settings(settings, has_file=settings.data not in current_call().loaded)
    with flow_tracker() as tracker, load_rows(settings) as rows:
        overview, name = rows.overview, rows.overview.name
        goal = goal_of(settings, overview.target, overview.class_totals)
        experiment = tracker.experiment(settings.experiment or name)
        run = TrainRun(tracker, experiment, start_run(tracker, experiment, settings, overview, goal))
        run.warn_of_table(overview, settings.keep_rows)
        run.warn(*[goal.reason] if goal.reason and (settings.is_judged or settings.methods[1:]) else ())
        if overview.schema.encoders:
            encode(name, opaque(rows))
        if settings.methods[1:] and isinstance(rows, RowsInMemory):
            run.compared = method_scores(rows.dataset, settings, goal, run.warn)
            settings = settings.only(next(iter(run.compared)))
        run.warn(*overruled_parameters(settings))

        registry = Registry(tracker, settings.register) if settings.register else None
        champion = champions_trial(registry)
        progress.status(f"Fitting {settings.method} on {overview.rows:,} rows")
        model, seconds = fit_model(f"{name} {settings.method}", rows, settings, goal)
        model = run_task("describe", name, _described, replace(model, run_id=run.id), overview, settings.keep_rows)
        trial, is_tried = None, settings.is_judged or needs_calibration(model)
        if is_tried:
            progress.status("Fitting a trial model, to judge it on held-out rows")
            trial = run_trial(rows, settings, goal, champion)
            model = calibrated(model, trial)
        if settings.out is not None:  # before MLflow is asked for anything more, so that its failure loses no model
            run_task("save", name, save, model, settings.out)
        run.metrics = run_task("evaluate", f"{name} {settings.method}", training_score, model, rows)
        run.add_fit(model, seconds)

        progress.status("Recording in MLflow")
        run_task("record", name, record_model, tracker, run.id, model, overview)
        logged = run_task("log-model", name, log_model, tracker, experiment, run.id, model)
        if is_tried:
            run.add_trial(trial, model)
        if registry:
            run.add_registration(run_task("register", name, register, registry, model, logged, trial, rows), registry)
        return run.finish(model, logged.uri)


def _described(model: Model, overview: Overview, keep_rows: bool) -> Model:
    """With what new rows are checked against."""
    sample = overview.sample
    profile = Profile.of(model.preprocessor.with_distances(sample.features), keep_rows, sample.groups, sample.times)
    return replace(model, profile=profile, uses=column_uses(model, sample, overview.rows))
