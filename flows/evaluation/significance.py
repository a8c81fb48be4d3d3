"""Whether a difference in a metric is more than the luck of the folds, the test rows or the data sets."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from .goal import Goal
from .metrics import Predictions

RESAMPLES = 400
MOST_RESAMPLED_ROWS = 20_000


def corrected_t_test(differences: np.ndarray, step: float = 0.0, test_to_train: float | None = None) -> float:
    """The two-sided p-value of Nadeau and Bengio's corrected resampled t-test, from one difference for each fold.

    Folds share most of their training rows, so the variance of the mean is (1/k + n_test/n_train) s², not s²/k.
    A metric that counts rows moves by a `step` for each, and s² is held above the variance of that rounding: otherwise
    folds that happen to differ by the same single row would give p = 0.
    """
    folds = len(differences)
    if folds < 2 or not np.any(differences):
        return 1.0
    variance = max(float(np.var(differences, ddof=1)), step**2 / 6, np.finfo(float).tiny)
    statistic = np.mean(differences) / np.sqrt((1 / folds + (test_to_train or 1 / (folds - 1))) * variance)
    return float(2 * special.stdtr(folds - 1, -abs(statistic)))


def bootstrap(
    goal: Goal, predictions: Predictions, units: np.ndarray | None = None, resamples: int = RESAMPLES
) -> np.ndarray:
    """The deciding metric on resamples of the test rows. Methods tested on the same rows get the same resamples.

    Rows that share a number in `units`, from 0, are not independent, and are drawn together.
    """
    rows, random = np.arange(len(predictions.truth)), np.random.default_rng(0)
    units = rows if units is None else units
    count = int(units.max()) + 1
    size = max(min(count, 10), count * min(len(rows), MOST_RESAMPLED_ROWS) // len(rows))
    draws = (np.bincount(random.integers(count, size=size), minlength=count)[units] for _ in range(resamples))
    figures = np.array([goal.measure(predictions.take(rows.repeat(times))) for times in draws])
    # Smaller resamples vary more, by a known factor.
    whole = goal.measure(predictions)
    return np.asarray(whole + (figures - whole) * np.sqrt(size / count))


def bootstrap_interval(resampled: np.ndarray) -> tuple[float, float]:
    """A 95% interval."""
    defined = resampled[np.isfinite(resampled)]
    low, high = np.quantile(defined, [0.025, 0.975]) if len(defined) else (np.nan, np.nan)
    return float(low), float(high)


def bootstrap_test(difference: float, resampled_differences: np.ndarray) -> float:
    """The two-sided p-value of a difference on one set of test rows, from its paired bootstrap standard error."""
    defined = resampled_differences[np.isfinite(resampled_differences)]
    if len(defined) < 2 or not difference:
        return 1.0
    return float(2 * special.ndtr(-abs(difference) / max(float(defined.std(ddof=1)), 1e-12 * abs(difference))))


def signed_rank_test(differences: np.ndarray) -> float:
    """The two-sided p-value of Wilcoxon's test, from one difference for each data set. Ties are left out."""
    from scipy import stats  # a second to import, which one data set does without

    untied = [difference for difference in np.round(differences, 12) if difference]
    return float(stats.wilcoxon(untied).pvalue) if len(untied) > 1 else 1.0


def holm(p_values: Sequence[float], tries: Sequence[int] | None = None) -> list[float]:
    """Holm's adjustment, which bounds the chance of any false finding among all the tests.

    A test that was picked as the best of several `tries` counts as that many, of which the others found nothing.
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    left = (sum(tries) if tries else len(order)) - np.arange(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * left)
    return list(np.minimum(adjusted, 1.0).tolist())
