"""What a sweep tells its caller while it runs."""

from ..results import CellResult


class Progress:
    """Says nothing. The command line overrides these."""

    def start(self, folds: int) -> None:
        """The sweep has this many folds in all."""

    def status(self, text: str) -> None:
        """What it is doing now."""

    def advance(self, folds: int = 1) -> None:
        """Folds that were finished, found finished, or given up."""

    def warn(self, text: str) -> None:
        """Something that the user should know."""

    def cell_done(self, cell: CellResult) -> None:
        """A cell has finished or failed."""
