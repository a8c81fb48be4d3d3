"""The settings of a comparison and of a sweep. A comparison is a sweep of one data set, with no grids."""

import os
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ..data.dataset import dataset_name
from ..data.formats.several import is_pattern
from ..data.options import EncoderName, ReadOptions
from ..data.target import Task
from .goal import GoalSettings
from .yaml_files import SHIPPED, read_yaml

DEFAULTS = read_yaml(SHIPPED / "compare.yaml")
DEFAULT_METHODS = {"classification": DEFAULTS["methods"], "regression": ["whitened", "linear", "forest", "boosting"]}

Parameters = dict[str, Any]


class TableSettings(ReadOptions, GoalSettings):
    """A table, how to read it, and what counts as good on it."""

    data: str = Field(min_length=1, description="A file, a folder, a pattern such as tables/*.csv, or a named set.")
    test: str | None = Field(default=None, min_length=1, description="Rows to score on, in place of folds.")

    @field_validator("data", "test", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return os.fspath(value) if isinstance(value, Path) else value

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))


class DataSource(TableSettings):
    """A data set of a sweep."""

    name: str | None = Field(default=None, min_length=1, description="What to call it in the results.")

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, value: Any) -> Any:
        return {"data": value} if isinstance(value, str | Path) else value


class RunnerSettings(BaseModel):
    """What every flow that fits takes."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    seed: int = Field(default=DEFAULTS["seed"], ge=0, lt=2**32)
    experiment: str | None = Field(default=None, min_length=1, description="The MLflow experiment.")
    workers: int | None = Field(default=None, ge=1, description="Threads or local workers. One for each core.")
    runner: Literal["threads", "dask"] = "threads"
    dask_address: str | None = Field(default=None, description="A Dask scheduler. A local cluster by default.")

    @model_validator(mode="before")
    @classmethod
    def _address_means_dask(cls, values: Any) -> Any:
        return {"runner": "dask"} | values if isinstance(values, dict) and values.get("dask_address") else values

    @model_validator(mode="after")
    def _address_needs_dask(self) -> Self:
        if self.dask_address and self.runner != "dask":
            raise ValueError("a Dask address needs the runner dask. Change the runner, or leave the address out")
        return self


class RunSettings(RunnerSettings):
    version: Literal[1] = 1
    folds: int = Field(default=DEFAULTS["folds"], ge=2)
    time_limit: float | None = Field(default=None, gt=0, description="Seconds of fitting for each cell.")
    fold_artifacts: bool = Field(default=True, description="Whether each fold stores its files and figures.")
    plugins: str | None = Field(default=None, description="The folder of the modules that methods name.")


class SweepSettings(RunSettings, GoalSettings):
    """`metric`, `positive`, `cost`, the split, `weight`, `task` and `encoder` hold for each set that gives none."""

    datasets: list[DataSource] = Field(min_length=1)
    methods: dict[str, list[Parameters]] | None = Field(
        default=None, description="Each method's grids. In a grid, a list gives choices."
    )
    tune: bool = Field(default=False, description="Whether inner folds choose among a grid's points.")
    time: str | None = None
    group: str | None = None
    shuffle: bool | None = None
    weight: str | None = None
    task: Task | None = None
    encoder: EncoderName | None = None

    @field_validator("datasets", mode="before")
    @classmethod
    def _one_set_is_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | Path) else value

    @field_validator("methods", mode="before")
    @classmethod
    def _grids(cls, value: Any) -> Any:
        return (
            value
            if value is None
            else {
                name: [grid or {} for grid in grids] if isinstance(grids, list) else [grids]
                for name, grids in _by_method(value).items()
            }
        )

    @property
    def sources(self) -> list[DataSource]:
        keys = {*GoalSettings.model_fields, "time", "group", "shuffle", "weight", "task", "encoder"}
        shared = self.model_dump(include=keys, exclude_none=True)

        def inherited(source: DataSource) -> dict[str, Any]:
            # A set that shuffles takes no group or time, and one that names either does not shuffle.
            ruled_out = ("time", "group") if source.shuffle else ("shuffle",) if source.time or source.group else ()
            unset = (key for key in shared if getattr(source, key) in (None, False) and key not in ruled_out)
            return {key: shared[key] for key in unset}

        return [source.model_copy(update=inherited(source)) for source in self.datasets]


class CompareSettings(RunSettings, TableSettings):
    methods: dict[str, Parameters] | None = Field(default=None, description="Each method and its parameters.")

    @field_validator("methods", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        return None if value is None else _by_method(value)

    def as_sweep(self) -> SweepSettings:
        # In a sweep, a pattern without a name stands for several data sets.
        name = dataset_name(self.data) if is_pattern(self.data) else None
        source = DataSource(name=name, **self.model_dump(include=set(TableSettings.model_fields)))
        methods = (self.methods or {}).items()
        grids = {name: [{key: [value] for key, value in params.items()}] for name, params in methods} or None
        return SweepSettings(datasets=[source], methods=grids, **self.model_dump(include=set(RunSettings.model_fields)))


def _by_method(value: Any) -> dict[str, Any]:
    """Methods may be given as `a,b`, as a list of names, or as a mapping from name to parameters."""
    if isinstance(value, str):
        value = [name.strip() for name in value.split(",") if name.strip()]
    if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value):
        value = dict.fromkeys(value)
    if not isinstance(value, dict) or not value:
        raise ValueError("give a list of names such as [ws, wstar], or a mapping such as {wstar: {width: 300}}")
    if empty := [name for name, params in value.items() if params == []]:
        raise ValueError(f"{empty[0]} has no grid. Write {{}} for its defaults")
    return {str(name): {} if params is None else params for name, params in value.items()}
