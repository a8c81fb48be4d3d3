"""A saved view of MLflow's runs page: exactly one comparison's runs, the best on top, the deciding metric first.

A link can carry a filter and an order, but not the order of the charts. A saved view holds all three. MLflow's UI
keeps it as a tag of the experiment, in the form written here, and the browser tests fail if that form changes.
"""

import json
import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mlflow.entities import ViewType

from ..errors import WorkError
from ..reports.summary import Summary
from ..reports.verdicts import failures, headline, verdict
from ..reports.wording import capital, one_line
from .tracker import COLOUR, DESCRIPTION, Tracker, runs_url

VIEW_TAG = "mlflow.sharedViewState."
MOST_LISTED_RUNS = 400
"""More ids would not fit in a tag."""
MOST_VIEWS = 30
"""MLflow's UI saves no view in an experiment that has 40, so nik leaves room for the user's."""
_LATEST = "[Latest comparison]"


def view_url(ui_url: str, experiment_id: str, summary_run: str) -> str:
    return runs_url(ui_url, experiment_id, compareRunsMode="CHART", viewStateShareKey=summary_run)


def has_view(tracker: Tracker, experiment_id: str, summary_run: str) -> bool:
    return VIEW_TAG + summary_run in tracker.store.call(tracker.client.get_experiment, experiment_id).tags


def save_view(tracker: Tracker, experiment_id: str, summary_run: str, summary: Summary) -> None:
    run_ids = [*(cell.run_id for cell in [*summary.cells, *summary.baselines.values()]), summary_run]
    run_ids += [run_id for part in summary.parts for run_id in _log_ranks(tracker, experiment_id, part)]
    condition = f"attributes.run_id IN ({', '.join(map(repr, run_ids))})"
    if len(run_ids) > MOST_LISTED_RUNS:
        condition = f"tags.`nik.in.{summary_run}` = 'true'"
        for run_id in run_ids:
            tracker.log(run_id, tags={f"nik.in.{summary_run}": "true"})
    ranks = [key for part in summary.parts if (key := _rank_key(part))]
    deciding = ranks + [f"cv/{part.metric.key}" for part in summary.parts]
    state = {
        "searchFilter": condition,
        "orderByKey": f"metrics.`{deciding[0]}`",
        "orderByAsc": bool(ranks) or not summary.metric.higher_is_better,
        "selectedColumns": [f"metrics.`{key}`" for key in [*deciding, "cv/fit_seconds"]] + ["tags.`error`"],
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        **_charts(summary),
    }
    name = f"{time.strftime('%Y-%m-%d %H:%M')} {one_line(', '.join(summary.methods), 24)}".strip()
    view = json.dumps({"name": name, "createdAt": round(1000 * time.time()), "state": json.dumps(state)})
    _make_room(tracker, experiment_id)
    tracker.store.call(tracker.client.set_experiment_tag, experiment_id, VIEW_TAG + summary_run, view)


def show_headline(tracker: Tracker, experiment_id: str, summary_run: str, summary: Summary) -> None:
    """Open the experiment's description with the verdict and a link to its view, unless the user has written it.

    A chart's title is cut short, and it is lost with the view when one comes back from a run. The description stays.
    """
    tags = tracker.store.call(tracker.client.get_experiment, experiment_id).tags
    first, gap, rest = tags.get(DESCRIPTION, _LATEST).partition("\n")
    words = one_line(" ".join(sentence for part in summary.parts for sentence in headline(part)[:2]), 600)
    # MLflow's Markdown knows few escapes, but all of HTML's entities.
    words = re.sub(r"[\\`*\[\]<>&~@]|\b_|_\b|:(?=/)", lambda found: f"&#{ord(found[0])};", words)
    line = f"{_LATEST}({view_url('', experiment_id, summary_run).removeprefix('/')}): {words}"
    if first.startswith(_LATEST) and first != line:
        tracker.store.call(tracker.client.set_experiment_tag, experiment_id, DESCRIPTION, line + gap + rest)


