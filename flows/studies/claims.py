"""The paper's claims, each as a measurement with a rule that it can fail."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

import numpy as np
from scipy import stats

from ..reports.wording import decisive
from ..results import CellResult, LayerView
from .concentration import SLOPES
from .evidence import MLPS, NETWORKS, Contender, Evidence
from .objective import label_kernel
from .probes import DRAWS, NOISE_SETS, PROBE_ROWS, SETTLED, TINY_SIGMA, WIDTHS

NEAR_ONE = 0.95
NEAR_ZERO = 0.1
MOST = 0.9
STATIONARY = 0.05
SAME = 1e-4


class Verdict(StrEnum):
    HOLDS = "holds"
    FAILS = "fails"
    BY_SELECTION = "by selection"
    TOO_CLOSE = "too close"
    UNTESTED = "not tested"


TONES = dict.fromkeys(Verdict, "doubtful") | {Verdict.HOLDS: "good", Verdict.FAILS: "bad", Verdict.UNTESTED: ""}


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    detail: str
    value: float | None = None


Measure = Callable[[Evidence, str], Outcome]


@dataclass(frozen=True)
class Claim:
    key: str
    title: str
    rule: str
    measures: Mapping[str, Measure]
    """By what is measured."""


@dataclass(frozen=True)
class Judgement:
    claim: Claim
    subject: str
    outcomes: dict[str, Outcome]
    """By data set."""

    def count(self, verdict: Verdict) -> int:
        return sum(outcome.verdict == verdict for outcome in self.outcomes.values())

    @property
    def tally(self) -> str:
        tested = [verdict for verdict in Verdict if verdict != Verdict.UNTESTED and self.count(verdict)]
        return ", ".join(f"{verdict} {self.count(verdict)}" for verdict in tested) or Verdict.UNTESTED


def judge(evidence: Evidence) -> list[Judgement]:
    return [
        Judgement(claim, subject, {dataset: measure(evidence, dataset) for dataset in evidence.datasets})
        for claim in CLAIMS
        for subject, measure in claim.measures.items()
    ]


def _outcome(holds: bool | np.bool_, detail: str, value: float | np.floating) -> Outcome:
    return Outcome(Verdict.HOLDS if holds else Verdict.FAILS, detail, float(value))


_NOT_RUN = Outcome(Verdict.UNTESTED, "not run")
_ONE_LAYER = Outcome(Verdict.UNTESTED, "one layer")


def alignment_reaches_one(cell: CellResult) -> Outcome:
    return _outcome(cell.mean("H") >= NEAR_ONE, f"H = {decisive(cell.mean('H'), 3, NEAR_ONE)}", cell.mean("H"))


def alignment_is_monotone(cell: CellResult) -> Outcome:
    history = [report for fold in cell.folds for report in fold.history]
    refused = sum(report.refused + (not report.kept) for report in history)
    kept = [report for report in history if report.kept]
    if dips := sum(report.dips for report in kept):
        return Outcome(Verdict.FAILS, f"{dips} dips, {refused} refused, {len(kept)} kept", refused)
    if not refused and len(kept) == len(cell.folds):
        return _ONE_LAYER
    return Outcome(Verdict.BY_SELECTION if refused else Verdict.HOLDS, f"{refused} refused, {len(kept)} kept", refused)


def scatter_vanishes(cell: CellResult) -> Outcome:
    return _outcome(cell.mean("T") <= NEAR_ZERO, f"T = {decisive(cell.mean('T'), 3, NEAR_ZERO)}", cell.mean("T"))


def kernel_is_the_indicator(cell: CellResult) -> Outcome:
    view = cell.folds[0].views[-1]
    same = view.labels[:, None] == view.labels
    kernel = view.kernel.astype(float)
    within, between = kernel[same & ~np.eye(len(same), dtype=bool)].mean(), kernel[~same].mean()
    gap = max(1 - within, between)
    return _outcome(
        gap <= NEAR_ZERO, f"{decisive(within, 2, 1 - NEAR_ZERO)} and {decisive(between, 2, NEAR_ZERO)}", gap
    )


def falls(metric: str, cell: CellResult) -> Outcome:
    deep = [fold.layers for fold in cell.folds if len(fold.layers) > 1]
    if not deep:
        return _ONE_LAYER
    first, last = np.transpose([[getattr(layers[end], metric) for end in (0, -1)] for layers in deep])
    share = np.mean(last < first)
    return _outcome(share >= MOST, f"{first.mean():.2g} → {last.mean():.2g}; {sum(last < first)}/{len(deep)}", share)


def penalty_grows(cell: CellResult) -> Outcome:
    def penalties(view: LayerView) -> np.ndarray:
        return (label_kernel(view.labels) * view.kernel).sum(axis=1)

    views = cell.folds[0].views
    if len(views) < 2:
        return _ONE_LAYER
    share = np.mean(penalties(views[-1]) > penalties(views[0]))
    return _outcome(share >= MOST, f"{decisive(100 * share, 0, 100 * MOST)}% of rows", share)


def _for_networks(measure: Callable[[CellResult], Outcome]) -> dict[str, Measure]:
    def on_cell(contender: Contender, evidence: Evidence, dataset: str) -> Outcome:
        cell = evidence.of(dataset, contender)
        return measure(cell) if cell else _NOT_RUN

    return {contender.title: partial(on_cell, contender) for contender in NETWORKS}


def _tiny_sigma_reaches_one(evidence: Evidence, dataset: str) -> Outcome:
    alignment = evidence.probes[dataset].tiny_sigma_alignment
    return _outcome(alignment >= NEAR_ONE, f"H = {decisive(alignment, 3, NEAR_ONE)}", alignment)


def _surrogate_agrees(reading: str, evidence: Evidence, dataset: str) -> Outcome:
    gap = getattr(evidence.probes[dataset].surrogate, reading)
    return _outcome(gap <= SAME, f"off by {gap:.2e}" if gap < 0.01 else f"off by {gap:,.0%}", gap)


def _stationary(method: str, expected: bool, evidence: Evidence, dataset: str) -> Outcome:
    shares = evidence.probes[dataset].off_span[method]
    if not shares:
        return Outcome(Verdict.UNTESTED, "W has no choice")
    worst = max(shares) if expected else min(shares)
    agreeing = sum((share <= STATIONARY) == expected for share in shares)
    return _outcome(
        agreeing == len(shares), f"{decisive(worst, 3, STATIONARY)}; {agreeing}/{len(shares)} layers", worst
    )


def beats(ours: np.ndarray, theirs: np.ndarray, detail: str) -> Outcome:
    """Whether `ours` is higher, by more than the half-width of Student's 95% interval for the paired differences."""
    differences = ours - theirs
    margin = stats.t.ppf(0.975, len(differences) - 1) * differences.std(ddof=1) / np.sqrt(len(differences))
    if abs(differences.mean()) <= margin + 1e-12:
        return Outcome(Verdict.TOO_CLOSE, detail, float(differences.mean()))
    return _outcome(differences.mean() > 0, detail, differences.mean())


