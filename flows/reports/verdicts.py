"""A summary in sentences: what was asked, what is known, and what is not."""

import math
from collections.abc import Iterable

import numpy as np

from nikcore.methods import METHODS

from ..data.text import counted, listing, quoted
from ..evaluation.goal import Goal
from ..results import BASELINE, CellResult, FoldResult
from .grids import SweptParameter, swept_parameters
from .summary import Summary, merit
from .wording import capital, figure, joined, one_line

ENOUGH_FOLDS = 10
OPTIMISM = (
    "A method with a grid is shown by its best cell, which is an optimistic estimate. Its tests on each data set are "
    "corrected for that choice. With tune: true, inner folds choose instead."
)


def facts(summary: Summary) -> str:
    """The task, the deciding metric, the split, the positive class and the costs."""
    judged = {cell.dataset: (cell.goal, cell.splitter) for cell in summary.cells if cell.goal and cell.splitter}
    if not judged:
        return ""
    metric = summary.metric
    splits = _grouped((name, splitter.description) for name, (_, splitter) in judged.items())
    tested = [text + f" ({listing(names)})" * (len(splits) > 1) for text, names in splits.items()]
    seed = next(iter(judged.values()))[1].seed
    sentences = [
        f"{capital(metric.task)}, judged by {metric.title}: {'higher' if metric.higher_is_better else 'lower'} is "
        f"better. Every method is tested on {joined(tested, 'or')}, with seed {seed}."
    ]
    stakes = _grouped((name, _stakes(goal, summary.baselines.get(name))) for name, (goal, _) in judged.items())
    for text, names in stakes.items():
        if text:
            sentences.append(f"{capital(text)}." if len(names) == len(judged) else f"In {joined(names)}, {text}.")
    return " ".join(sentences)


def headline(summary: Summary) -> list[str]:
    """What failed, if anything did, and the verdict."""
    return [*failures(summary), *verdict(summary)]


def failures(summary: Summary) -> list[str]:
    """The count comes first, since MLflow shows only the start of a headline."""
    if not (failed := [cell for cell in summary.cells if cell.error]):
        return []
    several = len(summary.datasets) > 1
    names = [one_line(cell.name, 60) + f" on {one_line(cell.dataset, 40)}" * several for cell in failed]
    of = counted(len(summary.cells), "cell" if several or summary.has_grid else "method")
    return [f"{len(failed)} failed, of {of}: {listing(names, 3)}."]


def verdict(summary: Summary) -> list[str]:
    """Its first sentence can stand alone."""
    if not summary.standings:
        return ["No data set was finished by every method, so they cannot be ranked."] * bool(summary.finished)
    sentences = _across_sets(summary) if len(summary.shared) > 1 else _on_one_set(summary, summary.shared[0])
    if summary.baseline_standing is None:
        return sentences
    any_beats = any(summary.real_leads(method, BASELINE) for method in summary.methods)
    return [*sentences, *_on_baseline(summary)] if any_beats else [*_on_baseline(summary), *sentences]


def notes(summary: Summary) -> list[str]:
    """What a reader of the figures should know: folds without one, and parameters that changed nothing."""
    return undefined_folds(summary) + [
        note for each in swept_parameters(summary.finished) for note in idle_values(each)
    ]


def undefined_folds(summary: Summary) -> list[str]:
    found = []
    for dataset, cell in ({cell.dataset: cell for cell in summary.cells if not cell.error} | summary.baselines).items():
        for text, folds in _grouped(
            (str(fold.index + 1), missing_figures(cell.goal, fold)) for fold in cell.folds
        ).items():
            if text:
                rest = len(cell.folds) - len(folds)
                means = f" Those means are over the {counted(rest, 'other fold')}." * bool(rest)
                found.append(f"{dataset}, fold{'s' * (len(folds) > 1)} {joined(folds)}: {text}{means}")
    return found


