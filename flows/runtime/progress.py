"""What a sweep tells its caller while it runs."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ..results import CellResult

_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, ResourceWarning, ImportWarning)
_NOISE = re.compile(r"parallel\.delayed|Glyph .* missing|Sending large graph|least populated class|iterations \(1\)")


class Progress:
    """Says nothing. The command line overrides these."""

    def start(self, folds: int) -> None:
        """The sweep has this many folds in all."""

    def status(self, text: str) -> None:
        """What it is doing now."""

    def advance(self, folds: int = 1) -> None:
        """Folds that were finished, found finished, or given up."""

    def encoding(self, done: int, total: int, what: str) -> None:
        """So many of the texts or pictures that were not in the cache have their embedding."""

    def warn(self, *texts: str) -> None:
        """What the user should know."""

    def cell_done(self, cell: CellResult) -> None:
        """A cell has finished or failed."""

    def scored(self, cells: list[CellResult], baselines: list[CellResult]) -> None:
        """Every cell has its figures. MLflow may not have them yet."""


@contextmanager
def warnings_as_notes(progress: Progress) -> Iterator[None]:
    """Pass each kind of warning on once. Filters cannot: they are global, and fits on threads reset each other's."""
    seen: set[str] = set()

    def show(message: Warning | str, category: type[Warning], *place: object, **more: object) -> None:
        text = str(message).strip().partition("\n")[0]
        kind = re.sub(r"[\d.]+(e[-+]?\d+)?", "", text)
        if kind not in seen and not issubclass(category, _FOR_DEVELOPERS) and not _NOISE.search(text):
            seen.add(kind)
            progress.warn(f"{category.__name__}: {text}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield
