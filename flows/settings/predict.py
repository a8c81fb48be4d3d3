"""The settings of a scoring run in a schedule file."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from nikcore.conformal import check_quantiles

from ..data.options import ReadOptions

DATE = re.compile(r"\{date(?::([^{}]+))?\}")
_FIXED_BY_THE_MODEL = {"label", "drop", "categorical", "group", "task", "time", "max_classes"}


def parse_quantiles(given: Any) -> list[float]:
    """From numbers, or from text such as "0.1,0.5,0.9". Raises ValueError."""
    if isinstance(given, str):
        with suppress(ValueError):
            given = [float(word) for word in given.replace(",", " ").split()]
    return list(dict.fromkeys(check_quantiles(given).tolist()))


class PredictSettings(ReadOptions):
    model: str = Field(min_length=1, description="A model file, or an address such as models:/churn@champion.")
    data: str = Field(min_length=1, description="A file, a folder or a pattern. It may hold {date}.")
    out: str = Field(min_length=1, description="The CSV file to write. It may hold {date}, or {date:%Y%m%d}.")
    coverage: float | None = Field(default=None, gt=0, lt=1, description="Adds intervals, or the plausible classes.")
    quantiles: list[float] | None = Field(default=None, description="Adds these quantiles of a number.")
    explain: int | None = Field(default=None, ge=1, strict=True, description="The number of reasons for each row.")
    experiment: str | None = Field(default=None, min_length=1, description="The MLflow experiment.")

    @field_validator("quantiles", mode="before")
    @classmethod
    def _levels(cls, given: Any) -> list[float] | None:
        return None if given is None else parse_quantiles(given)

    @model_validator(mode="after")
    def _roles_are_the_models(self) -> Self:
        fields = ReadOptions.model_fields
        for name in sorted(_FIXED_BY_THE_MODEL & set(fields)):
            if getattr(self, name) != fields[name].default:
                raise ValueError(f"`{name}` was settled when the model was trained. Remove it")
        return self

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields)))

    def at(self, moment: datetime) -> Self:
        """With that moment's date in its paths."""

        def dated(path: str) -> str:
            return DATE.sub(lambda found: moment.strftime(found[1] or "%Y-%m-%d"), path)

        return self.model_copy(update={"data": dated(self.data), "out": dated(self.out)})