def missing_figures(goal: Goal | None, fold: FoldResult) -> str:
    """Which metrics the fold's test rows do not define, and why. Empty if they define all."""
    titles = [metric.title for metric in (goal.metrics if goal else []) if math.isnan(fold.metrics.get(metric.key, 0))]
    if goal is None or not titles:
        return ""
    lacks_positive = goal.positive is not None and goal.positive not in fold.truth
    reason = "No test row is of the positive class" if lacks_positive else "All test rows have the same label"
    return f"{reason}, so there is no figure for {joined(titles, 'or')}."


def idle_values(parameter: SweptParameter) -> list[str]:
    method, name = parameter.method, parameter.name
    is_exact = name == "width" and method in METHODS and METHODS[method].closed_form
    reason = " So small a table is solved exactly, and the width was never used." * is_exact
    groups = _grouped(
        (dataset, joined(alike)) for dataset in parameter.by_dataset if (alike := parameter.alike(dataset))
    )
    return [
        f"{joined(datasets)}: {method} gave the same figures in every fold with {name} {values}.{reason}"
        for values, datasets in groups.items()
    ]


def failure_reasons(summary: Summary) -> list[str]:
    """One line for each reason, so that a data set that cannot be read is reported once."""
    names: dict[tuple[str, str], list[str]] = {}
    for cell in summary.cells:
        if cell.error:
            names.setdefault((cell.dataset, cell.error), []).append(cell.name)
    return [f"{dataset} ({', '.join(cells)}): {error}" for (dataset, error), cells in names.items()]


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """From (name, text) pairs to the names that share each text."""
    groups: dict[str, list[str]] = {}
    for name, text in pairs:
        groups.setdefault(text, []).append(name)
    return groups


def _stakes(goal: Goal, baseline: CellResult | None) -> str:
    parts = []
    if goal.positive is not None:
        truth = np.concatenate([fold.truth for fold in baseline.folds]) if baseline else np.array([goal.positive])
        is_rarer = len(goal.target.classes) == 2 and np.mean(truth == goal.positive) < 0.5
        parts.append(f"the positive class is {quoted(goal.positive_class)}" + " (the rarer one)" * bool(is_rarer))
    if goal.costs:
        prices = [f"{goal.costs[at]:g} for {quoted(goal.target.classes[at])}" for at in goal.target.natural_order]
        parts.append(f"getting a row wrong costs {listing(prices)}")
    return ", and ".join(parts)


def _on_one_set(summary: Summary, dataset: str) -> list[str]:
    leaders, title = summary.leaders(dataset), summary.metric.title
    first, score = leaders[0], figure(leaders[0].mean())
    if interval := first.interval:
        score += f" (95% interval {figure(interval[0], first.mean())} to {figure(interval[1], first.mean())})"
    if len(summary.datasets) > 1:
        score += f", on {dataset}, the only data set that every method finished"
    if len(summary.methods) == 1:
        return [f"The {title} of {first.method} is {score}."]
    names = [cell.method for cell in leaders]
    sentences = [f"{joined(names)} {'tie for' if names[1:] else 'has'} the best {title}, {score}."]
    others = [standing.method for standing in summary.standings if standing.method not in names]
    beaten = [other for other in others if (test := summary.test(dataset, first.method, other)) and test.real]
    subject = f"{first.method}'s" if names[1:] else "Its"
    if beaten:
        sentences.append(f"{subject} lead over {joined(beaten)} is real.")
    if unsure := [other for other in others if other not in beaten]:
        sentences.append(f"{subject} difference from {joined(unsure)} could be chance.")
    return sentences


