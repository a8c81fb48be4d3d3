"""The settings of the two studies."""

from typing import Any

from pydantic import Field, field_validator

from ..settings.compare import DataSource, RunSettings, SweepSettings
from ..settings.yaml_files import suggestion

PAPER_SETS = ("random", "adversarial", "spiral", "wine", "cancer", "car", "face", "divorce", "cifar10")
BUILT_IN_SETS = PAPER_SETS[:4]
QUICK_FOLDS = 3


class StudySettings(RunSettings):
    fold_artifacts: bool = False

    def sweep(self, datasets: list[Any], methods: dict[str, Any]) -> SweepSettings:
        """Both papers report accuracy, however common a class is."""
        running = self.model_dump(include=set(RunSettings.model_fields))
        return SweepSettings(datasets=datasets, methods=methods, metric="accuracy", **running)


class ReproduceSettings(StudySettings):
    datasets: list[str] = Field(default=list(PAPER_SETS), min_length=1)

    @field_validator("datasets")
    @classmethod
    def _in_the_paper(cls, names: list[str]) -> list[str]:
        for name in names:
            if name not in PAPER_SETS:
                raise ValueError(f"the paper has no data set {name!r}. {suggestion(name, PAPER_SETS)}")
        return [name for name in PAPER_SETS if name in names]


class DualitySettings(StudySettings):
    source: DataSource
    skeletons: dict[str, dict[str, Any]] = Field(min_length=1)
    widths: list[int]
    depths: list[int]
    draws: int = Field(ge=1)

    @field_validator("widths", "depths")
    @classmethod
    def _a_range(cls, values: list[int]) -> list[int]:
        if len(set(values)) < 2 or min(values) < 1:
            raise ValueError("give at least two different whole numbers from 1 up, separated by commas")
        return sorted(set(values))
