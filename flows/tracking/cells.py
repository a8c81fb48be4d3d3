"""A cell's runs in MLflow: one for the method, with a child for each fold. Every step can be repeated."""

import json
from dataclasses import dataclass, field
from typing import Any

import yaml
from mlflow.entities import Run

from nikcore.methods import METHODS

from ..data.dataset import Dataset
from ..evaluation.goal import Goal
from ..reports.layers import layer_means, layer_series
from ..reports.verdicts import missing_figures
from ..results import BASELINE, FINAL_METRICS, CellResult, FoldResult, cell_name
from ..settings.compare import DataSource, SweepSettings
from ..settings.methods import Variant
from .colours import colour_tags
from .fold_files import cell_files, description, fold_files
from .provenance import versions
from .tracker import COLOUR, Tracker

_METHOD_RUN = "Means over the folds, which are its child runs. Its pictures and tables are in Artifacts."
_BASELINE_RUN = "Ignores the features, and gives every row the same answer. A method that is worth using beats it."


@dataclass
class CellRecord:
    tracker: Tracker
    experiment_id: str
    key: str
    source: DataSource
    dataset: Dataset | None
    """None if it could not be read."""
    goal: Goal | None
    method: str
    name: str
    params: dict[str, Any]
    widths_from: Variant | None
    settings: SweepSettings
    code_version: str

    run_id: str = field(default="", init=False)
    _suffix: str = field(default="", init=False)
    _was_finished: bool = field(default=False, init=False)
    _children: dict[str, Run] = field(default_factory=dict, init=False)

    def open(self, *, fresh: bool, name_the_data: bool) -> None:
        """Take up the cell's latest run, or start one."""
        self._suffix = self.name.removeprefix(self.method) + f" on {self.source.name}" * name_the_data
        earlier = [] if fresh else self.tracker.find_runs(self.experiment_id, "nik.key", self.key)
        if not earlier:
            tags = self._tags("method") | {"nik.key": self.key, "nik.code": self.code_version}
            tags |= {f"version.{name}": number for name, number in versions().items()}
            # The cells of a grid on one data set get a colour each, so that their curves can be told apart.
            tags |= colour_tags(self.tracker, self.experiment_id, self.method if name_the_data else self.name)
            if self.dataset:
                tags["fingerprint"] = self.dataset.fingerprint
            self.run_id = self.tracker.start_run(self.experiment_id, self._run_name(), tags, description=_METHOD_RUN)
        else:
            self.run_id = earlier[0].info.run_id
            self._was_finished = earlier[0].info.status == "FINISHED"
            children = self.tracker.find_runs(self.experiment_id, "mlflow.parentRunId", self.run_id)
            self._children = {child.data.tags.get("fold", ""): child for child in children}
            if self._was_finished:
                return
            self.tracker.resume_run(earlier[0])
            self.tracker.rename_run(self.run_id, self._run_name())
        self.tracker.log(self.run_id, params=self._all_params())

    def log_fold(self, fold: FoldResult) -> None:
        number, stamp = str(fold.index + 1), repr(fold.finished)
        earlier = self._children.get(number)
        if earlier and earlier.info.status == "FINISHED":
            return
        if earlier and earlier.data.tags.get("nik.finished") == stamp:
            run_id = self.tracker.resume_run(earlier)
        else:
            if earlier:
                # Its checkpoint is gone, and the new timings would be logged beside the old.
                self.tracker.delete_run(earlier.info.run_id)
            tags = self._tags("fold") | {"fold": number, "nik.finished": stamp}
            if fold.chosen is not None:
                tags["chosen"] = fold.chosen
            if fold.stop_reason:
                tags["stop_reason"] = fold.stop_reason
            name, about = self._run_name(f" fold {number}"), f"One fold. {missing_figures(self.goal, fold)}".strip()
            run_id = self.tracker.start_run(self.experiment_id, name, tags, None, self.run_id, fold.started, about)
        params = self._all_params() | (fold.chosen or {})
        if fold.layers and "widths" in params:
            params["widths"] = [report.width for report in fold.layers]
        self.tracker.log(run_id, fold.metrics, layer_series(fold.layers), params, at=fold.finished)
        if self.settings.fold_artifacts:
            self.tracker.log_files(run_id, fold_files(fold))
        self.tracker.end_run(run_id, ended=fold.finished)

    def close(self, cell: CellResult) -> None:
        if self._was_finished:
            return
        files: dict[str, bytes | str] = {"settings.yaml": self._settings_text(cell)}
        if self.dataset:
            files["data.json"] = json.dumps(description(self.dataset), indent=2, ensure_ascii=False)
        if cell.traceback:
            files["traceback.txt"] = cell.traceback
        if cell.error:
            # Beside the charts MLflow shows the start of a run's name, and not its status.
            self.tracker.rename_run(self.run_id, f"(failed) {self._run_name()}")
            if self.goal:
                self.tracker.log_gap(self.run_id, f"cv/{self.goal.metric.key}")
        else:
            means, finished = layer_means([fold.layers for fold in cell.folds]), max(f.finished for f in cell.folds)
            self.tracker.log(self.run_id, _means(cell), means, tags=_terms(cell), at=finished)
            files |= cell_files(cell, curves=self.settings.fold_artifacts)
        self.tracker.log_files(self.run_id, files)
        self.tracker.end_run(self.run_id, "FAILED" if cell.error else "FINISHED", cell.error)

    def _run_name(self, fold: str = "") -> str:
        """MLflow cuts the end of a long name, so the method comes first, and a plug-in goes by its class."""
        return self.method.rpartition(":")[2] + fold + self._suffix

    def _tags(self, level: str) -> dict[str, Any]:
        return {"level": level, "method": self.method, "dataset": self.source.name}

    def _all_params(self) -> dict[str, Any]:
        run = {"dataset": self.source.name, "method": self.method}
        if model := self.widths_from:
            run["widths"] = f"as {cell_name(model.method, model.params)}"
        return self.params | run | {"folds": self.settings.folds, "seed": self.settings.seed}

    def _settings_text(self, cell: CellResult) -> str:
        """A file that repeats this cell: for `nik compare --config` or, if it was tuned, for `nik sweep`."""
        params: Any = dict(self.params if self.method in METHODS else cell.params)
        if params.get("random_state") == self.settings.seed:
            del params["random_state"]
        table = self.source.model_dump(exclude={"name"}, exclude_defaults=True)
        if cell.chosen:
            table, params = {"datasets": [table], "tune": True}, (self.settings.methods or {})[self.method]
        model = self.widths_from
        settings = {
            "version": self.settings.version,
            **table,
            "methods": {self.method: params} | ({model.method: model.params} if model and model.params else {}),
            **self.settings.model_dump(include={"folds", "seed", "plugins"}, exclude_none=True),
        }
        return yaml.safe_dump(json.loads(json.dumps(settings, default=str)), sort_keys=False, allow_unicode=True)


