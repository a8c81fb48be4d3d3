"""The duality study's measurements, by width and by depth."""

import math
from dataclasses import dataclass

from nikcore import Skeleton

from ..results import CellResult
from .concentration import KernelError, error_bound, fitted_slope


@dataclass(frozen=True)
class WidthCurve:
    name: str
    skeleton: Skeleton
    errors: list[KernelError]
    kernel: CellResult | None
    networks: dict[int | None, CellResult]
    """By width. Cells that failed are absent."""

    @property
    def slope(self) -> float:
        return fitted_slope(self.errors)

    @property
    def limit(self) -> float:
        return self.kernel.mean("test_accuracy") if self.kernel else math.nan

    def accuracy(self, width: int) -> float:
        return self.networks[width].mean("test_accuracy") if width in self.networks else math.nan

    def gap(self, width: int) -> float:
        return self.limit - self.accuracy(width)

    def records(self) -> list[dict[str, object]]:
        return [
            {"skeleton": self.name, "width": error.width, **_error_fields(self.skeleton, error)}
            | {"accuracy": self.accuracy(error.width), "kernel_accuracy": self.limit, "gap": self.gap(error.width)}
            for error in self.errors
        ]


@dataclass(frozen=True)
class DepthCurve:
    """Chains of ReLU layers, all of one width."""

    errors: dict[int, KernelError]

    def records(self) -> list[dict[str, object]]:
        return [
            {"depth": depth, "width": error.width, **_error_fields(Skeleton.fully_connected(depth), error)}
            for depth, error in self.errors.items()
        ]


def _error_fields(skeleton: Skeleton, error: KernelError) -> dict[str, float]:
    bound = error_bound(skeleton, error.width)
    return {"rms_error": error.rms, "quantile_error": error.quantile, "bound": bound[1] if bound else math.nan}
