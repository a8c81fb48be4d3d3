"""All that the reproduction measured, by data set and method."""

from dataclasses import dataclass
from typing import Any

from nikcore.methods import METHODS

from ..results import CellResult
from .paper import paper_rules
from .probes import Probe


@dataclass(frozen=True)
class Contender:
    """A method under nik's defaults, or under the paper's rules."""

    method: str
    by_paper: bool = False

    @property
    def params(self) -> dict[str, Any]:
        return paper_rules()[self.method] if self.by_paper else {}

    @property
    def title(self) -> str:
        return METHODS[self.method].title + (", paper's rules" if self.by_paper else "")


WSTAR, WS = Contender("wstar"), Contender("ws")
NETWORKS = (WSTAR, Contender("wstar", by_paper=True), WS, Contender("ws", by_paper=True))
MLPS = (Contender("mlp-ce"), Contender("mlp-mse"))
KERNELS = (Contender("gp"), Contender("arccos"), Contender("ntk"))


@dataclass(frozen=True)
class Evidence:
    cells: list[CellResult]
    probes: dict[str, Probe]
    skipped: dict[str, str]
    """Data sets that were not found, and how to get each."""

    @property
    def datasets(self) -> list[str]:
        return list(self.probes)

    def find(self, dataset: str, method: str, params: dict[str, Any]) -> CellResult | None:
        """None if it was not run, or failed."""
        wanted = (dataset, method, params, None)
        return next(
            (cell for cell in self.cells if (cell.dataset, cell.method, cell.params, cell.error) == wanted), None
        )

    def of(self, dataset: str, contender: Contender) -> CellResult | None:
        return self.find(dataset, contender.method, contender.params)
