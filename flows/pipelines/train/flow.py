"""The training flow: fit on all rows, write the model file, and record, judge and register it in MLflow."""

from dataclasses import replace
from pathlib import Path

from prefect import flow
from prefect.runtime import flow_run

from ...data.profile import Profile
from ...models.broken import column_uses
from ...runtime.launch import current_call
from ...runtime.recording import flow_tracker
from ...runtime.tasks import run_task
from ...settings.train import TrainSettings
from ...tracking.model_logging import log_model
from ...tracking.model_registry import Registry
from .checks import check_settings, goal_of
from .fit import fit_model, load_rows, training_score
from .record import TrainResult, TrainRun, record_layers, save, start_run
from .register import champions_trial, register
from .trial import run_trial


def _run_name() -> str:
    settings = dict(flow_run.parameters["settings"])  # a scheduled run's settings are not yet a model
    name = f"{Path(settings['data']).name}: train {settings.get('method', 'whitened')}"
    return f"{name} as {settings['register']}" if settings.get("register") else name


@flow(name="train", flow_run_name=_run_name, persist_result=False)
def train_flow(settings: TrainSettings) -> TrainResult:
    """Fit a closed-form network on all rows of a table, and keep it as a model."""
    progress = current_call().progress
    check_settings(settings, has_file=settings.data not in current_call().loaded)
    with flow_tracker() as tracker, load_rows(settings) as rows:
        overview, name = rows.overview, rows.overview.name
        goal = goal_of(settings, overview.target, overview.class_totals)
        experiment = tracker.experiment(settings.experiment or name)
        run = TrainRun(tracker, experiment, start_run(tracker, experiment, settings, overview, goal))
        run.warn(
            *overview.warnings, *overview.split_notes, *[goal.reason] if goal.reason and settings.is_judged else ()
        )

        progress.status(f"Fitting {settings.method} on {overview.rows:,} rows")
        model, seconds = fit_model(f"{name} {settings.method}", rows, settings, goal)
        model = replace(model, profile=Profile.of(overview.sample.features), run_id=run.id)
        model = replace(model, uses=column_uses(model, overview.sample, overview.rows))
        if settings.out is not None:  # before MLflow is asked for anything more, so that its failure loses no model
            run_task("save", name, save, model, settings.out)
        run.metrics = run_task("evaluate", f"{name} {settings.method}", training_score, model, rows)
        run.metrics |= {"depth": len(model.network.layers_), "fit_seconds": seconds}

        progress.status("Recording in MLflow")
        run_task("record", name, record_layers, tracker, run.id, model, overview)
        logged = run_task("log-model", name, log_model, tracker, experiment, run.id, model)
        registry = Registry(tracker, settings.register) if settings.register else None
        if settings.is_judged:
            progress.status("Fitting a trial model, to judge it on held-out rows")
            trial = run_trial(rows, settings, goal, champions_trial(registry))
            run.add_trial(trial, model)
        if registry:
            run.add_registration(run_task("register", name, register, registry, model, logged, trial, rows), registry)
        return run.finish(model, logged.uri)
