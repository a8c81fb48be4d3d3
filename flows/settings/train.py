"""The settings of a training run, from flags, Python or a schedule file."""

import os
import re
import warnings
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator

from nikcore.methods import METHODS

from ..data.options import ReadOptions
from .compare import RunnerSettings
from .goal import GoalSettings
from .parameters import check_method, takes_parameter

# What it shadows is ABCMeta.register, which a settings class has no use for.
warnings.filterwarnings("ignore", 'Field name "register" in "TrainSettings" shadows')


class TrainSettings(ReadOptions, GoalSettings, RunnerSettings):
    data: str = Field(min_length=1, description="A file, a folder of Parquet files, or a named set.")
    out: str | None = Field(default=None, min_length=1, description="The model file to write.")
    method: str = Field(default="whitened", description="A method, or several of which the best is trained.")
    params: dict[str, Any] = Field(default={}, description="The method's parameters.")
    keep_rows: bool = Field(default=False, description="Whether the model may hold training rows and rare levels.")
    register: str | None = Field(default=None, description="The name to register the model under.")

    @field_validator("data", "out", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return os.fspath(value) if isinstance(value, Path) else value

    @field_validator("method", mode="before")
    @classmethod
    def _named(cls, given: Any) -> str:
        names = given if isinstance(given, list | tuple) else [given]
        if not all(isinstance(name, str) and ":" not in name for name in names):
            raise ValueError(
                f"a model file holds no code, so it cannot hold an estimator or a weight rule of your own. Compare it "
                f"with nik compare, or train one of {', '.join(METHODS)}"
            )
        listed = [name.strip() for name in ",".join(names).split(",") if name.strip()]
        return ",".join(dict.fromkeys(map(check_method, listed or [""])))

    @field_validator("register")
    @classmethod
    def _addressable(cls, name: str | None) -> str | None:
        if name is not None and (not name.strip(" .") or not name.isprintable() or re.search(r"[/\\:@?#%]", name)):
            raise ValueError(f"{name!r} cannot be part of a models:/ address. Choose a name without / \\ : @ ? # or %")
        return name

    @property
    def methods(self) -> list[str]:
        return self.method.split(",")

    def only(self, method: str) -> Self:
        """For one of `methods`, with the parameters that it takes. One that none takes stays, to be refused."""
        takers = {name: [m for m in self.methods if takes_parameter(m, name)] for name in self.params}
        params = {name: value for name, value in self.params.items() if method in takers[name] or not takers[name]}
        return self.model_copy(update={"method": method, "params": params})

    @property
    def is_judged(self) -> bool:
        """Whether a second, trial fit is worth its time: for the registry, or because the user said how to judge."""
        return any(value is not None for value in (self.register, self.metric, self.positive, self.cost, self.time))

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))
