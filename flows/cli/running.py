"""The flags that commands which fit share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

_GOAL = Group("What counts as good", sort_key=-2)
_RUNNING = Group("Running", sort_key=-1)

WorkspaceFlag = Annotated[Path | None, Parameter(help="The folder for runs (NIK_WORKSPACE, or ./mlruns).")]


def _flag(text: str, group: Group = _RUNNING) -> Parameter:
    return Parameter(group=group, help=text, show_default=False)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class RunFlags:
    folds: Annotated[int | None, _flag("Number of stratified folds (10).")] = None
    seed: Annotated[int | None, _flag("Seed of the folds and of every method (0).")] = None
    experiment: Annotated[str | None, _flag("The MLflow experiment (the name of the file).")] = None
    time_limit: Annotated[float | None, _flag("Seconds of fitting allowed to each method on each table.")] = None
    workers: Annotated[int | None, _flag("Folds at a time (one for each core).")] = None
    runner: Annotated[Literal["threads", "dask"] | None, _flag("Where folds run (threads).")] = None
    dask_address: Annotated[str | None, _flag("A Dask scheduler to use instead of a local cluster.")] = None

    def over(self, settings: dict[str, Any]) -> dict[str, Any]:
        """A file's settings, overridden by the flags that were typed."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        if self.runner == "threads":
            given.setdefault("dask_address", None)
        elif self.dask_address:
            given["runner"] = "dask"
        return settings | given


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class GoalFlags:
    metric: Annotated[
        str | None,
        _flag("What decides (accuracy, roc_auc for a rare class, or rmse).", _GOAL),
    ] = None
    positive: Annotated[str | None, _flag("The class of interest (the rarer of two).", _GOAL)] = None
    cost: Annotated[str | None, _flag("The price of getting each class wrong, as in bad=5,good=1.", _GOAL)] = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}
