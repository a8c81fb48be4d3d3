"""A kernel as finitely many features, whose weights have a standard normal prior."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..blocks.rows import slices
from .activation import Activation
from .kernels import Kernel, inverse_factor
from .metric import Metric

ROWS_PER_CENTRE = 5
_DROPPED_SHARE = 0.01
"""The faintest coordinates, up to this share of a term's variance, are left out."""
_FAR = 4.0
"""A variance beyond this puts most rows out of each other's reach, and makes no other coordinate matter less."""
_MOST_ADDITIVE = 1000
_JITTER = 1e-4


@dataclass(frozen=True)
class Features:
    """The additive term's coordinates, a constant, and the radial term's kernel with the centres, whitened (Nyström).

    The whitening is triangular, so the first features are those of the first centres alone.
    """

    kernel: Kernel
    metric: Metric
    activation: Activation
    whitening: np.ndarray
    additive: Metric | None = None
    origin: np.ndarray | None = None

    @classmethod
    def radial(cls, kernel: Kernel, metric: Metric, centres: np.ndarray) -> Self:
        activation = Activation.of(centres, kernel.smoothing)
        inverse = inverse_factor(activation(centres).astype(np.float64), _JITTER)
        return cls(kernel, metric, activation, (np.sqrt(kernel.height) * inverse.T).astype(np.float32))

    def with_additive(self, origin: np.ndarray, variances: np.ndarray) -> Self:
        """`origin` and `variances` are the view's."""
        additive = pruned(Metric.diagonal(np.ones(len(origin))), self.kernel.additive, variances, _MOST_ADDITIVE)
        return replace(self, additive=additive, origin=origin)

    @property
    def n_linear(self) -> int:
        return len(self.additive.coordinates) + 1 if self.additive else 0

    def __len__(self) -> int:
        return self.n_linear + len(self.whitening)

    def __call__(self, view: np.ndarray) -> np.ndarray:
        """(rows × features) in float32."""
        features = np.ones((len(view), len(self)), np.float32)
        if self.additive:
            features[:, 1 : self.n_linear] = self.additive(view - self.origin)
        times_upper(self.activation(self.metric(view)), self.whitening, features[:, self.n_linear :])
        return features

    def penalties(self, ridge: float) -> np.ndarray:
        """λ for each feature. Blocks of rows judge the additive term well, so its λ is never lowered."""
        return np.repeat([max(ridge, 1), ridge], [self.n_linear, len(self.whitening)])

    def missed(self, features: np.ndarray) -> np.ndarray:
        """The radial term's variance at each row that these features cannot express."""
        radial = features[:, self.n_linear :]
        return np.maximum(self.kernel.height - np.einsum("ij,ij->i", radial, radial), 0)

    def collapse(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """From weights on the features: those on each centre's kernel and on the view, and the intercept."""
        assert self.additive is not None
        assert self.origin is not None
        trend = self.additive.pull_back(weights[1 : self.n_linear].T, len(self.origin)).T
        return self.whitening @ weights[self.n_linear :], trend, weights[0] - self.origin @ trend


def pruned(metric: Metric, weights: np.ndarray, variances: np.ndarray, most: int | None = None) -> Metric:
    """`metric` with each output's square weighed, and without the faint ones. `variances` are its outputs'."""
    order = np.argsort(weights * variances, kind="stable")
    totals = np.cumsum((weights * variances)[order])
    used = order[totals >= _DROPPED_SHARE * min(totals[-1], _FAR)][-(most or len(order)) :]
    return metric.rescaled(np.sqrt(weights) * np.isin(np.arange(len(weights)), used))


def choose_centres(
    z: np.ndarray, distinct: np.ndarray, odds: np.ndarray, width: int, keep_rows: bool, rng: np.random.Generator
) -> np.ndarray:
    """At most `width` centres for the rows `z`, more of them where the `odds` are high.

    Unless rows may be kept, each is the mean of five near rows from among the `distinct` ones, and no row is in two
    means. If that gives too few, the others are drawn at random around the means.
    """
    # The smallest exponential clocks are a draw without replacement in proportion to the odds.
    rows = z[distinct[np.argsort(rng.exponential(size=len(distinct)) / odds[distinct])]]
    if keep_rows:
        return rows[:width]
    sets = _near_sets(rows[: 2 * ROWS_PER_CENTRE * width], width)
    if not len(sets):
        return rng.normal(size=(width, z.shape[1])).astype(np.float32) * z.std(axis=0) + z.mean(axis=0)
    means = rows[sets].mean(axis=1)
    if (more := width - len(means)) <= 0:
        return means
    # Each offset mixes the deviations of all rows from their means, so it follows the data's shape and no one row.
    deviations = (rows[sets] - means[:, None]).reshape(-1, z.shape[1])[:1000]
    offsets = rng.standard_normal((more, len(deviations)), np.float32) @ deviations / len(deviations) ** 0.5
    return np.vstack([means, means[np.arange(more) % len(means)] + offsets])


def _near_sets(rows: np.ndarray, most: int) -> np.ndarray:
    """(sets × 5) positions. Each row in turn, unless it is taken, takes the nearest rows that are still free."""
    rows = rows - rows.mean(axis=0)
    costs = np.einsum("ij,ij->i", rows, rows) / 2
    sets: list[list[int]] = []
    most, waiting = min(most, len(rows) // ROWS_PER_CENTRE), np.arange(len(rows))
    while len(sets) < most:
        seeds, waiting = np.split(waiting[np.isfinite(costs[waiting])], [32])
        for seed, products in zip(seeds, rows[seeds] @ rows.T, strict=True):
            if len(sets) < most and np.isfinite(costs[seed]):
                distances = costs - products
                distances[seed], members = -np.inf, []
                for _ in range(ROWS_PER_CENTRE):
                    members.append(distances.argmin())
                    distances[members[-1]] = np.inf
                costs[members] = np.inf
                sets.append(members)
    return np.array(sets, int)


def times_upper(x: np.ndarray, upper: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """x · upper, skipping most of the triangle's zeros."""
    out = np.empty(x.shape, x.dtype) if out is None else out
    for columns in slices(len(upper), 128):
        np.matmul(x[:, : columns.stop], upper[: columns.stop, columns], out=out[:, columns])
    return out