def log_baseline(tracker: Tracker, experiment_id: str, cell: CellResult, key: str, *, name_the_data: bool) -> str:
    """Comparisons on the same folds share the run of their baseline."""
    earlier = tracker.find_runs(experiment_id, "nik.key", key)
    if finished := [run for run in earlier if run.info.status == "FINISHED"]:
        return str(finished[0].info.run_id)
    tags = {"level": BASELINE, "method": BASELINE, "dataset": cell.dataset, "nik.key": key, COLOUR: "#999999"}
    name = BASELINE + f" on {cell.dataset}" * name_the_data
    run_id = tracker.start_run(experiment_id, name, tags | _terms(cell), description=_BASELINE_RUN)
    tracker.log(run_id, _means(cell))
    tracker.end_run(run_id)
    return run_id


def _terms(cell: CellResult) -> dict[str, str]:
    return {name: value for name, value in cell.terms.items() if value is not None}


def _means(cell: CellResult) -> dict[str, float]:
    # MLflow charts each prefix as a section, so `cv` holds only what every method is compared by.
    sections = {name: "final" if name in ("depth", *FINAL_METRICS) else "cv" for name in cell.folds[0].metrics}
    means = {f"{section}/{name}": cell.mean(name) for name, section in sections.items()}
    if cell.goal and (interval := cell.interval):
        means |= {f"cv_low/{cell.goal.metric.key}": interval[0], f"cv_high/{cell.goal.metric.key}": interval[1]}
    return means | {f"{section}_std/{name}": cell.std(name) for name, section in sections.items()}
