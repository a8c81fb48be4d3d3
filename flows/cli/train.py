"""`nik train`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..errors import InputError
from .reading import NO_READ_FLAGS, ReadFlags
from .running import GoalFlags, WorkspaceFlag
from .terminal import note, print_json, printable

if TYPE_CHECKING:
    from ..pipelines.train.record import TrainResult


def train(
    data: str,
    /,
    *,
    out: Path | None = None,
    method: str = "whitened",
    param: list[str] | None = None,
    keep_rows: bool = False,
    seed: int = 0,
    register: str | None = None,
    experiment: str | None = None,
    runner: Literal["threads", "dask"] | None = None,
    dask_address: str | None = None,
    workers: int | None = None,
    json: bool = False,
    workspace: WorkspaceFlag = None,
    goal: GoalFlags | None = None,
    reading: ReadFlags = NO_READ_FLAGS,
) -> None:
    """Fit a method on all rows, save it as a model file, and record it in MLflow.

    Parameters
    ----------
    data
        A table, a folder of Parquet files, a folder of pictures with one folder for each class, or a named set.
    out
        The model file to write, such as model.nik.
    method
        Any that `nik compare` names, such as whitened, linear or catboost. Of a,b,c the best is trained.
    param
        A parameter of the method, as NAME=VALUE, such as width=1000 or 'class_weight={bad: 5}'. Can be repeated.
    keep_rows
        Let the model hold training rows and rare levels. It can be more accurate, and must be kept as the data is.
    seed
        Seed of the method's random choices.
    register
        Add a version to this model in MLflow's registry, and make it the champion if it beats the baseline and is
        no worse than the champion.
    experiment
        The MLflow experiment (the name of the file).
    runner
        dask trains on Parquet files that no process holds whole.
    dask_address
        A Dask scheduler to use instead of a local cluster.
    workers
        Workers of the local Dask cluster (one for each core).
    json
        Print one JSON object.
    """
    from ..pipelines.train.launch import run_train
    from ..runtime.progress import Progress
    from ..settings.train import TrainSettings
    from ..settings.yaml_files import validated
    from .notes import show_warnings
    from .results import print_link

    class Notes(Progress):
        def status(self, text: str) -> None:
            note(text)

        def warn(self, *texts: str) -> None:
            show_warnings(texts)

    flags: dict[str, Any] = {"data": data, "out": out, "method": method, "params": _parameters(param or [])}
    flags |= {"keep_rows": keep_rows, "seed": seed, "register": register, "experiment": experiment}
    flags |= {"runner": runner, "dask_address": dask_address, "workers": workers}
    given = {name: value for name, value in flags.items() if value is not None}
    settings = validated(TrainSettings, given | (goal or GoalFlags()).given() | reading.given())
    if out is None and register is None:
        raise InputError("Say where the model goes: --out FILE, --register NAME, or both.")
    result = run_train(settings, workspace=workspace, progress=Notes())
    if json:
        print_json(_as_json(result, out))
    else:
        print(printable("\n".join(_lines(result, out, by_time=result.model.schema.time is not None))))
        print_link(result.mlflow_url, workspace)


def _parameters(pairs: list[str]) -> dict[str, Any]:
    from ..settings.yaml_files import parse_value

    parameters = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--param takes NAME=VALUE, such as width=1000, not {pair!r}.")
        try:
            parameters[name.strip()] = None if text == "None" else parse_value(text)
        except InputError as error:
            raise InputError(f"--param {name}: {error}") from None
    return parameters


def _as_json(result: TrainResult, out: Path | None) -> dict[str, Any]:
    model, done = result.model, result.registration
    return {
        "model": out and str(out),
        "method": model.method,
        "compared": result.compared or None,
        "rows": model.info["rows"],
        "label": model.label,
        "features": model.features,
        "task": model.target.task,
        "classes": model.classes,
        "metric": model.goal.metric.name,
        "positive": model.goal.positive_class,
        "cost": model.goal.cost,
        **result.metrics,
        "run_id": result.run_id,
        "model_uri": result.model_uri,
        "mlflow_url": result.mlflow_url,
        "registered": done and vars(done) | {"promoted": done.promoted},
        "warnings": result.warnings,
    }


def _lines(result: TrainResult, out: Path | None, by_time: bool) -> list[str]:
    import shlex

    from ..data.text import counted, quoted
    from ..evaluation.promotion import figure
    from ..system.urls import without_credentials

    model, metrics, done = result.model, result.metrics, result.registration
    label = f"the number {quoted(model.label)}" if model.target.is_number else f"{len(model.classes)} classes"
    layers = f": {counted(int(metrics['depth']), 'layer')}" if "depth" in metrics else ""
    scores = ", ".join(f"{method} {figure(score)}" for method, score in result.compared.items())
    lines = [f"Compared by mean {model.goal.metric.title} over the folds: {scores}."] if scores else []
    lines += [
        f"Trained {model.method} on {counted(model.info['rows'], 'row')}, {counted(len(model.features), 'feature')} "
        f"and {label}{layers} in {metrics['fit_seconds']:.1f} s.",
        *_score_lines(result, by_time),
    ]
    if done:
        state = "is now the champion" if done.promoted else f"leaves version {done.champion} champion"
        lines.append(f"Version {done.version} of {done.name} {state}: {done.reason}.")
    lines.append(f"MLflow model: {result.model_uri} in {without_credentials(result.tracking_uri)}")
    if out is not None:
        saved = f"Saved {out}" + (", although this model was not promoted" if done and not done.promoted else "")
        lines.append(f"{saved}. To use it: nik predict {shlex.quote(str(out))} NEW_DATA")
    return lines


def _score_lines(result: TrainResult, by_time: bool) -> list[str]:
    from ..data.text import counted, listing, quoted
    from ..evaluation.metrics import default_metric
    from ..evaluation.promotion import figure
    from ..reports.wording import capital

    goal, metrics = result.model.goal, result.metrics
    usual, metric = default_metric(goal.target.task), goal.metric
    lines = [f"{capital(usual.title)} on those rows: {figure(metrics[usual.train_key])}."]
    if (held_out := metrics.get(f"held_out_{metric.name}")) is None:
        lines[0] += " `nik compare` estimates it for new rows."
    else:
        rows = counted(int(metrics["held_out_rows"]), "latest row" if by_time else "row")
        lines.append(
            f"On {'the ' * by_time}{rows} held out of a trial fit: {metric.title} {figure(held_out)}. A baseline that "
            f"ignores the features has {figure(metrics[f'baseline_{metric.name}'])}."
        )
    if metric.uses_positive and goal.positive_class is not None:
        lines.append(f"The positive class is {quoted(goal.positive_class)}. To choose another, give --positive.")
    if goal.cost:
        prices = listing(f"{price:g} for {quoted(name)}" for name, price in goal.cost.items())
        lines.append(f"The model answers the class with the least expected cost, where an error costs {prices}.")
    return lines