def _wstar_beats_ws(metric: str, by_paper: bool, evidence: Evidence, dataset: str) -> Outcome:
    wstar, ws = (evidence.of(dataset, Contender(method, by_paper)) for method in ("wstar", "ws"))
    if not (wstar and ws):
        return _NOT_RUN
    if metric == "depth":
        return beats(ws.scores(metric), wstar.scores(metric), f"{wstar.mean(metric):.1f} against {ws.mean(metric):.1f}")
    if dataset in NOISE_SETS:
        return Outcome(Verdict.UNTESTED, "nothing to learn")
    return beats(wstar.scores(metric), ws.scores(metric), f"{wstar.mean(metric):.3f} against {ws.mean(metric):.3f}")


def _for_both_rules(metric: str) -> dict[str, Measure]:
    return {
        "nik's defaults": partial(_wstar_beats_ws, metric, False),
        "paper's rules": partial(_wstar_beats_ws, metric, True),
    }


def _faster_than_mlps(contender: Contender, evidence: Evidence, dataset: str) -> Outcome:
    cell, mlps = evidence.of(dataset, contender), [found for mlp in MLPS if (found := evidence.of(dataset, mlp))]
    if not cell or len(mlps) < len(MLPS):
        return _NOT_RUN
    rival = min(mlps, key=lambda mlp: mlp.mean("fit_seconds"))
    ratios = np.log(rival.scores("fit_seconds") / cell.scores("fit_seconds"))
    return beats(ratios, np.zeros_like(ratios), f"{np.exp(ratios.mean()):.1f}× the speed")


def _kernel_converges(evidence: Evidence, dataset: str) -> Outcome:
    slope = evidence.probes[dataset].slope
    return _outcome(SLOPES[0] <= slope <= SLOPES[1], f"slope {decisive(slope, 2, *SLOPES)}", slope)


_PAIRED = "A difference whose 95% interval, over paired folds, includes zero is too close to call."
_PROBED = f"Networks are fitted with the exact kernel on at most {PROBE_ROWS} rows of the first training fold."

