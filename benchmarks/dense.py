"""The paper's formulas on n×n arrays: the baseline for speed. It repeats the layers and iterations of a fitted network.

It is given every fair advantage: distances by matrix products, computed once for each σ search; Γ built once; arrays
reused in place; no working σ search for W*; and one σ search for each layer of Ws, however many σ it walks through.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize

from nikcore.fourier import FourierFeatures
from nikcore.layerwise.report import LayerReport


class DenseProblem:
    def __init__(self, y: np.ndarray) -> None:
        self.members = np.eye(y.max() + 1)[y]
        self.centred = self.members - self.members.mean(axis=0)
        self.gamma = self.centred @ self.centred.T
        self.distances, self.scratch = np.empty_like(self.gamma), np.empty_like(self.gamma)

    def place(self, z: np.ndarray) -> float:
        """Compute the squared distances of `z`, and return about their median distance."""
        norms, ones = np.square(z).sum(axis=1, keepdims=True), np.ones((len(z), 1))
        np.matmul(np.hstack([z, norms, ones]), np.hstack([-2 * z, ones, norms]).T, out=self.distances)
        return float(np.sqrt(np.median(self.distances[::16, ::16])))

    def kernel(self, sigma: float) -> np.ndarray:
        return np.exp(np.multiply(self.distances, -0.5 / sigma**2, out=self.scratch), out=self.scratch)

    def best_sigma(self, median: float) -> float:
        size = np.abs(self.centred).sum() ** 2 / self.centred.shape[1] ** 2

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            sigma = np.exp(point[0])
            weighted = np.multiply(self.kernel(sigma), self.gamma, out=self.scratch)
            return -weighted.sum() / size, np.array([-np.vdot(weighted, self.distances) / sigma**2 / size])

        return float(np.exp(minimize(loss, [np.log(median / 2)], jac=True, method="BFGS", options={"gtol": 2e-3}).x[0]))

    def alignment(self, sigma: float) -> float:
        kernel = self.kernel(sigma)
        means = kernel.mean(axis=0)
        norm = np.sqrt(np.vdot(kernel, kernel) - 2 * len(means) * means @ means + means.sum() ** 2)
        return float(np.vdot(kernel, self.gamma) / (norm * np.linalg.norm(self.centred.T @ self.centred)))


def dense_wstar(x: np.ndarray, y: np.ndarray, history: Sequence[LayerReport]) -> float:
    """Returns the best H."""
    problem, r, alignments = DenseProblem(y), x, []
    for report in history:
        top = (r.shape[1] - report.width, r.shape[1] - 1)
        between = r.T @ problem.centred
        w = eigh(between @ between.T, subset_by_index=top)[1]
        for iteration in range(report.iterations):
            median = problem.place(r @ w)
            if not iteration:
                sigma = median / 2
            weighted = np.multiply(problem.kernel(sigma), problem.gamma, out=problem.scratch)
            w = eigh(r.T @ (weighted @ r - weighted.sum(axis=1)[:, None] * r), subset_by_index=top)[1]
        z = r @ w
        sigma = problem.best_sigma(problem.place(z))
        alignments.append(problem.alignment(sigma))
        r = FourierFeatures.draw(report.width, 300, sigma, np.random.default_rng(report.layer))(z)
    return max(alignments)


def dense_ws(x: np.ndarray, y: np.ndarray, history: Sequence[LayerReport]) -> float:
    """Returns the best H. Each candidate σ costs its class sums and the H that judges them."""
    problem, judge, z, alignments = DenseProblem(y), DenseProblem(y), x, []
    for report in history:
        problem.place(z)
        for remaining in reversed(range(report.iterations)):
            sums = problem.kernel(report.sigma * 1.1**remaining) @ problem.members
            z = sums / np.sqrt((sums * problem.members).sum(axis=0))
            median = judge.place(z)
            alignment = judge.alignment(median / 2 if remaining else judge.best_sigma(median))
        alignments.append(alignment)
    return max(alignments)
