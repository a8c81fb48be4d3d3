"""What the duality study has measured, as checks that hold or fail, each in words."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nikcore import Skeleton

from ..data.text import counted
from ..reports.wording import decisive, joined
from .claims import Verdict, beats
from .concentration import DELTA, SLOPES, error_bound, fitted_slope, slope_margin
from .duality_curves import DepthCurve, WidthCurve

SAME_ACCURACY = 0.01
_FIT_FAILED = "A fit failed."
RULES = [
    "Rate. An error that falls as 1/√r is a line of slope −0.5 on log scales: four times the width halves it. A slope "
    f"from {SLOPES[0]} to {SLOPES[1]} is accepted, because the theory is exact only for very wide networks. In that "
    f"range, four times the width leaves {4 ** SLOPES[0]:.0%} to {4 ** SLOPES[1]:.0%} of the error. A slope outside it "
    "is too close to call if its 95% interval, over the draws of the weights, reaches into it.",
    f"Bound. Theorem 2 covers bounded activations: {1 - DELTA:.0%} of the errors must be under its bound, at every "
    "width. Theorem 3, for ReLU, has an unknown constant, so it gives no such check.",
    f"Accuracy. The widest network must come within {SAME_ACCURACY} of its kernel's test accuracy. A larger gap is too "
    "close to call if its 95% interval, over paired folds, includes zero.",
    "Depth. On log scales, the error must grow with the depth no faster than theorem 3's bound does.",
]


@dataclass(frozen=True)
class Check:
    check: str
    subject: str
    verdict: Verdict
    finding: str


def checks_of(curves: Sequence[WidthCurve], by_depth: DepthCurve) -> list[Check]:
    return [*map(_rate, curves), *_bounds(curves), *map(_accuracy, curves), _depth(by_depth)]


def answer(checks: Sequence[Check]) -> str:
    counts = Counter(check.verdict for check in checks)
    tested = len(checks) - counts[Verdict.UNTESTED]
    if counts[Verdict.FAILS]:
        failed = dict.fromkeys(check.check.lower() for check in checks if check.verdict == Verdict.FAILS)
        lead = f"At these widths, random networks depart from the theory in {joined(failed)}."
    elif any(check.finding == _FIT_FAILED for check in checks):
        lead = "A fit failed, so the checks are incomplete."
    elif counts[Verdict.HOLDS] == tested:
        lead = "Random networks approach their kernels as the theory says."
    else:
        lead = "Nothing here contradicts the theory that random networks approach their kernels."
    words = {Verdict.FAILS: "failing", Verdict.TOO_CLOSE: "too close to call", Verdict.UNTESTED: "more not tested"}
    rest = [f"{counts[verdict]} {text}" for verdict, text in words.items() if counts[verdict]]
    holding = f"Of {counted(tested, 'check')}, {counts[Verdict.HOLDS]} hold{'s' * (counts[Verdict.HOLDS] == 1)}"
    return f"{lead} {holding}{f', with {joined(rest)}' if rest else ''}."


def _rate(curve: WidthCurve) -> Check:
    (low, high), slope = SLOPES, fitted_slope(curve.errors)
    finding = f"The error falls with slope {decisive(slope, 2, *SLOPES)}"
    if low <= slope <= high:
        return Check("Rate", curve.name, Verdict.HOLDS, f"{finding}, inside {low} to {high}.")
    finding += f", outside {low} to {high}"
    if not (slope + (margin := slope_margin(curve.errors)) < low or slope - margin > high):
        return Check("Rate", curve.name, Verdict.TOO_CLOSE, f"{finding}, but within its noise. Use more --draws.")
    return Check("Rate", curve.name, Verdict.FAILS, f"{finding}: {'faster' if slope < low else 'slower'} than 1/√r.")


def _bounds(curves: Sequence[WidthCurve]) -> Iterator[Check]:
    for curve in curves:
        bounds = [error_bound(curve.skeleton, error.width) for error in curve.errors]
        if bounds[0] is None or bounds[0][0] != "Theorem 2":
            continue
        pairs = [(error.quantile, bound[1]) for error, bound in zip(curve.errors, bounds, strict=True) if bound]
        # No two kernels differ by more than 2.
        if not (shares := [error / bound for error, bound in pairs if bound < 2]):
            yield Check("Bound", curve.name, Verdict.UNTESTED, "Theorem 2's bound is above 2, so it says nothing here.")
        else:
            finding = f"The error is at most {decisive(max(shares), 2, 1)} times theorem 2's bound."
            yield Check("Bound", curve.name, Verdict.HOLDS if max(shares) <= 1 else Verdict.FAILS, finding)


def _accuracy(curve: WidthCurve) -> Check:
    width = curve.errors[-1].width
    if curve.kernel is None or width not in curve.networks:
        return Check("Accuracy", curve.name, Verdict.UNTESTED, _FIT_FAILED)
    gap, verdict = curve.gap(width), Verdict.HOLDS
    if gap > SAME_ACCURACY:
        verdict = beats(curve.networks[width].scores("test_accuracy"), curve.kernel.scores("test_accuracy"), "").verdict
    side = f"{decisive(abs(gap), 3, SAME_ACCURACY)} {'below' if gap > 0 else 'above'}" if gap else "equal to"
    finding = f"At width {width} the network's accuracy is {side} its kernel's, {curve.limit:.3f}."
    return Check("Accuracy", curve.name, verdict, finding)


def _depth(curve: DepthCurve) -> Check:
    bounds = [error_bound(Skeleton.fully_connected(depth), error.width) for depth, error in curve.errors.items()]
    measured = [error.quantile for error in curve.errors.values()]
    growth, allowed = (
        float(np.polyfit(np.log(list(curve.errors)), np.log(values), 1)[0])
        for values in (measured, [bound[1] if bound else math.nan for bound in bounds])
    )
    limit = round(allowed, 2)
    finding = f"The error grows with slope {decisive(growth, 2, limit)}, and theorem 3 allows {limit:.2f}."
    return Check("Depth", "ReLU chains", Verdict.HOLDS if growth <= limit else Verdict.FAILS, finding)
