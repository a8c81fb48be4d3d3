"""What a training run leaves behind: its model file, and its run in MLflow."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from nikcore.methods import METHODS

from ...data.parts import Overview
from ...data.text import quoted
from ...errors import WorkError
from ...evaluation.goal import Goal
from ...evaluation.promotion import baseline_doubt
from ...models.model import Model
from ...reports.curves import prediction_figures
from ...reports.figures import importance_figure
from ...reports.layers import layer_figures, layer_series
from ...reports.tables import markdown_text
from ...reports.wording import capital
from ...runtime.launch import current_call
from ...runtime.recording import show_in_prefect
from ...runtime.tasks import log_line
from ...settings.train import TrainSettings
from ...tracking.model_registry import Registry, keep_trial
from ...tracking.provenance import versions
from ...tracking.tracker import Tracker
from ..figure_inputs import column_importances, layer_views
from .register import BY_HAND, Registration
from .trial import Trial

WORTH_THE_ROWS = 0.05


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
    compared: dict[str, float]
    """Each method's mean score over the folds, best first. Empty if only one was asked for."""


@dataclass
class TrainRun:
    """What the MLflow run gathers on the way, and its caller is told."""

    tracker: Tracker
    experiment: str
    id: str
    metrics: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    registration: Registration | None = None
    compared: dict[str, float] = field(default_factory=dict)
    _recorded: list[str] = field(default_factory=list)

    def warn(self, *texts: str) -> None:
        self._warn(texts, texts)

    def warn_of_table(self, overview: Overview, keep_rows: bool) -> None:
        """These quote cells, which the caller is shown, and MLflow and Prefect are not."""
        texts = (*overview.warnings, *overview.split_notes)
        self._warn(texts, texts if keep_rows else tuple(_without_cells(text, overview) for text in texts))

    def _warn(self, texts: tuple[str, ...], recorded: tuple[str, ...]) -> None:
        self.warnings += texts
        self._recorded += recorded
        current_call().progress.warn(*texts)
        for text in recorded:
            log_line(f"Warning: {text}")

    def add_fit(self, model: Model, seconds: float) -> None:
        self.metrics |= {"depth": len(model.network.layers_)} if hasattr(model.network, "layers_") else {}
        self.metrics["fit_seconds"] = seconds
        if (gain := getattr(model.network, "rows_gain_", 0.0)) >= WORTH_THE_ROWS:
            self.metrics["keep_rows_gain"] = gain
            self.warn(
                f"With --keep-rows the error would be about {gain:.0%} lower. The model would then hold training "
                "rows, so it should be kept as the data is."
            )

    def add_trial(self, trial: Trial | None, model: Model) -> None:
        if trial is not None:
            self.metrics |= trial.metrics
            keep_trial(self.tracker, self.id, replace(trial.model, calibration=model.calibration))
            figures = prediction_figures(model.goal, {METHODS[model.method].title: trial.baseline.new})
            self.tracker.log_files(self.id, {f"held_out/{name}": content for name, content in figures.items()})
        if doubt := trial.doubt if trial else baseline_doubt(model.goal, None):
            self.warn(f"{capital(doubt)}. It may be no better than an answer that ignores the features.")

    def add_registration(self, done: Registration, registry: Registry) -> None:
        self.registration = done
        if not done.promoted:
            self.warn(
                f"Version {done.version} of {done.name} was not promoted, and version {done.champion} stays champion: "
                f"{done.reason}. {BY_HAND} at {registry.version_url(done.version)}"
            )

    def finish(self, model: Model, model_uri: str) -> TrainResult:
        tracker, done = self.tracker, self.registration
        tracker.log(self.id, self.metrics | {f"cv/{method}": score for method, score in self.compared.items()})
        if self.compared:
            tracker.rename_run(self.id, f"train {model.method}")
        if self.warnings:
            tracker.log_files(self.id, {"warnings.txt": "\n".join(self._recorded) + "\n"})
        tracker.end_run(self.id)
        lines = ["| Result | Value |", "|---|---:|"]
        lines += [f"| {name} | {value:.6g} |" for name, value in self.metrics.items()]
        if done is not None:
            lines += [f"| version | {done.version} |", f"| champion | {done.champion} |", ""]
            lines.append(markdown_text(f"{'Promoted' if done.promoted else 'Not promoted'}: {done.reason}."))
            model = replace(model, name=done.name, version=done.version, is_champion=done.promoted)
        url = tracker.run_url(self.experiment, self.id)
        show_in_prefect("\n".join(lines), url)
        return TrainResult(
            model, self.metrics, self.warnings, self.id, url, model_uri, tracker.store.uri, done, self.compared
        )


def save(model: Model, path: str) -> None:
    try:
        model.save(Path(path).expanduser())
    except OSError as error:
        raise WorkError(f"Cannot write {path}: {error.strerror or error}. Check that its disk has room.") from error


def start_run(tracker: Tracker, experiment: str, settings: TrainSettings, overview: Overview, goal: Goal) -> str:
    tags = {"level": "train", "method": settings.method, "dataset": overview.name, "fingerprint": overview.fingerprint}
    params = {"seed": settings.seed, "rows": overview.rows, "features": len(overview.schema.features)}
    aims: dict[str, object] = {"classes": len(overview.class_counts), "task": goal.target.task, "time": settings.time}
    aims |= {"metric": goal.metric.name, "positive": goal.positive_class, "cost": goal.cost}
    titles = ", ".join(METHODS[name].title for name in settings.methods)
    description = f"{'The best of ' * bool(settings.methods[1:])}{titles}, trained on all {overview.rows:,} rows."
    given = params | {name: value for name, value in aims.items() if value}
    run = tracker.start_run(experiment, f"train {settings.method}", tags, given, description=description)
    files = {"settings.json": settings.model_dump_json(indent=2, exclude={"dask_address"}, fallback=repr)}
    files["versions.txt"] = "".join(f"{name} {number}\n" for name, number in versions().items())
    tracker.log_files(run, files)
    return run


def record_model(tracker: Tracker, run: str, model: Model, overview: Overview) -> None:
    network, files = model.network, {}
    params = {name: value for name, value in network.get_params().items() if name not in ("random_state", "estimator")}
    tracker.log(
        run,
        params={name.removeprefix("estimator__"): value for name, value in params.items()},
        tags={"method": model.method},
    )
    if hasattr(network, "layer_views"):
        reason = {"stop_reason": str(network.stop_reason_)} if hasattr(network, "stop_reason_") else {}
        tracker.log(run, series=layer_series(network.layers_), tags=reason)
        sample = overview.sample.take(np.random.default_rng(0).permutation(len(overview.sample.y))[:2000])
        x, labels = model.preprocessor.transform(sample.features), model.target.decode(sample.y)
        files = layer_figures(layer_views(network, x, labels, model.target.classes), model.target.classes)
    own = column_importances(network, model.preprocessor.source_columns)
    files["feature_importances.png"] = importance_figure(own or {n: use.importance for n, use in model.uses.items()})
    tracker.log_files(run, files)


def _without_cells(text: str, overview: Overview) -> str:
    """A message with only the names of columns and classes left among what it quotes."""
    schema = overview.schema
    known = set(map(quoted, (*schema.columns, *(column.name for column in schema.features), *overview.target.classes)))
    return re.sub(r"(?<!\w)'.*?'(?!\w)", lambda found: found[0] if found[0] in known else "'…'", text)
