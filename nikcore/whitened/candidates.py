"""The layers that a fit tries, in order, and where the search for each one's kernel starts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .evidence import Prior, Terms
from .metric import Metric
from .problem import Problem
from .text_scores import prior_shares
from .views import Kind


@dataclass(frozen=True)
class Candidate:
    """A layer to try.

    Attributes
    ----------
    stepped : whether it reads the stepped view or the smooth one.
    steps : of the search for its kernel.
    deviations : of the priors on the log weight of a column, of its values or its ramps, and of one coordinate.
    metric : makes its first metric from the gradients of the candidate before, which reads the same view.
    warped : whether it pulls in a number's long tail. It is tried only if there is one.
    pooled : whether its solver takes a group's rows as independent. Otherwise it learns most from how they differ,
        which is precise, but need not be how groups differ.
    """

    name: str
    stepped: bool
    steps: int
    deviations: tuple[float, ...] = (1.5, 1.0, 1.5)
    metric: Callable[[np.ndarray], Metric] | None = None
    warped: bool = False
    pooled: bool = True


_COLUMNS = Candidate("columns", True, 12, metric=Metric.of_columns)
_DIRECTIONS = Candidate("directions", False, 16, metric=Metric.of_directions, pooled=False)
POOLED = Candidate("pooled", True, 36)
"""It is tried only with groups, and takes the kernels of the layer before."""
SELECTED = Candidate("selected", False, 12, deviations=(), metric=Metric.of_columns)
"""It is tried only on a wide table, where the evidence has too few rows to weigh each column."""
CANDIDATES = (
    Candidate("steps", True, 36, pooled=False),
    POOLED,
    Candidate("warped", True, 36, warped=True),
    *[_COLUMNS] * 3,
    Candidate("plain", False, 12, deviations=()),
    SELECTED,
    *[_DIRECTIONS] * 2,
)
LOCAL = Candidate("local", True, 120)
_AROUND_GRADIENTS = 0.5
"""The prior deviation of each log weight of a metric that gradients gave."""


def prior_of(problem: Problem, candidate: Candidate, variances: np.ndarray) -> Prior:
    """`variances` are those of the outputs of its first metric."""
    kinds, pairs = problem.coordinates.views.kinds(candidate.stepped), problem.coordinates.sources(candidate.stepped)
    columns, own, is_vector = pairs[0] * (pairs.max() + 1) + pairs[1], np.arange(len(kinds)), kinds == Kind.VECTOR
    # The coordinates of a text or an embedding mean nothing one by one, so they are one term with one weight.
    columns[is_vector] = own[is_vector] = -1 - problem.table.sources[pairs[0, is_vector]]
    shared = zip((columns, len(Kind) * columns + kinds, own), candidate.deviations, strict=False)
    levels = [(np.where(is_vector, columns, kinds), 1.5), *shared]
    radial = [(np.arange(len(variances)), _AROUND_GRADIENTS)] if candidate.metric else levels
    shares = prior_shares(problem.table.coding, problem.train.x.shape[1], candidate.stepped)[pairs[0]]
    radial_shares = np.ones(len(variances)) if candidate.metric else shares
    of_metric = float(radial_shares @ variances) or 1.0
    of_view = float(shares @ problem.views[candidate.stepped].variances) or 1.0
    return Prior(Terms.of(radial, 0.5 / of_metric * radial_shares), Terms.of(levels, 0.3 / of_view * shares), of_metric)
