"""Whether a difference in accuracy is more than the luck of the folds or of the data sets."""

from collections.abc import Sequence

import numpy as np
from scipy import stats


def corrected_t_test(differences: np.ndarray, test_rows: float) -> float:
    """The two-sided p-value of Nadeau and Bengio's corrected resampled t-test, from one difference for each fold.

    Folds share most of their training rows, so the variance of the mean is (1/k + n_test/n_train) s², not s²/k.
    Accuracy moves in steps of one test row, and s² is held above the variance of that rounding: otherwise folds
    that happen to differ by the same single row would give p = 0.
    """
    folds = len(differences)
    variance = max(float(np.var(differences, ddof=1)), 1 / (6 * test_rows**2))
    statistic = np.mean(differences) / np.sqrt((1 / folds + 1 / (folds - 1)) * variance)
    return float(2 * stats.t.sf(abs(statistic), folds - 1))


def signed_rank_test(differences: np.ndarray) -> float:
    """The two-sided p-value of Wilcoxon's test, from one difference for each data set. Ties are left out."""
    untied = [difference for difference in np.round(differences, 12) if difference]
    return float(stats.wilcoxon(untied).pvalue) if len(untied) > 1 else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment, which bounds the chance of any false finding among all the tests."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return list(np.minimum(adjusted, 1.0).tolist())
