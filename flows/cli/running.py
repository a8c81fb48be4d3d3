"""The flags that `compare` and `sweep` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

_RUNNING = Group("Running", sort_key=-1)

WorkspaceFlag = Annotated[Path | None, Parameter(help="The folder for runs (NIK_WORKSPACE, or ./mlruns).")]


def _flag(text: str) -> Parameter:
    return Parameter(group=_RUNNING, help=text, show_default=False)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class RunFlags:
    folds: Annotated[int | None, _flag("Number of stratified folds (10).")] = None
    seed: Annotated[int | None, _flag("Seed of the folds and of every method (0).")] = None
    experiment: Annotated[str | None, _flag("The MLflow experiment (the name of the file).")] = None
    time_limit: Annotated[float | None, _flag("Seconds of fitting allowed to each cell, over its folds.")] = None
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
