"""Which layer comes next, and whether one is kept. Both are functions of the reports so far, and of nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from ..layerwise.report import LayerReport, StopReason
from ..storage.stored import stored
from .recipe import Recipe

MANY_ROWS = 50_000
"""Beyond this a pass over the rows costs more than all the narrow layers. One is made, at full width."""
LEAST_SKILL = 0.02
"""A layer with less skill has found no trend worth following."""
_KEEP_GAIN = 2e-3
"""The share by which a layer must lower the blend's error to be kept."""
_CHAIN_GAIN = 0.01
"""The share by which a layer must lower its source's error for another of its kind to be tried."""
_SELECTION_GAIN = 0.1
"""If weighing columns gained this much, many are irrelevant, and directions are sought among the weighed ones."""
_RULE_LIKE = 1.5
"""If the same columns err this many times more without their ramps, the label follows thresholds, not directions."""
_FAR_BEHIND = 1.2
"""A metric that errs this many times more than the best layer is not worth a second search for σ."""
_OUT_OF_REACH = 1.5
"""More centres seldom make up for erring this many times more."""
_SECOND_WEIGHT = 0.2
"""The weight in the blend at which the second heaviest layer is also fitted at full width."""
_WIDTH_GAIN = 0.1
"""If widening gained this much, the centres are what limits the layer."""
_HARD_ROWS_PER_ERROR = 5
"""Roughly how many rows lie near a boundary for each that is misclassified."""


@stored
class LayerKind(StrEnum):
    PLAIN = "plain"
    """The smooth view, in which every column counts the same."""
    COLUMNS = "columns"
    """The stepped view, each coordinate weighed."""
    SELECTED = "selected"
    """The smooth view, each column weighed."""
    DIRECTIONS = "directions"
    """The smooth view, rotated and stretched."""
    GAUSSIAN = "gaussian"
    """Its source's metric with the Gaussian kernel."""
    VALUES = "values"
    """The Gaussian kernel on the values alone. Ranks bend the lines along which measurements vary together."""
    EVIDENCE = "evidence"
    """The stepped view, with the kernel of greatest marginal likelihood."""
    WARPED = "warped"
    """The same, for a number whose long tail is pulled in."""
    LOCAL = "local"
    """An evidence layer, and exact solves with a second kernel in each cell of a partition. It replaces its source."""
    WIDE = "wide"
    """Its source again, on all rows and with more centres. It takes its source's place."""
    SUPPORT = "support"
    """Its source again, solved exactly on the hardest rows alone."""

    @property
    def is_evidence(self) -> bool:
        return self in (LayerKind.EVIDENCE, LayerKind.WARPED, LayerKind.LOCAL)

    @property
    def refits(self) -> bool:
        """Whether the layer only repeats another, and so passes on no metric."""
        return self in (LayerKind.WIDE, LayerKind.SUPPORT)


@stored
@dataclass(frozen=True, kw_only=True)
class WhitenedReport(LayerReport):
    """`accuracy` and `held_out_accuracy` are those of the blend that ends with this layer."""

    kind: LayerKind
    source: int | None
    """The position in the history of the layer that this one's metric comes from."""
    exact: bool
    """Whether every distinct training row is a centre."""
    ridge: float
    error: float
    """This layer's own mean squared leave-one-out residual."""
    skill: float
    """The share of the labels' variance that this layer explains, by the same residuals."""
    blend_error: float
    blend: tuple[float, ...]
    """The weight of each layer tried so far, if this one is kept."""
    needs_centres: bool = True
    """Whether more centres are likely to help."""


@dataclass(frozen=True)
class Move:
    kind: LayerKind
    source: int | None = None


History = Sequence[WhitenedReport]


