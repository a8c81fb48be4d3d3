"""The settings of a training run, from flags, Python or a schedule file."""

import os
import re
import warnings
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from nikcore.methods import METHODS

from ..data.options import ReadOptions
from .parameters import check_method

TRAINABLE = [name for name, method in METHODS.items() if method.closed_form]

# What it shadows is ABCMeta.register, which a settings class has no use for.
warnings.filterwarnings("ignore", 'Field name "register" in "TrainSettings" shadows')


class TrainSettings(ReadOptions):
    data: str = Field(min_length=1, description="A file, a folder of Parquet files, or a named set.")
    out: str | None = Field(default=None, min_length=1, description="The model file to write.")
    method: str = "whitened"
    params: dict[str, Any] = Field(default={}, description="The network's parameters.")
    seed: int = Field(default=0, ge=0, lt=2**32)
    register: str | None = Field(default=None, description="The name to register the model under.")
    experiment: str | None = Field(default=None, min_length=1, description="The MLflow experiment.")
    runner: Literal["threads", "dask"] = "threads"
    dask_address: str | None = Field(default=None, description="A Dask scheduler. A local cluster by default.")
    workers: int | None = Field(default=None, ge=1, description="Workers of the local cluster.")

    @model_validator(mode="before")
    @classmethod
    def _paths_and_runner(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        values = values | {key: os.fspath(values[key]) for key in ("data", "out") if isinstance(values.get(key), Path)}
        return {"runner": "dask"} | values if values.get("dask_address") else values

    @field_validator("method")
    @classmethod
    def _closed_form(cls, name: str) -> str:
        if check_method(name) not in TRAINABLE:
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

    @model_validator(mode="after")
    def _address_needs_dask(self) -> Self:
        if self.dask_address and self.runner != "dask":
            raise ValueError("a Dask address needs the runner dask. Change the runner, or leave the address out")
        return self

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))
