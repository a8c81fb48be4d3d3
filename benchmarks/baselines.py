"""The networks against other ways to do the same work: dense formulas, backpropagation and an SVM."""

import time
from collections.abc import Iterator

import numpy as np
from sklearn.svm import SVC

from nikcore.methods import METHODS
from nikflows.data.catalog.named import MissingDataError
from nikflows.data.dataset import load_dataset
from nikflows.data.features.preprocess import Preprocessor
from nikflows.evaluation.splitters import folds_of

from .dense import dense_ws, dense_wstar
from .measuring import NETWORKS, Result, fastest, in_new_process, noisy_table, peak_mb, resident_mb, timed

REAL_SETS = ("wine", "cancer", "divorce", "spiral", "face", "car")
NOISE_SETS = ("random", "adversarial")
_SVC_TIMED_ROWS = 10_000


def _training_folds(name: str, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    dataset = load_dataset(name)
    for fold in folds_of(dataset, 10, 0)[:count]:
        features = dataset.features.iloc[fold.train]
        labels = np.unique(dataset.labels[fold.train], return_inverse=True)[1]
        yield Preprocessor.fit(features).transform(features), labels


def _against_dense(method: str, rows: int) -> Result:
    try:
        name, (x, y) = "cifar10", next(_training_folds("cifar10", 1))
    except MissingDataError:
        name, (x, y) = "generated", noisy_table(rows, columns=10, classes=10)
    x, y, network, before = x[:rows], y[:rows], METHODS[method].build(0), resident_mb()
    seconds, memory = fastest(3, network.fit, x, y), peak_mb() - before
    alignment, baseline = timed({"ws": dense_ws, "wstar": dense_wstar}[method], x, y, network.history_)
    detail = (
        f"{seconds:.2f} s, {memory:.0f} MB, H {network.layers_[-1].H:.2f}; "
        f"dense {baseline:.0f} s, {peak_mb() - before:.0f} MB, H {alignment:.2f}"
    )
    return Result(f"`{method}` against the dense formulas, {len(y):,} {name} rows", baseline / seconds, "×", detail, 30)


def dense(share: float) -> Iterator[Result]:
    for method in ("ws", "wstar"):
        yield in_new_process(_against_dense, method, int(9000 * min(1, 3 * share)))


def small(share: float) -> Iterator[Result]:
    ratios: dict[str, dict[str, float]] = {"ws": {}, "wstar": {}}
    for name in REAL_SETS + NOISE_SETS:
        try:
            folds = list(_training_folds(name, max(1, int(3 * share))))
        except MissingDataError:
            continue
        seconds = dict.fromkeys([*ratios, "mlp-ce"], 0.0)
        for x, y in folds:
            widths = [report.width for report in METHODS["wstar"].build(0).fit(x, y).layers_]
            for method in seconds:
                params = {"widths": widths} if method == "mlp-ce" else {}
                seconds[method] += fastest(2, METHODS[method].build(0, **params).fit, x, y)
        for method, found in ratios.items():
            found[name] = seconds["mlp-ce"] / seconds[method]
    for method, found in ratios.items():
        detail = ", ".join(f"{name} {ratio:.1f}" for name, ratio in found.items())
        real = _geometric_mean([ratio for name, ratio in found.items() if name in REAL_SETS])
        work = f"`{method}` against `mlp-ce`, {len(found)} small sets"
        yield Result(work, _geometric_mean(list(found.values())), "×", f"{detail}; {real:.1f} without the last two", 5)


def _geometric_mean(values: list[float]) -> float:
    return float(np.exp(np.mean(np.log(values))))


def svc(share: float) -> Iterator[Result]:
    rows = int(100_000 * share)
    (x, y), (new, truth) = noisy_table(rows), noisy_table(rows, seed=1)
    some = min(rows, _SVC_TIMED_ROWS)
    # SVC uses one thread, so its CPU time is its time on an idle machine, however long it runs.
    peer, peer_fit = timed(SVC().fit, x, y, clock=time.thread_time)
    predicted, seconds = timed(peer.predict, new[:some], clock=time.thread_time)
    # An SVC takes the same time for every row, and all of them would take minutes.
    peer_predict, peer_accuracy = seconds * rows / some, np.mean(predicted == truth[:some])
    fits = {method: timed(METHODS[method].build(0).fit, x, y) for method in NETWORKS}
    predictions = {method: timed(network.predict, new) for method, (network, _) in fits.items()}
    for method in NETWORKS:
        fit, (predicted, predict) = fits[method][1], predictions[method]
        accuracy = np.mean(predicted[:some] == truth[:some])
        detail = f"{fit:.1f} s, accuracy {accuracy:.3f}; SVC {peer_fit:.0f} s, accuracy {peer_accuracy:.3f}"
        yield Result(
            f"`{method}` fit against SVC, {rows:,} noisy rows",
            peer_fit / fit,
            "×",
            detail,
            None if method == "ws" else 10,
        )
        if method == "whitened":
            yield Result("`whitened` accuracy less SVC's", accuracy - peer_accuracy, "", f"{some:,} new rows", -0.005)
        detail = f"{predict:.2f} s; SVC {peer_predict:.0f} s, scaled from {some:,} rows"
        yield Result(f"`{method}` prediction against SVC, {rows:,} rows", peer_predict / predict, "×", detail, 10)