def _across_sets(summary: Summary) -> list[str]:
    first, *others = summary.standings
    score = f"a mean {summary.metric.title} of {figure(first.score)}" + " of the baseline's" * summary.is_relative
    if not others:
        return [f"{first.method} has {score}."]
    tied = [standing.method for standing in summary.standings if math.isclose(standing.mean_rank, first.mean_rank)]
    if tied[1:]:
        sentences = [f"{joined(tied)} tie for the best mean rank, {first.mean_rank:.2f}."]
    else:
        sentences = [f"{first.method} has the best mean rank, {first.mean_rank:.2f}, and {score}."]
    subject = f"{first.method}'s" if tied[1:] else "Its"
    claims = _grouped((other.method, _claim(summary, first.method, other.method)) for other in others)
    sentences += [f"{subject} {claim.format(joined(names))}." for claim, names in claims.items()]
    if len(summary.best) < summary.fewest_sets:
        sentences.append(
            f"{len(summary.best)} data sets are too few to show that a lead holds on other data: with these methods "
            f"that takes at least {summary.fewest_sets}."
        )
    return sentences


def _claim(summary: Summary, first: str, other: str) -> str:
    """What is known of two methods over the data sets, with {} for the second."""
    test = summary.test(None, first, other)
    assert test is not None
    if test.real:
        return "lead over {} is real" if test.better == first else "loss to {} is real"
    sets = test.wins + test.ties + test.losses
    leads, losses = summary.real_leads(first, other), summary.real_leads(other, first)
    if not leads and not losses:
        return "difference from {} could be chance"
    on = f"each of the {sets}" if leads == sets else f"{leads or 'none'} of the {sets}"
    claim = f"lead over {{}} is real on {on} data sets" + f", and it is really behind on {losses}" * bool(losses)
    return claim + ". Over data sets like these, the difference could be chance" * (sets >= summary.fewest_sets)


def _on_baseline(summary: Summary) -> list[str]:
    if len(summary.best) > 1:
        unbeaten = [name for name in summary.best if name in summary.baselines and not _beating(summary, name)]
        if not unbeaten:
            return ["On each data set, some method beats the baseline, which ignores the features."]

        def where(names: list[str]) -> str:
            return "any data set" if len(names) == len(summary.best) else joined(names, "or")

        sentences = []
        if unproven := [name for name in unbeaten if _wins_too_few_folds(summary, name)]:
            folds = max(len(summary.baselines[name].folds) for name in unproven)
            sentences += [
                f"{folds} folds are too few to show that any method beats the baseline on {where(unproven)}.",
                "The best method is ahead of it in every fold: use more folds.",
            ]
        if rest := [name for name in unbeaten if name not in unproven]:
            sentences.append(f"No method beats the baseline on {where(rest)} by more than chance.")
        return [*sentences, "The baseline ignores the features."]
    (dataset,) = summary.best
    baseline, beating = summary.baselines[dataset], _beating(summary, dataset)
    described = f"ignores the features and gets {figure(baseline.mean())}"
    if not beating:
        leader = summary.leaders(dataset)[0]
        is_ahead = merit(leader) > merit(baseline)
        if _wins_too_few_folds(summary, dataset):
            return [
                f"{len(baseline.folds)} folds are too few to show that any method beats the baseline.",
                f"It {described}, and {leader.method} is ahead of it in every fold: use more --folds.",
            ]
        return [f"No method beats the baseline{' by more than chance' * is_ahead}.", f"It {described}."]
    if behind := [method for method in summary.methods if method not in beating]:
        verb = "do" if behind[1:] else "does"
        return [f"The baseline {described}, and {joined(behind)} {verb} not beat it by more than chance."]
    return [f"{'Every method' if beating[1:] else 'It'} beats the baseline, which {described}."]


def _wins_too_few_folds(summary: Summary, dataset: str) -> bool:
    """Whether the best method is ahead of the baseline in every fold, of fewer than a test needs."""
    test, folds = summary.against_baseline(summary.leaders(dataset)[0]), len(summary.baselines[dataset].folds)
    return test is not None and test.better != BASELINE and 1 < test.wins == folds < ENOUGH_FOLDS


def _beating(summary: Summary, dataset: str) -> list[str]:
    tests = [test for test in summary.with_baseline if test.dataset == dataset]
    return [test.better for test in tests if test.real and test.better != BASELINE]
