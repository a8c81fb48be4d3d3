"""A schedule file: entries that each run a comparison, a sweep or a training run, by cron or by interval."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ...errors import InputError
from ...settings.compare import CompareSettings, SweepSettings
from ...settings.train import TrainSettings
from ...settings.yaml_files import find_settings, read_yaml, suggestion, validated
from ..compare.plan import anchored, anchored_data, check_data, make_plan
from ..train.launch import check_settings

KINDS = ("compare", "sweep", "train")


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    name: str = Field(min_length=1, max_length=100)
    cron: str | None = None
    timezone: str | None = None
    interval: float | None = Field(default=None, ge=1, le=10**9)
    compare: CompareSettings | None = None
    sweep: SweepSettings | None = None
    train: TrainSettings | None = None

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
            for kind, key in (("compare", "experiment"), ("sweep", "experiment"), ("train", "register")):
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
        if cron is not None:
            try:
                if len(cron.split()) != 5:
                    raise CronSimError("it needs five fields")
                next(CronSim(cron, datetime.now(UTC)))
            except (CronSimError, StopIteration) as error:
                reason = str(error).lower() or "it never fires"
                raise ValueError(f'{cron!r} is no cron expression ({reason}). "30 2 * * *" is 02:30 each day') from None
        return cron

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
            raise ValueError("give exactly one of `compare`, `sweep` and `train`, with that command's settings")
        return self


class ScheduleFile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    version: Literal[1] = 1
    schedules: list[Entry] = Field(min_length=1)

    @field_validator("schedules")
    @classmethod
    def _distinct_names(cls, entries: list[Entry]) -> list[Entry]:
        names = [entry.name for entry in entries]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two entries are named {twice[0]!r}. Give each its own name")
        return entries


def read_schedules(file: str | Path) -> tuple[Path, list[Entry]]:
    """The file's entries, checked, with paths that hold from any folder."""
    path = find_settings(file, "schedules").absolute()
    entries = []
    for entry in validated(ScheduleFile, read_yaml(path), path).schedules:
        try:
            entries.append(entry.model_copy(update={entry.kind: _checked(entry.settings, path.parent)}))
        except InputError as error:
            raise InputError(f"{path}: {entry.name}: {error}") from None
    return path, entries


def _checked(settings: Any, base: Path) -> Any:
    if isinstance(settings, TrainSettings):
        out = settings.out and str(base / Path(settings.out).expanduser())
        settings = settings.model_copy(update={"data": anchored_data(settings.data, base), "out": out})
        check_data(settings.data)
        check_settings(settings)
        return settings
    settings = anchored(settings, base)
    make_plan(settings.as_sweep() if isinstance(settings, CompareSettings) else settings)
    return settings
