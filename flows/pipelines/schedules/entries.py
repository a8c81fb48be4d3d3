"""A schedule file: entries that each compare, sweep, train or predict, by cron or by interval."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self
from zoneinfo import available_timezones

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ...errors import InputError
from ...runtime.server.cron import checked_cron
from ...settings.compare import CompareSettings, SweepSettings
from ...settings.predict import DATE, PredictSettings
from ...settings.train import TrainSettings
from ...settings.yaml_files import find_settings, read_yaml, suggestion, validated
from ...tracking.model_address import is_address
from ..compare.plan import anchored, anchored_data, anchored_encoder, check_data, make_plan
from ..predict.writing import check_out
from ..train.launch import check_settings

KINDS = {"compare": "experiment", "sweep": "experiment", "train": "register", "predict": "experiment"}
"""With the setting that an entry's name stands in for."""


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    name: str = Field(min_length=1, max_length=100)
    cron: str | None = None
    timezone: str | None = None
    interval: float | None = Field(default=None, ge=1, le=10**9)
    compare: CompareSettings | None = None
    sweep: SweepSettings | None = None
    train: TrainSettings | None = None
    predict: PredictSettings | None = None

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def settings(self) -> Any:
        return getattr(self, self.kind)

    @property
    def timing(self) -> str:
        return f"at {self.cron} ({self.timezone or 'UTC'})" if self.cron else f"every {self.interval:g} s"

    @model_validator(mode="before")
    @classmethod
    def _name_is_the_default(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("name"):
            for kind, key in KINDS.items():
                if isinstance(values.get(kind), dict):
                    values = values | {kind: {key: str(values["name"])} | values[kind]}
        return values

    @field_validator("name")
    @classmethod
    def _fit_for_prefect(cls, name: str) -> str:
        if banned := sorted(set(name) & set("/%&<>")):
            raise ValueError(f"Prefect allows no {' or '.join(banned)} in a name")
        return name

    @field_validator("cron")
    @classmethod
    def _fires(cls, cron: str | None) -> str | None:
        return None if cron is None else checked_cron(cron)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str | None) -> str | None:
        if zone is not None and zone not in (zones := available_timezones()):
            hint = suggestion(zone, sorted(zones))
            raise ValueError(f"unknown time zone {zone!r}. {hint if hint.endswith('?') else 'Use one like Asia/Tokyo'}")
        return zone

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if (self.cron is None) == (self.interval is None):
            raise ValueError("give either `cron` or `interval`")
        if self.timezone and not self.cron:
            raise ValueError("`timezone` goes with `cron`. Remove it, or use `cron` instead of `interval`")
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise ValueError("give exactly one of `compare`, `sweep`, `train` and `predict`, with its settings")
        return self


class ScheduleFile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    version: Literal[1] = 1
    work_pool: str | None = Field(default=None, min_length=1)
    schedules: list[Entry] = Field(min_length=1)

    @field_validator("schedules")
    @classmethod
    def _distinct_names(cls, entries: list[Entry]) -> list[Entry]:
        names = [entry.name for entry in entries]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two entries are named {twice[0]!r}. Give each its own name")
        return entries


class ScheduleSource(NamedTuple):
    path: Path
    work_pool: str | None


def read_schedules(file: str | Path) -> tuple[ScheduleSource, list[Entry]]:
    """The file's entries, checked, with paths that hold from any folder."""
    path = find_settings(file, "schedules").absolute()
    document, entries = validated(ScheduleFile, read_yaml(path), path), []
    for entry in document.schedules:
        try:
            entries.append(entry.model_copy(update={entry.kind: _checked(entry.settings, path.parent)}))
        except InputError as error:
            raise InputError(f"{path}: {entry.name}: {error}") from None
    trained = {entry.train.out for entry in entries if entry.train}
    for entry in entries:
        model = entry.predict.model if entry.predict else None
        if model and not (is_address(model) or model in trained or Path(model).is_file()):
            raise InputError(
                f"{path}: {entry.name}: There is no model file {model}, and no entry writes it. Give the file that "
                "`nik train --out` wrote, or an address such as models:/NAME@champion."
            )
    return ScheduleSource(path, document.work_pool), entries


def _checked_scoring(settings: PredictSettings, base: Path) -> PredictSettings:
    """The data need not be there yet, nor a registered model."""
    for text in (settings.data, settings.out):
        if odd := re.search(r"\{[^{}]*\}|%Y", DATE.sub("", text)):
            raise InputError(f"{odd[0]} in {text} stands for nothing. Write {{date}}, or a format: {{date:%Y%m%d}}.")
    model = settings.model if is_address(settings.model) else str(base / Path(settings.model).expanduser())
    paths = {"model": model, "data": anchored_data(settings.data, base), "out": base / Path(settings.out).expanduser()}
    settings = settings.model_copy(update={key: str(path) for key, path in paths.items()})
    today = settings.at(datetime.now(UTC))
    check_out(Path(today.out), today.model, today.data)
    return settings


def _checked(settings: Any, base: Path) -> Any:
    if isinstance(settings, PredictSettings):
        return _checked_scoring(settings, base)
    if isinstance(settings, TrainSettings):
        out = settings.out and str(base / Path(settings.out).expanduser())
        paths = {"data": anchored_data(settings.data, base), "encoder": anchored_encoder(settings.encoder, base)}
        settings = settings.model_copy(update=paths | {"out": out})
        check_data(settings.data)
        check_settings(settings)
        return settings
    settings = anchored(settings, base)
    make_plan(settings.as_sweep() if isinstance(settings, CompareSettings) else settings)
    return settings
