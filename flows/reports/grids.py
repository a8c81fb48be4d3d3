"""The parameters that a sweep varies, and the values of them that made no difference."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..results import CellResult, short_value


@dataclass(frozen=True)
class SweptParameter:
    method: str
    name: str
    cells: list[CellResult]

    def label(self, cell: CellResult) -> str:
        return short_value(cell.params[self.name]) if self.name in cell.params else "default"

    @cached_property
    def is_numeric(self) -> bool:
        return all(isinstance(cell.params.get(self.name), int | float) for cell in self.cells)

    @cached_property
    def labels(self) -> list[str]:
        cells = sorted(self.cells, key=lambda cell: cell.params[self.name]) if self.is_numeric else self.cells
        return list(dict.fromkeys(map(self.label, cells)))

    @cached_property
    def by_dataset(self) -> dict[str, dict[str, list[CellResult]]]:
        """The cells of each data set and value."""
        groups: dict[str, dict[str, list[CellResult]]] = {}
        for cell in self.cells:
            groups.setdefault(cell.dataset, {}).setdefault(self.label(cell), []).append(cell)
        return groups

    def alike(self, dataset: str) -> list[str]:
        """The largest set of values that gave the same figures in every fold, or none."""
        figures = {label: _figures(cells) for label, cells in self.by_dataset[dataset].items()}
        neighbours = [label for label in self.labels if label in figures]
        runs = [neighbours[:1]]
        for label in neighbours[1:]:
            these, those = figures[label], figures[runs[-1][0]]
            if these.shape == those.shape and np.allclose(these, those, rtol=1e-4, atol=0, equal_nan=True):
                runs[-1].append(label)
            else:
                runs.append([label])
        return max((run for run in runs if len(run) > 1), key=len, default=[])

    def is_idle(self, dataset: str) -> bool:
        return len(self.alike(dataset)) == len(self.by_dataset[dataset])


def swept_parameters(cells: Sequence[CellResult]) -> list[SweptParameter]:
    keys = dict.fromkeys((cell.method, name) for cell in cells for name in cell.params)
    found = [SweptParameter(method, name, [cell for cell in cells if cell.method == method]) for method, name in keys]
    return [parameter for parameter in found if len(parameter.labels) > 1]


def _figures(cells: Sequence[CellResult]) -> np.ndarray:
    measured = (item for cell in cells for fold in cell.folds for item in sorted(fold.metrics.items()))
    return np.array([value for key, value in measured if not key.endswith("_seconds")])
