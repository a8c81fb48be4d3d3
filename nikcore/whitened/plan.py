"""Which layer comes next. The plan is a function of the reports so far, and of nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from ..layerwise.report import LayerReport, StopReason
from ..stored import stored
from .recipe import Recipe

_MOST_WIDE_LAYERS = 2
_WORTH_WIDENING = 0.2
"""The weight in the blend at which a layer other than the heaviest is fitted again at full width."""


@stored
class LayerKind(StrEnum):
    PLAIN = "plain"
    """Every column counts the same."""
    COLUMNS = "columns"
    """The stepped view, each coordinate weighed."""
    SELECTED = "selected"
    """The smooth view, each column weighed."""
    DIRECTIONS = "directions"
    """The smooth view, rotated and stretched."""
    GAUSSIAN = "gaussian"
    """An earlier layer's metric with the Gaussian kernel."""
    WIDE = "wide"
    """An earlier layer again, on all rows and with more centres. It takes that layer's place."""


@stored
@dataclass(frozen=True, kw_only=True)
class WhitenedReport(LayerReport):
    """`accuracy` and `held_out_accuracy` are those of the blend up to this layer."""

    kind: LayerKind
    source: int | None
    """The position in the history of the layer that this one's metric comes from."""
    ridge: float
    error: float
    """This layer's own mean squared leave-one-out residual."""
    blend_error: float
    blend: tuple[float, ...]
    """The weight of each layer so far, if this one is kept."""
    stop: StopReason | None = None


@dataclass(frozen=True)
class Move:
    kind: LayerKind
    source: int | None = None


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    max_layers: int
    widen: bool
    """Whether the layers are first fitted narrow, or on a sample."""

    def next(self, history: Sequence[WhitenedReport]) -> Move | None:
        if not history:
            return Move(LayerKind.PLAIN)
        if history[-1].kind is not LayerKind.WIDE and len(history) < self.max_layers:
            move = self.explore(history)
            if move is not None:
                return move
        return self._widening(history) if self.widen else None

    def explore(self, history: Sequence[WhitenedReport]) -> Move | None:
        """Weigh columns while that helps, then learn directions while that helps, then try the Gaussian kernel."""
        errors = [report.error for report in history]
        columns, selected, directions, gaussian = (
            [at for at, report in enumerate(history) if report.kind is kind]
            for kind in (LayerKind.COLUMNS, LayerKind.SELECTED, LayerKind.DIRECTIONS, LayerKind.GAUSSIAN)
        )
        # The first weighing can be too faint to help when few columns matter, so a second is always tried.
        chain = [0, *columns]
        if len(columns) < self.recipe.column_layers and (len(columns) < 2 or self._improving(errors, chain)):
            return Move(LayerKind.COLUMNS, chain[-1])
        best = min(chain, key=errors.__getitem__)
        if self.recipe.direction_layers and not selected and errors[best] < (1 - self.recipe.seed_gain) * errors[0]:
            return Move(LayerKind.SELECTED, best)
        chain = [*(selected or [0]), *directions]
        if len(directions) < self.recipe.direction_layers and (not directions or self._improving(errors, chain)):
            return Move(LayerKind.DIRECTIONS, chain[-1])
        if self.recipe.gaussian_layer and not gaussian:
            return Move(LayerKind.GAUSSIAN, min(chain, key=errors.__getitem__))
        return None

    def _improving(self, errors: list[float], chain: list[int]) -> bool:
        return errors[chain[-1]] < (1 - self.recipe.chain_gain) * errors[chain[-2]]

    def _widening(self, history: Sequence[WhitenedReport]) -> Move | None:
        narrow = [report for report in history if report.kind is not LayerKind.WIDE]
        blend = next(report.blend for report in reversed(narrow) if report.kept)
        heaviest = sorted(range(len(blend)), key=lambda at: -blend[at])[:_MOST_WIDE_LAYERS]
        waiting = [at for at in heaviest if at == heaviest[0] or blend[at] >= _WORTH_WIDENING]
        done = len(history) - len(narrow)
        return Move(LayerKind.WIDE, waiting[done]) if done < len(waiting) else None
