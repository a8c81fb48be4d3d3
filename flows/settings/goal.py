"""The settings that say what a good model is, shared by comparisons, sweeps and training."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from ..data.target import Target
from ..evaluation.goal import Goal
from ..evaluation.metrics import METRICS
from .yaml_files import suggestion


class GoalSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    metric: str | None = Field(default=None, description="The metric that decides.")
    positive: str | None = Field(default=None, description="The class of interest.")
    cost: dict[str, float] | None = Field(default=None, description="The price of getting a row of each class wrong.")

    @field_validator("metric")
    @classmethod
    def _known_metric(cls, name: str | None) -> str | None:
        spellings = {spelling.lower(): m.name for m in METRICS.values() for spelling in (m.name, m.key, m.title)}
        if name is not None and name.lower().replace("-", "_") not in spellings:
            raise ValueError(f"unknown metric {name!r}. {suggestion(name, METRICS)}")
        return name and spellings[name.lower().replace("-", "_")]

    @field_validator("positive", mode="before")
    @classmethod
    def _class_as_text(cls, value: Any) -> Any:
        return None if value is None else str(value)

    @field_validator("cost", mode="before")
    @classmethod
    def _prices(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = _parse_costs(value)
        return {str(name): price for name, price in value.items()} if isinstance(value, Mapping) else value

    @field_validator("cost")
    @classmethod
    def _not_negative(cls, prices: dict[str, float] | None) -> dict[str, float] | None:
        for name, price in (prices or {}).items():
            if not 0 <= price < math.inf:
                raise ValueError(f"the price of {name!r} is {price:g}. A cost cannot be negative or infinite")
        return prices

    def goal_for(self, target: Target, class_counts: Mapping[str, float]) -> Goal:
        return Goal.of(target, class_counts, self.metric, self.positive, self.cost)


def _parse_costs(text: str) -> dict[str, float]:
    """A class's name may hold = and commas, as in `<=50K=1`, so an entry ends only where a number does."""
    prices: dict[str, float] = {}
    entry = ""
    for piece in text.strip(", ").split(","):
        name, equals, amount = (entry + piece).rpartition("=")
        try:
            price, entry = float(amount if equals else ""), ""
        except ValueError:
            entry += f"{piece},"
            continue
        if name.strip() in prices:
            raise ValueError(f"{name.strip()!r} is given two prices")
        prices[name.strip()] = price
    if entry:
        raise ValueError(f"write CLASS=AMOUNT, as in bad=5,good=1.5, and not {entry.rstrip(',')!r}")
    return prices
