"""`nik train`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..errors import InputError
from .reading import NO_READ_FLAGS, ReadFlags
from .running import WorkspaceFlag
from .terminal import note, print_json, printable

if TYPE_CHECKING:
    from ..pipelines.train.flow import TrainResult


def train(
    data: str,
    /,
    *,
    out: Path | None = None,
    method: str = "whitened",
    param: list[str] | None = None,
    seed: int = 0,
    register: str | None = None,
    experiment: str | None = None,
    runner: Literal["threads", "dask"] | None = None,
    dask_address: str | None = None,
    workers: int | None = None,
    json: bool = False,
    workspace: WorkspaceFlag = None,
    reading: ReadFlags = NO_READ_FLAGS,
) -> None:
    """Fit a network on all rows, save it as a model file, and record it in MLflow.

    Parameters
    ----------
    data
        A table, a folder of Parquet files, or a named set.
    out
        The model file to write, such as model.nik.
    method
        whitened, wstar or ws.
    param
        A parameter of the network, as NAME=VALUE, such as class_weight=balanced. Can be repeated.
    seed
        Seed of the network's random choices.
    register
        Add a version to this model in MLflow's registry, and make it the champion if it is no worse.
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

    class Notes(Progress):
        def status(self, text: str) -> None:
            note(text)

        def warn(self, text: str) -> None:
            note(f"Warning: {text}")

    flags: dict[str, Any] = {"data": data, "out": out, "method": method, "params": _parameters(param or [])}
    flags |= {"seed": seed, "register": register, "experiment": experiment}
    flags |= {"runner": runner, "dask_address": dask_address, "workers": workers}
    settings = validated(TrainSettings, {k: v for k, v in flags.items() if v is not None} | reading.given())
    if out is None and register is None:
        raise InputError("Say where the model goes: --out FILE, --register NAME, or both.")
    result = run_train(settings, workspace=workspace, progress=Notes())
    if json:
        print_json(_as_json(result, out))
    else:
        print(printable("\n".join(_lines(result, out))))


def _parameters(pairs: list[str]) -> dict[str, Any]:
    import json

    parameters = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--param takes NAME=VALUE, such as width=1000, not {pair!r}.")
        try:
            parameters[name.strip()] = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except ValueError:
            parameters[name.strip()] = text
    return parameters


def _as_json(result: TrainResult, out: Path | None) -> dict[str, Any]:
    model = result.model
    return {
        "model": out and str(out),
        "method": model.method,
        "rows": model.info["rows"],
        "label": model.label,
        "features": model.features,
        "classes": model.classes,
        **result.metrics,
        "run_id": result.run_id,
        "model_uri": result.model_uri,
        "registered": result.registration and vars(result.registration),
        "warnings": result.warnings,
    }


def _lines(result: TrainResult, out: Path | None) -> list[str]:
    import shlex

    from ..data.text import counted
    from ..system.urls import without_credentials

    model, metrics = result.model, result.metrics
    layers = counted(int(metrics["depth"]), "layer")
    on_new_rows = "`nik compare` estimates it for new rows."
    if "held_out_accuracy" in metrics:
        on_new_rows = f"On rows held out of a trial fit: {metrics['held_out_accuracy']:.4f}."
    lines = [
        f"Trained {model.method} on {counted(model.info['rows'], 'row')}, {counted(len(model.features), 'feature')} "
        f"and {len(model.classes)} classes: {layers} in {metrics['fit_seconds']:.1f} s.",
        f"Accuracy on those rows: {metrics['train_accuracy']:.4f}. {on_new_rows}",
    ]
    if done := result.registration:
        state = "is now the champion" if done.champion == done.version else f"leaves version {done.champion} champion"
        lines.append(f"Version {done.version} of {done.name} {state}: {done.reason}.")
    lines.append(f"MLflow model: {result.model_uri} in {without_credentials(result.tracking_uri)}")
    if out is not None:
        lines.append(f"Saved {out}. To use it: nik predict {shlex.quote(str(out))} NEW_DATA")
    return lines