CLAIMS = (
    Claim(
        "theorem1-limit",
        "Theorem 1: H approaches 1, even on random and adversarial labels",
        f"It holds if the last layer's H, averaged over folds, is at least {NEAR_ONE}. The theorem says only that "
        "suitable σ exist for Ws, so a failure shows that a rule for σ does not find them; nik's defaults refuse on "
        "purpose a layer that only memorises. The last row is the theorem's own construction: the better of two "
        f"layers with a tiny σ, on at most {PROBE_ROWS} training rows.",
        _for_networks(alignment_reaches_one) | {f"Ws, σ = {TINY_SIGMA:g}": _tiny_sigma_reaches_one},
    ),
    Claim(
        "theorem1-monotone",
        "Theorem 1: H rises at every layer",
        "Candidates that do not raise H are refused, so the kept layers are monotone by construction. It holds if no "
        "fold refused any, holds by selection if some did, and fails if a kept layer is built on a dip, a layer that "
        "did not raise H. Counts are sums over folds, and for Ws each σ that was tried is a candidate.",
        _for_networks(alignment_is_monotone),
    ),
    Claim(
        "theorem2-scatter",
        "Theorem 2: T goes to 0",
        f"It holds if the last layer's T, averaged over folds, is at most {NEAR_ZERO}. T is a ratio of sums over "
        "pairs, so one dominant class, as in car, raises it.",
        _for_networks(scatter_vanishes),
    ),
    Claim(
        "theorem2-kernel",
        "Theorem 2: the kernel goes to the indicator kernel",
        "Shown: the last layer's mean kernel value within classes and between them, on a sample of the first training "
        f"fold. It holds if they are within {NEAR_ZERO} of 1 and of 0.",
        _for_networks(kernel_is_the_indicator),
    ),
    *(
        Claim(
            f"corollary{number}",
            f"Corollary {number}: {metric} falls as layers are added",
            f"Shown: mean {metric} at the first and last layer, and in how many of the folds with several layers it "
            f"fell. It holds if it fell in at least {MOST:.0%} of them.{caveat}",
            _for_networks(partial(falls, metric)),
        )
        for number, metric, caveat in ((1, "MSE", " MSE also moves with the scale of a layer's output."), (2, "CE", ""))
    ),
    Claim(
        "theorem3-equivalence",
        "Theorem 3: the objective is equivalent to one with a penalty on each row's norm",
        "Eq. 15 is compared with the objective, eq. 4, at each layer's W*, in four readings. Gradients are taken by "
        f"central differences. A reading holds if the relative difference over all layers is at most {SAME:g}. The "
        "derivation supports only the first: with the kernel values held fixed and the norm squared (it is printed "
        f"without the square), eq. 15 has the objective's gradient, and so its stationary points. {_PROBED}",
        {
            "gradient, kernel held fixed": partial(_surrogate_agrees, "frozen_gradient"),
            "the same, norm not squared": partial(_surrogate_agrees, "unsquared_gradient"),
            "gradient, kernel free": partial(_surrogate_agrees, "free_gradient"),
            "value": partial(_surrogate_agrees, "value"),
        },
    ),
    Claim(
        "theorem3-penalty",
        "Theorem 3: each row's penalty Dᵢ grows as H rises",
        "σ²Dᵢ = Σⱼ Γᵢⱼ Kᵢⱼ (eq. 14, keeping the sign of Γ) is compared between the first and last layer, on a sample "
        f"of the first training fold. It holds if it grew for at least {MOST:.0%} of the rows.",
        _for_networks(penalty_grows),
    ),
    Claim(
        "stationarity",
        "W* is a stationary point of its layer's objective, and Ws is not",
        "On WᵀW = I the gradient at a stationary point lies in the span of W. Shown: the share of its length outside "
        f"that span at the worst layer, and how many layers agree with the claim. Up to {STATIONARY} counts as "
        f"stationary. nik ends the iteration early to save time, so W* is also given up to {SETTLED['max_iterations']} "
        f"iterations; it can still cycle. Layers that only rotate their input are left out. {_PROBED}",
        {
            "W*, iterated until it settles": partial(_stationary, "settled", True),
            "W*, as nik stops it": partial(_stationary, "wstar", True),
            "Ws is not": partial(_stationary, "ws", False),
        },
    ),
    Claim(
        "fewer-layers", "W* needs fewer layers than Ws", f"Shown: mean kept layers. {_PAIRED}", _for_both_rules("depth")
    ),
    Claim(
        "generalisation",
        "W* generalises better than Ws",
        f"Shown: mean test accuracy. {_PAIRED}",
        _for_both_rules("test_accuracy"),
    ),
    Claim(
        "speed",
        "Ws and W* train faster than the MLPs",
        f"Shown: the speed against the faster MLP, as a geometric mean over folds. {_PAIRED}",
        {contender.title: partial(_faster_than_mlps, contender) for contender in NETWORKS},
    ),
    Claim(
        "duality",
        "The dual view: a random network's kernel converges to the compositional kernel",
        f"The root mean square error of {DRAWS} random networks is measured at widths {WIDTHS[0]} to {WIDTHS[-1]}. It "
        f"holds if log error falls against log width with a slope from {SLOPES[0]} to {SLOPES[1]}; theory gives −0.5, "
        "and the margin is for finite widths and few draws.",
        {"three ReLU layers": _kernel_converges},
    ),
)
