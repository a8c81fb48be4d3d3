"""The settings of a training run, from flags, Python or a schedule file."""

import os
import re
import warnings
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from nikcore.methods import METHODS

from ..data.options import ReadOptions
from .compare import RunnerSettings
from .goal import GoalSettings
from .parameters import check_method

TRAINABLE = [name for name, method in METHODS.items() if method.closed_form]

# What it shadows is ABCMeta.register, which a settings class has no use for.
warnings.filterwarnings("ignore", 'Field name "register" in "TrainSettings" shadows')


class TrainSettings(ReadOptions, GoalSettings, RunnerSettings):
    data: str = Field(min_length=1, description="A file, a folder of Parquet files, or a named set.")
    out: str | None = Field(default=None, min_length=1, description="The model file to write.")
    method: str = "whitened"
    params: dict[str, Any] = Field(default={}, description="The network's parameters.")
    register: str | None = Field(default=None, description="The name to register the model under.")

    @field_validator("data", "out", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return os.fspath(value) if isinstance(value, Path) else value

    @field_validator("method", mode="before")
    @classmethod
    def _closed_form(cls, name: Any) -> str:
        if not isinstance(name, str) or ":" in name:
            raise ValueError(
                f"a model file holds no code, so it cannot hold an estimator or a weight rule of your own. Compare it "
                f"with nik compare, or train one of {', '.join(TRAINABLE)}"
            )
        if (name if name in METHODS else check_method(name)) not in TRAINABLE:
            raise ValueError(
                f"{name} is for comparison only (nik compare --methods {name}). A model file holds one of the "
                f"closed-form networks: {', '.join(TRAINABLE)}"
            )
        return name

    @field_validator("register")
    @classmethod
    def _addressable(cls, name: str | None) -> str | None:
        if name is not None and (not name.strip(" .") or not name.isprintable() or re.search(r"[/\\:@?#%]", name)):
            raise ValueError(f"{name!r} cannot be part of a models:/ address. Choose a name without / \\ : @ ? # or %")
        return name

    @property
    def is_judged(self) -> bool:
        """Whether a second, trial fit is worth its time: for the registry, or because the user said how to judge."""
        return any(value is not None for value in (self.register, self.metric, self.positive, self.cost, self.time))

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))
