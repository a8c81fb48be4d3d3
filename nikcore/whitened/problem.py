"""What every layer of one fit works from: the pool, its two views, its witnesses, and the ridge systems on them."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ..blocks.rows import Rows, map_blocks, slices
from ..hsic import Labels
from .activation import RadialActivation
from .encoding import RowEncoding
from .metric import LayerMetric
from .pool import Pool, Witnesses, count_occurrences, stratified_folds
from .recipe import Recipe
from .search import System
from .systems import ExactSystem, NystromSystem, SupportSystem, over_pool, over_rows

POOL_ROWS = 20_000
_POOL_CELLS = 2**23
_FEW_ROWS = 1200
"""Up to here every row is a witness, in one of three folds. Above, one fold has witnesses enough."""
_MOST_WITNESSES = 2000
_PROBE_ROWS = 1000
_REPORT_ROWS = 400


@dataclass(frozen=True)
class Problem:
    rows: Rows
    labels: Labels
    width: int
    recipe: Recipe
    pool: Pool
    complete: bool
    """Whether the pool holds every row."""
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
    def gather(cls, rows: Rows, labels: Labels, width: int, recipe: Recipe, rng: np.random.Generator) -> Self:
        sample = rows.sample(max(min(POOL_ROWS, _POOL_CELLS // rows.n_columns), 2 * width), rng)
        pool = Pool.merge(sample, labels)
        encoding = RowEncoding.fit(pool.x, recipe)
        smooth, stepped = (map_blocks(partial(encoding, stepped=view), pool.x) for view in (False, True))
        if len(pool) <= min(_FEW_ROWS, 2 * _narrow(width)):
            folds = stratified_folds(pool, 3, rng)
        else:
            folds = stratified_folds(pool, max(4, -(-len(pool) // _MOST_WITNESSES)), rng)[:1]
        probe = _stratified(pool, _PROBE_ROWS, rng)
        return cls(
            rows=rows,
            labels=labels,
            width=width,
            recipe=recipe,
            pool=pool,
            complete=len(sample) == len(rows),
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

    @property
    def cases(self) -> tuple[np.ndarray, np.ndarray]:
        """The label of every fold's cases, and their shares of the weight."""
        weights = np.concatenate([fold.case_weights for fold in self.folds])
        return np.concatenate([fold.case_labels for fold in self.folds]), weights / weights.sum()

    def is_exact(self, width: int) -> bool:
        """Up to twice as many rows as centres, the exact solve is no dearer than Nyström's."""
        return len(self.pool) <= 2 * width

    def exact_system(self, z: np.ndarray, witnesses: Witnesses, sigma: float, gaussian: bool) -> System:
        return ExactSystem.build(z, self.pool.masses, self.labels.shares, witnesses, sigma, gaussian)

    def support_system(
        self, z: np.ndarray, witnesses: Witnesses, chosen: np.ndarray, sigma: float, gaussian: bool
    ) -> System:
        inside = np.isin(witnesses.rows, chosen)
        within = Witnesses.of(self.pool, witnesses.rows[inside])
        exact = ExactSystem.build(z, self.pool.masses, self.labels.shares, within, sigma, gaussian, chosen)
        return SupportSystem(exact, witnesses, inside, exact.activation(z[witnesses.rows]))

    def pool_system(self, z: np.ndarray, witnesses: Witnesses, activation: RadialActivation) -> System:
        masses = self.pool.masses
        total = partial(over_pool, z, masses)
        return NystromSystem.build(
            activation, total, self.labels.shares, witnesses, z[witnesses.rows], masses[witnesses.rows]
        )

    def streamed_system(
        self, stepped: bool, metric: LayerMetric, witnesses: Witnesses, activation: RadialActivation
    ) -> System:
        """The system of all rows, in one pass to count the witnesses' copies and one for the sums."""
        weights = self.labels.weights * (len(self.pool) / self.pool.counts.sum())
        masses = count_occurrences(self.rows, self.pool.x[witnesses.rows]) * weights
        z = self.rows.map(partial(_preactivation, self.encoding, stepped, metric), activation.centres.shape[1])
        return NystromSystem.build(
            activation,
            partial(over_rows, z, weights),
            self.labels.shares,
            Witnesses.of(self.pool, witnesses.rows, masses),
            metric(self.views[stepped][witnesses.rows]),
            masses,
        )


def _narrow(width: int) -> int:
    return max(width // 3, 2)


def _preactivation(encoding: RowEncoding, stepped: bool, metric: LayerMetric, x: np.ndarray) -> np.ndarray:
    return np.concatenate([metric(encoding(x[rows], stepped)) for rows in slices(len(x), 512)])


def _stratified(pool: Pool, size: int, rng: np.random.Generator) -> np.ndarray:
    """At most `size` rows, sorted by class."""
    order = np.lexsort((rng.random(len(pool)), pool.majority))
    return order if len(pool) <= size else order[np.arange(size) * len(pool) // size]