@dataclass(frozen=True)
class LayerPlan:
    recipe: Recipe
    max_layers: int
    width: int
    n_rows: int
    evidence_kinds: tuple[LayerKind, ...]
    complete: bool
    """Whether the first layers saw every row."""

    def next(self, history: History) -> Move | None:
        if not history:
            return Move(LayerKind.PLAIN)
        exploring = not history[-1].kind.refits and len(history) < self.max_layers
        return (self._explore(history) if exploring else None) or self._refit(history)

    def keeps(self, history: History, report: WhitenedReport) -> bool:
        """A small table has too few rows to show a small gain, and any layer that gets a weight steadies its blend."""
        if not history or not self.recipe.learned_blend or (report.kind is LayerKind.WIDE and not self.complete):
            return True
        gains = report.blend_error < (1 - _KEEP_GAIN) * _last_kept(history).blend_error
        return report.blend[-1] > 0 and (gains or history[0].exact)

    def stop(self, history: History) -> StopReason | None:
        if self.next(history) is not None:
            return None
        return StopReason.LAYER_CAP if self._explore(_explored(history)) else StopReason.NO_IMPROVEMENT

    def _explore(self, history: History) -> Move | None:
        """After the evidence layers, weigh columns and then learn directions while that helps, and try the Gaussian."""
        errors = [report.error for report in history]
        if len(history) <= len(self.evidence_kinds):
            kind = self.evidence_kinds[len(history) - 1]
            return Move(kind, min(range(1, len(history)), key=errors.__getitem__) if kind is LayerKind.LOCAL else None)
        columns, selected, directions, gaussian, values = (
            [at for at, report in enumerate(history) if report.kind is kind]
            for kind in (
                LayerKind.COLUMNS,
                LayerKind.SELECTED,
                LayerKind.DIRECTIONS,
                LayerKind.GAUSSIAN,
                LayerKind.VALUES,
            )
        )

        def improving(chain: list[int]) -> bool:
            return errors[chain[-1]] < (1 - _CHAIN_GAIN) * errors[chain[-2]]

        chain = [0, *columns]
        # When few of many columns matter, the first weighings can be too faint to help.
        patience = 2 if history[0].skill >= LEAST_SKILL else 4
        if len(columns) < self.recipe.column_layers and (len(columns) < patience or improving(chain)):
            return Move(LayerKind.COLUMNS, chain[-1])
        best = min(chain, key=errors.__getitem__)
        if not selected and errors[best] < (1 - _SELECTION_GAIN) * errors[0]:
            return Move(LayerKind.SELECTED, best)
        if selected and errors[selected[0]] > _RULE_LIKE * errors[best]:
            return None
        chain = [*(selected or [0]), *directions]
        if len(directions) < self.recipe.direction_layers and (not directions or improving(chain)):
            return Move(LayerKind.DIRECTIONS, chain[-1])
        smoothest = min(chain, key=errors.__getitem__)
        has_a_chance = history[0].exact or errors[smoothest] < _FAR_BEHIND * min(errors)
        if self.recipe.gaussian_layer and not gaussian and has_a_chance:
            return Move(LayerKind.GAUSSIAN, smoothest)
        # It gains a little on few tables, which is not worth a third search for σ on a large one.
        if self.recipe.values_layer and not values and history[0].exact:
            return Move(LayerKind.VALUES, gaussian[0] if gaussian else 0)
        return None

    def _refit(self, history: History) -> Move | None:
        """Fit the heaviest layers at full size, if they were narrow or saw only a sample."""
        if history[0].exact:
            return None
        explored = _explored(history)
        narrow, refits = _last_kept(explored), history[len(explored) :]
        heaviest = sorted(range(len(narrow.blend)), key=lambda at: -narrow.blend[at])[: 1 + (self.n_rows <= MANY_ROWS)]
        heavy = [at for at in heaviest if at == heaviest[0] or narrow.blend[at] >= _SECOND_WEIGHT]
        if history[heavy[0]].kind is LayerKind.LOCAL and self.complete:
            # Its cells gave it a width that the others lacked, so their best gets the same chance.
            error, best = min((each.error, at) for at, each in enumerate(explored) if not each.kind.is_evidence)
            heavy = [best] if error < _OUT_OF_REACH * history[heavy[0]].error else heavy
        moves = [Move(LayerKind.WIDE, at) for at in heavy if history[at].needs_centres or not self.complete]
        if not moves or not refits or (first := moves[0].source) is None or history[first].kind.is_evidence:
            return next(iter(moves[len(refits) :]), None)
        short_of_centres = not refits[0].exact and refits[0].error < (1 - _WIDTH_GAIN) * history[first].error
        hard_rows = _HARD_ROWS_PER_ERROR * (1 - (refits[0].held_out_accuracy or 0)) * self.n_rows
        if self.recipe.support_layer and short_of_centres and hard_rows < 2 * self.width:
            moves.append(Move(LayerKind.SUPPORT, first))
        return next(iter(moves[len(refits) :]), None)


def _explored(history: History) -> History:
    return [report for report in history if not report.kind.refits]


def _last_kept(history: History) -> WhitenedReport:
    return next(report for report in reversed(history) if report.kept)
