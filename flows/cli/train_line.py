"""The `nik train` command that ships a comparison's winner, on the same terms."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from nikcore.methods import METHODS

from ..data.options import ReadOptions
from ..reports.summary import Summary, merit
from ..settings.compare import CompareSettings
from ..settings.goal import GoalSettings


def train_lines(summary: Summary, settings: CompareSettings, data: str, workspace: Path | None) -> list[str]:
    """A sentence and the command, or nothing if no method that a model file can hold has finished."""
    ranked = sorted(summary.finished, key=merit, reverse=True)
    if (cell := next((cell for cell in ranked if cell.method in METHODS), None)) is None:
        return []
    words = ["nik", "train", data, "--method", cell.method]
    row = METHODS[cell.method]
    asks_for_rows = any(cell.params.get(name, safe[0]) not in safe for name, safe in row.without_rows.items())
    words += ["--keep-rows"] * (row.stores_rows or asks_for_rows)
    for name, value in cell.params.items():
        words += _flag("param", f"{name}={json.dumps(value, ensure_ascii=False)}")
    shared = {*ReadOptions.model_fields, *GoalSettings.model_fields, "seed"}
    for name, value in settings.model_dump(include=shared, exclude_defaults=True).items():
        words += _flag(name.replace("_", "-"), value)
    words += _flag("workspace", workspace) if workspace else []
    words += ["--out", re.sub(r"[^\w.]+", "-", cell.dataset).strip("-.") + ".nik"]
    which = "the winner" if cell is ranked[0] else "the best method that a model file can hold"
    return [f"To train {which} on all rows:", shlex.join(words)]


def _flag(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    if isinstance(value, tuple):
        return [word for item in value for word in _flag(name, item)]
    if isinstance(value, dict):
        value = ",".join(f"{key}={price:.15g}" for key, price in value.items())
    text = "tab" if value == "\t" else str(value)
    return [f"--{name}={text}"] if text.startswith("-") else [f"--{name}", text]
