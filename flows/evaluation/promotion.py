"""Whether a new model replaces the champion, judged under the user's metric on rows that neither was fitted on."""

import math
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy import special

from ..data.text import counted
from .goal import Goal
from .metrics import METRICS, Predictions
from .significance import bootstrap

RESAMPLES = 200
SHUFFLES = 99
FALSE_ALARMS = 0.025
"""How often a model that is no better than the baseline may seem to be."""


@dataclass(frozen=True)
class Contest:
    """A new model's answers and a rival's, for the same held-out rows."""

    new: Predictions
    rival: Predictions
    units: np.ndarray | None = None
    """A number from 0 that rows share if they are not independent."""
    is_refitted: bool = False
    """Whether the rival is a champion's settings, fitted again because it was split or read another way."""

    def lead(self, goal: Goal) -> float:
        """Positive if the new model is the better one, and NaN if the rows do not define the metric."""
        new, rival = goal.measure(self.new), goal.measure(self.rival)
        return 0.0 if math.isclose(new, rival) else goal.metric.sign * (new - rival)

    def describe(self, goal: Goal, rival: str) -> str:
        return f"{figure(goal.measure(self.new))} against the {rival}'s {figure(goal.measure(self.rival))}"


@dataclass(frozen=True)
class Promotion:
    promoted: bool
    reason: str


def figure(value: float) -> str:
    return f"{value:.4f}" if 0.01 <= abs(value) < 100 or not value else f"{value:.6g}"


def judge(goal: Goal, doubt: str | None, champion: Contest | str | None) -> Promotion:
    """The promotion rule.

    Args:
        doubt: what `baseline_doubt` says of the new model.
        champion: the new model against the champion, or why they cannot be compared, or None for a first version.
    """
    if champion is None:
        return Promotion(True, "there was no champion" + (f", but {doubt}" if doubt else ""))
    if doubt:
        return Promotion(False, doubt)
    if isinstance(champion, str):
        return Promotion(False, f"the new model cannot be compared fairly with the champion: {champion}")
    if not len(champion.new.truth) or math.isnan(lead := champion.lead(goal)):
        return judge(goal, doubt, f"the rows that neither was fitted on do not define the {goal.metric.title}")
    scores = f"held-out {goal.metric.title} {champion.describe(goal, 'champion')} on the same rows"
    scores += " (it was split or read another way, so its settings were fitted again)" * champion.is_refitted
    if lead < 0:
        return Promotion(False, f"the new model is worse than the champion, with {scores}")
    return Promotion(True, f"{scores}, and clearly better than the baseline")


def baseline_doubt(goal: Goal, baseline: Contest | None) -> str | None:
    """Why the new model is not known to beat the baseline, if it is not. None is a table with no rows to spare."""
    if baseline is None:
        return "the table has too few different rows to judge the new model on"
    rows, lead = counted(len(baseline.new.truth), "held-out row"), baseline.lead(goal)
    if math.isnan(lead):
        return f"the labels of the {rows} do not define the {goal.metric.title}"
    if lead > 0 and _is_more_than_chance(goal, baseline):
        return None
    scores = f"{goal.metric.title} {baseline.describe(goal, 'baseline')} on {rows}"
    return f"the new model does not beat the baseline{' by more than chance' * (lead > 0)} ({scores})"


def _is_more_than_chance(goal: Goal, baseline: Contest) -> bool:
    """For classes, the evidence is the ROC AUC. A few rare rows show in it, where other metrics would need hundreds."""
    by_rank = replace(goal, metric=METRICS["roc_auc"])
    if baseline.new.ranking is not None and not math.isnan(baseline.lead(by_rank)):
        goal = by_rank
    return _follows_the_labels(goal, baseline.new) and baseline.lead(goal) > _margin_of_error(goal, baseline)


def _margin_of_error(goal: Goal, contest: Contest) -> float:
    """Of the lead, from a paired bootstrap."""
    if (units := len(contest.new.truth) if contest.units is None else int(contest.units.max()) + 1) < 2:
        return math.inf
    new, rival = (bootstrap(goal, side, contest.units, RESAMPLES) for side in (contest.new, contest.rival))
    error = np.nanstd(new - rival) * math.sqrt(units / (units - 1))
    return float(error * special.stdtrit(units - 1, 1 - FALSE_ALARMS))


def _follows_the_labels(goal: Goal, new: Predictions) -> bool:
    """A permutation test. Under some metrics, such as F1, guesses at random beat every constant answer."""
    random, sign = np.random.default_rng(0), goal.metric.sign
    own, allowed = sign * goal.measure(new), int(FALSE_ALARMS * (SHUFFLES + 1))
    others = (new.take(random.permutation(len(new.truth))) for _ in range(SHUFFLES))
    shuffled = (sign * goal.measure(replace(new, truth=other.truth, weights=other.weights)) for other in others)
    return len(list(islice((score for score in shuffled if score >= own), allowed))) < allowed
