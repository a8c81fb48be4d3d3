"""The scoring flow: find the model, predict the table, and record the version, the shares and the drift."""

import json
import time
from pathlib import Path
from zoneinfo import ZoneInfo

from prefect.events import emit_event
from prefect.runtime import deployment, flow_run
from prefect.states import Completed, State

from ...data.catalog.named import is_named
from ...data.formats.pictures import files_at
from ...data.formats.several import matching_files, table_files
from ...data.picture import is_picture_name
from ...data.table import NoRowsError
from ...data.text import counted, names
from ...models.drift import ColumnDrift
from ...models.model import Model
from ...models.prediction import PredictedBlocks
from ...runtime.endings import nik_flow
from ...runtime.recording import flow_tracker, show_in_prefect
from ...runtime.session import current_workspace
from ...runtime.tasks import log_line, run_task
from ...settings.predict import PredictSettings
from ...tracking.model_address import load_model
from ...tracking.tracker import safe_key
from .writing import Written, check_out, score_lines, write_predictions

NO_INPUT = "NoInput"
DRIFT_EVENT = "nik.drift.detected"
MOST_SERIES = 100
"""Classes and columns that get a metric of their own. The run's files have them all."""


def _run_name() -> str:
    settings = PredictSettings.model_validate(flow_run.parameters["settings"])
    moment = flow_run.scheduled_start_time.astimezone(ZoneInfo(flow_run.parameters.get("timezone", "UTC")))
    return f"predict {_title(settings)} {moment:%Y-%m-%d %H:%M}"


@nik_flow("predict", _run_name)
def predict_flow(settings: PredictSettings, timezone: str = "UTC") -> State:
    """Predict a table with a model, whose alias is looked up anew, and check the table for drift."""
    started, title = time.time(), _title(settings)
    settings = settings.at(flow_run.scheduled_start_time.astimezone(ZoneInfo(timezone)))
    out = Path(settings.out).expanduser()
    check_out(out, settings.model, settings.data)
    has_rows, has_pictures = _has_content(settings.data), _has_pictures(settings.data)
    if not (has_rows or has_pictures):
        return _no_input(settings)
    model = run_task("find-model", title, load_model, settings.model, current_workspace().root)
    if not (has_rows or model.picture_column):
        return _no_input(settings)
    if (scored := run_task("predict", title, _predict, model, settings, out)) is None:
        return _no_input(settings)
    blocks, written = scored
    url = run_task("record", title, _record, model, settings, blocks, written, started)
    drifted = [drift for drift in blocks.drift.results() if drift.drifted]
    if drifted:
        _announce(drifted, model, url)
    summary = f"Wrote {counted(written.rows, 'prediction')} to {out}, by {model.source or settings.model}."
    scores = score_lines(model, blocks)
    for line in (summary, *scores, *blocks.warnings(), *blocks.drift_warnings()):
        log_line(line)
    show_in_prefect(_markdown(model, written, len(drifted)), url)
    return Completed(message=summary + f" Drift in {names(drift.column for drift in drifted)}." * bool(drifted))


def _title(settings: PredictSettings) -> str:
    return settings.experiment or Path(settings.model).stem


def _has_content(data: str) -> bool:
    path = Path(data).expanduser()
    files = table_files(path) if path.is_dir() else [path] if path.exists() else matching_files(path)
    return is_named(data) or any(file.stat().st_size for file in files)


def _has_pictures(data: str) -> bool:
    return any(is_picture_name(file.name) for file in files_at(Path(data).expanduser()))


def _no_input(settings: PredictSettings) -> State:
    log_line(message := f"No input: there are no rows at {settings.data}. The last output is left alone.")
    return Completed(name=NO_INPUT, message=message)


def _predict(model: Model, settings: PredictSettings, out: Path) -> tuple[PredictedBlocks, Written] | None:
    """A table with a header and no rows is no failure, and writes nothing."""
    try:
        extras = settings.coverage, settings.explain, settings.quantiles
        blocks = PredictedBlocks(model, settings.data, settings.options, *extras)
        return blocks, write_predictions(model, blocks, settings.data, out)
    except NoRowsError:
        return None


def _record(model: Model, settings: PredictSettings, blocks: PredictedBlocks, written: Written, started: float) -> str:
    drift, warnings = blocks.drift.results(), [*blocks.warnings(), *blocks.drift_warnings()]
    commonest = sorted(written.shares, key=written.shares.__getitem__, reverse=True)[:MOST_SERIES]
    metrics = {"rows": written.rows, "predicted_mean": written.mean, **blocks.labels.score()}
    metrics |= {f"share/{safe_key(name)}": written.shares[name] for name in commonest}
    metrics |= {f"drift/{safe_key(each.column)}": each.distance for each in drift[:MOST_SERIES]}
    metrics["drifted_columns"] = sum(each.drifted for each in drift) if model.profile else None
    metrics["coverage"] = blocks.reached.share if blocks.reached else None
    tags: dict[str, object] = {"level": "predict", "model": model.address or settings.model}
    tags |= {"model_version": model.version, "model_run_id": model.run_id}
    tags |= {"drifted": [each.column for each in drift if each.drifted]}
    document = {"shares": written.shares, "drift": [each.to_json() for each in drift], "warnings": warnings}
    with flow_tracker() as tracker:
        experiment = tracker.experiment(_title(settings))
        run = tracker.start_run(
            experiment,
            f"predict with version {model.version}" if model.version else "predict",
            {name: value for name, value in tags.items() if value},
            settings.model_dump(
                include={"model", "data", "out", "coverage", "quantiles", "explain"}, exclude_none=True
            ),
            started=started,
            description="A table was predicted. The metrics hold its rows, the predicted shares and the drift.",
        )
        tracker.log(run, metrics)
        tracker.log_files(run, {"scoring.json": json.dumps(document, indent=2, ensure_ascii=False)})
        return tracker.run_url(experiment, run)


def _announce(drifted: list[ColumnDrift], model: Model, url: str) -> None:
    """An event for Prefect's automations, which can send a message or start a training run."""
    resource = {"prefect.resource.id": f"nik.predict.{deployment.name or flow_run.id}"}
    payload = {"columns": [each.column for each in drifted], "model": model.address, "url": url}
    emit_event(DRIFT_EVENT, resource, payload=payload | {"message": " ".join(each.warning for each in drifted[:10])})


def _markdown(model: Model, written: Written, drifted: int) -> str:
    rows = {"Rows": f"{written.rows:,}", "Model version": model.version or "none"}
    rows["Columns that drifted"] = drifted if model.profile else "not known: the model has no profile"
    return "\n".join(["| Result | Value |", "|---|---:|", *(f"| {name} | {value} |" for name, value in rows.items())])