def _make_room(tracker: Tracker, experiment_id: str) -> None:
    """Drop nik's oldest views, which are those that bear the id of a summary run. The user's own stay."""
    tags = tracker.store.call(tracker.client.get_experiment, experiment_id).tags
    views = [key for key in tags if key.startswith(VIEW_TAG)]
    if (excess := len(views) + 1 - MOST_VIEWS) <= 0:
        return
    summaries = tracker.store.search(
        tracker.client.search_runs, [experiment_id], "tags.level = 'summary'", ViewType.ALL
    )
    saved = {VIEW_TAG + run.info.run_id: run.info.end_time or math.inf for run in summaries}
    for key in sorted(saved.keys() & views, key=saved.__getitem__)[:excess]:
        with suppress(WorkError):  # another command may have been first
            tracker.store.call(tracker.client.delete_experiment_tag, experiment_id, key)


def _rank_key(part: Summary) -> str | None:
    """Over several data sets, it is the mean ranks that answer the question."""
    return f"mean_rank/{part.metric.name}" if len(part.shared) > 1 and len(part.standings) > 1 else None


def _log_ranks(tracker: Tracker, experiment_id: str, part: Summary) -> Iterator[str]:
    """A run for each method, since MLflow sorts and colours a chart's bars by run."""
    for standing in part.standings if (key := _rank_key(part)) else ():
        tags = {"level": "rank", "method": standing.method}
        if colour := tracker.store.call(tracker.client.get_run, standing.cells[0].run_id).data.tags.get(COLOUR):
            tags[COLOUR] = colour
        name = f"{standing.method.rpartition(':')[2]} on {len(part.shared)} sets"
        run_id = tracker.start_run(experiment_id, name, tags, description="The method's mean rank. 1 is the best.")
        tracker.log(run_id, {str(key): standing.mean_rank})
        tracker.end_run(run_id)
        yield run_id


def _charts(summary: Summary) -> dict[str, Any]:
    """MLflow titles a chart by its key, so the words go in the sections' names. It adds the other metrics below."""
    runs = len(summary.cells) + len(summary.baselines)
    listed = runs + 1 + sum(len(part.standings) for part in summary.parts)
    sections: list[tuple[str, int, list[dict[str, Any]]]] = []
    for part in summary.parts:
        title = one_line(" ".join([*failures(part), *verdict(part)[:1]]) or capital(part.metric.title), 200)
        if key := _rank_key(part):
            sections.append((title, len(part.standings) + 1, [_bars(key)]))
            title = f"{capital(part.metric.title)} on each data set"
        sections.append((title, runs, [_bars(f"cv/{part.metric.key}")]))
    if any(fold.history for cell in summary.finished for fold in cell.folds):
        fit = "layer_mean/MSE" if summary.metric.task == "regression" else "layer_mean/accuracy"
        sections.append(("Layer by layer", 5, [_line("layer_mean/H"), _line(fit)]))
    sections.append(("Seconds to fit one fold", runs, [_bars("cv/fit_seconds")]))
    layout = {"display": True, "isReordered": True, "columns": 1}
    return {
        "compareRunSections": [
            {"uuid": f"nik-{at}", "name": name, "cardHeight": min(160 + 26 * max(rows, 4), 1200), **layout}
            for at, (name, rows, _) in enumerate(sections)
        ],
        "compareRunCharts": [
            {"uuid": f"nik-{at}-{place}", "metricSectionId": f"nik-{at}", "runsCountToCompare": listed, **chart}
            for at, (_, _, charts) in enumerate(sections)
            for place, chart in enumerate(charts)
        ],
    }


def _bars(key: str) -> dict[str, Any]:
    return {"type": "BAR", "metricKey": key}


def _line(key: str) -> dict[str, Any]:
    """Without a smoothness, MLflow would draw a running mean in place of the measured values."""
    return {"type": "LINE", "metricKey": key, "xAxisKey": "step", "displayPoints": True, "lineSmoothness": 0}
