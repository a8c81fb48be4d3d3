"""A saved view of MLflow's runs page: exactly one comparison's runs, the best on top, the deciding metric first.

A link can carry a filter and an order, but not the order of the charts. A saved view holds all three. MLflow's UI
keeps it as a tag of the experiment, in the form written here, and the browser tests fail if that form changes.
"""

import json
import time
from typing import Any

from ..reports.summary import Summary
from ..reports.verdicts import headline
from ..reports.wording import capital, one_line
from .tracker import Tracker, runs_url

VIEW_TAG = "mlflow.sharedViewState."
MOST_LISTED_RUNS = 400
"""More ids would not fit in a tag."""


def view_url(ui_url: str, experiment_id: str, summary_run: str) -> str:
    return runs_url(ui_url, experiment_id, compareRunsMode="CHART", viewStateShareKey=summary_run)


def has_view(tracker: Tracker, experiment_id: str, summary_run: str) -> bool:
    return VIEW_TAG + summary_run in tracker.store.call(tracker.client.get_experiment, experiment_id).tags


def save_view(tracker: Tracker, experiment_id: str, summary_run: str, summary: Summary) -> None:
    run_ids = [*(cell.run_id for cell in [*summary.cells, *summary.baselines.values()]), summary_run]
    condition = f"attributes.run_id IN ({', '.join(map(repr, run_ids))})"
    if len(run_ids) > MOST_LISTED_RUNS:
        condition = f"tags.`nik.in.{summary_run}` = 'true'"
        for run_id in run_ids:
            tracker.log(run_id, tags={f"nik.in.{summary_run}": "true"})
    deciding = [f"cv/{part.metric.key}" for part in summary.parts]
    state = {
        "searchFilter": condition,
        "orderByKey": f"metrics.`{deciding[0]}`",
        "orderByAsc": not summary.metric.higher_is_better,
        "selectedColumns": [f"metrics.`{key}`" for key in [*deciding, "cv/fit_seconds"]] + ["tags.`error`"],
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        **_charts(summary),
    }
    name = f"{time.strftime('%Y-%m-%d %H:%M')} {one_line(', '.join(summary.methods), 24)}".strip()
    view = json.dumps({"name": name, "createdAt": round(1000 * time.time()), "state": json.dumps(state)})
    tracker.store.call(tracker.client.set_experiment_tag, experiment_id, VIEW_TAG + summary_run, view)


def _charts(summary: Summary) -> dict[str, Any]:
    """MLflow titles a chart by its key, so the words go in the sections' names. It adds the other metrics below."""
    sections = {
        one_line((headline(part) or [capital(part.metric.title)])[0], 120): [f"cv/{part.metric.key}"]
        for part in summary.parts
    }
    if any(fold.history for cell in summary.finished for fold in cell.folds):
        sections["Layer by layer, on the training rows"] = ["layer_mean/H", "layer_mean/accuracy"]
    sections["Seconds to fit one fold"] = ["cv/fit_seconds"]
    runs = len(summary.cells) + len(summary.baselines)
    layout = {"display": True, "isReordered": True, "columns": 1, "cardHeight": min(max(240, 140 + 24 * runs), 1200)}
    return {
        "compareRunSections": [{"uuid": f"nik-{at}", "name": name} | layout for at, name in enumerate(sections)],
        "compareRunCharts": [
            {"uuid": f"nik-{at}-{key}", "metricSectionId": f"nik-{at}", "metricKey": key, "runsCountToCompare": runs}
            | (_LINE if key.startswith("layer") else {"type": "BAR"})
            for at, keys in enumerate(sections.values())
            for key in keys
        ],
    }


_LINE = {"type": "LINE", "xAxisKey": "step", "scaleType": "linear", "lineSmoothness": 0, "displayPoints": True}
