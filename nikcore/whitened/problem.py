"""What every layer of one fit works from: the pool, its two views, its witnesses, and the ridge systems on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from ..blocks.rows import Rows, Weights, map_blocks, slices
from ..hsic import Labels
from .activation import RadialActivation
from .inputs.encoding import RowEncoding
from .inputs.expansion import ColumnExpansion
from .inputs.pool import Pool, Witnesses, masses_in, stratified_folds
from .inputs.targets import Targets, Warp, standard
from .metric import LayerMetric
from .plan import LayerKind
from .recipe import Recipe
from .search import System
from .systems import ExactSystem, NystromSystem, SupportSystem, over_pool, over_rows

POOL_ROWS = 40_000
_POOL_CELLS = 2**23
_FEW_ROWS = 1200
"""Up to here every row is a witness, in one of three folds. Above, one fold has witnesses enough."""
_MOST_WITNESSES = 2000
_PROBE_ROWS = 1000
_REPORT_ROWS = 400
_MOST_EVIDENCE_COORDINATES, _MOST_EVIDENCE_CLASSES = 2000, 100


@dataclass(frozen=True)
class Problem:
    rows: Rows
    targets: Targets
    width: int
    recipe: Recipe
    pool: Pool
    complete: bool
    """Whether the pool holds every row."""
    row_weight: float
    """What a row of the table weighs where all are visited, on the pool's scale."""
    expansion: ColumnExpansion
    encoding: RowEncoding
    views: tuple[np.ndarray, np.ndarray]
    """The pool's smooth and stepped views."""
    variances: tuple[np.ndarray, np.ndarray]
    folds: list[Witnesses]
    """Each fold has a chain of metrics that never sees the labels of its witnesses."""
    probe: np.ndarray
    """The rows at which gradients are taken."""
    reported: np.ndarray
    """The rows on which the layer metrics are measured."""

    @classmethod
    def gather(cls, rows: Rows, labels: Labels | None, width: int, recipe: Recipe, rng: np.random.Generator) -> Self:
        columns = rows.n_columns + int(np.minimum(rows.levels, 40).sum())
        sample = rows.sample(rows.affordable(max(min(POOL_ROWS, _POOL_CELLS // columns), 2 * width)), rng)
        targets = Targets.of(labels, sample)
        pool = Pool.merge(sample, targets, rows.class_masses)
        expansion = ColumnExpansion.fit(pool, rows.levels, targets.prior, recipe.contrasts)
        encoding = RowEncoding.fit(expanded := expansion(pool.x, training=True), recipe)
        smooth, stepped = (map_blocks(partial(encoding, stepped=view), expanded) for view in (False, True))
        if len(pool) <= min(_FEW_ROWS, 2 * _narrow(width)):
            folds = stratified_folds(pool, 3, rng)
        else:
            folds = stratified_folds(pool, max(4, -(-len(pool) // _MOST_WITNESSES)), rng)[:1]
        probe = _stratified(pool, _PROBE_ROWS, rng)
        return cls(
            rows=rows,
            targets=targets,
            width=width,
            recipe=recipe,
            pool=pool,
            complete=len(sample) == len(rows),
            row_weight=len(pool) / len(sample) * len(rows) / float(rows.class_masses.sum()),
            expansion=expansion,
            encoding=encoding,
            views=(smooth, stepped),
            variances=(smooth.var(axis=0, dtype=np.float64), stepped.var(axis=0).astype(np.float64)),
            folds=[Witnesses.of(pool, fold) for fold in folds],
            probe=probe,
            reported=_stratified(pool, _REPORT_ROWS, rng),
        )

    @property
    def narrow_width(self) -> int:
        """The centres of a layer whose job is to find a metric."""
        return _narrow(self.width)

    @cached_property
    def cases(self) -> tuple[np.ndarray, np.ndarray]:
        """The label of every fold's cases, and their shares of the weight."""
        cases = np.concatenate([fold.cases for fold in self.folds])
        return self.pool.case_y[cases], self.pool.case_weights[cases] / self.pool.case_weights[cases].sum()

    @cached_property
    def warp(self) -> Warp | None:
        return Warp.fit(standard(self.pool.masses) / self.pool.weights) if self.targets.scale else None

    @property
    def evidence_kinds(self) -> tuple[LayerKind, ...]:
        """The evidence layers to try. Their cost grows with the coordinates and with the classes."""
        is_wide = self.views[True].shape[1] > _MOST_EVIDENCE_COORDINATES
        if is_wide or len(self.targets.prior) > _MOST_EVIDENCE_CLASSES or len(self.pool) < 3:
            return ()
        local = self.recipe.local_layer and not self.is_exact(self.narrow_width)
        kinds = (LayerKind.EVIDENCE, *[LayerKind.WARPED] * bool(self.warp), *[LayerKind.LOCAL] * local)
        return kinds if self.recipe.evidence_steps else ()

    @property
    def masses_of(self) -> Callable[..., np.ndarray]:
        """Gives a block of the table's rows their masses, from their labels and any weights."""
        return partial(_masses, self.targets, self.row_weight)

    def sources(self, stepped: bool) -> np.ndarray:
        """(2 × coordinates): the input columns behind each coordinate of a view."""
        return self.expansion.sources[:, self.encoding.sources(stepped)]

    def skill(self, held_out: np.ndarray) -> float:
        """The share of the targets' variance that these scores of the cases explain."""
        y, shares = self.cases
        errors = (
            shares @ np.square(scores - self.targets.values(y)).sum(axis=1) for scores in (held_out, self.targets.prior)
        )
        return float(1 - next(errors) / max(next(errors), 1e-300))

    def streamed_view(self, stepped: bool = True, metric: LayerMetric | None = None) -> Rows:
        width = self.views[stepped].shape[1] if metric is None else metric(self.views[stepped][:1]).shape[1]
        return self.rows.map(partial(_encoded, self.expansion, self.encoding, stepped, metric), width)

    def is_exact(self, width: int) -> bool:
        """Up to twice as many rows as centres, the exact solve is no dearer than Nyström's."""
        return len(self.pool) <= 2 * width

    def exact_system(self, z: np.ndarray, witnesses: Witnesses, sigma: float, gaussian: bool) -> System:
        return ExactSystem.build(z, self.pool.masses, self.targets.prior, witnesses, sigma, gaussian)

    def support_system(
        self, z: np.ndarray, witnesses: Witnesses, chosen: np.ndarray, sigma: float, gaussian: bool
    ) -> System:
        inside = np.isin(witnesses.rows, chosen)
        within = Witnesses.of(self.pool, witnesses.rows[inside])
        exact = ExactSystem.build(z, self.pool.masses, self.targets.prior, within, sigma, gaussian, chosen)
        return SupportSystem(exact, witnesses, inside, exact.activation(z[witnesses.rows]))

    def pool_system(self, z: np.ndarray, witnesses: Witnesses, activation: RadialActivation) -> System:
        masses = self.pool.masses
        total = partial(over_pool, z, masses)
        return NystromSystem.build(
            activation, total, self.targets.prior, witnesses, z[witnesses.rows], masses[witnesses.rows]
        )

    def streamed_system(
        self, stepped: bool, metric: LayerMetric, witnesses: Witnesses, activation: RadialActivation
    ) -> System:
        """The system of all rows, in one pass to count the witnesses' copies and one for the sums."""
        masses = masses_in(self.rows, self.targets, self.pool.x[witnesses.rows]) * self.row_weight
        return NystromSystem.build(
            activation,
            partial(over_rows, self.streamed_view(stepped, metric), self.masses_of),
            self.targets.prior,
            Witnesses.of(self.pool, witnesses.rows, masses),
            metric(self.views[stepped][witnesses.rows]),
            masses,
        )


def _narrow(width: int) -> int:
    return max(width // 3, 2)


def _masses(targets: Targets, row_weight: float, y: np.ndarray, w: Weights = None) -> np.ndarray:
    return targets.masses(y, w) * row_weight


def _encoded(
    expansion: ColumnExpansion, encoding: RowEncoding, stepped: bool, metric: LayerMetric | None, x: np.ndarray
) -> np.ndarray:
    views = (encoding(expansion(x[rows], training=True), stepped) for rows in slices(len(x), 512))
    return np.concatenate(list(map(metric, views) if metric else views))


def _stratified(pool: Pool, size: int, rng: np.random.Generator) -> np.ndarray:
    """At most `size` rows, sorted by class. The first and the last class are among them, however rare."""
    order = np.lexsort((rng.random(len(pool)), pool.majority))
    return order if len(pool) <= size else order[np.arange(size) * (len(pool) - 1) // (size - 1)]
