"""σ and λ by leave-one-out error: each walks along a geometric grid from a good guess while the error falls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from .activation import RadialActivation
from .inputs.pool import Witnesses
from .systems import Solution

RIDGES = tuple(4.0**power / 1000 for power in range(11))
FIRST_RIDGE = 3
LAPLACE_SIGMAS = (0.125, 0.5, 2.0, 8.0)
GAUSSIAN_SIGMAS = (0.25, 0.5, 1.0, 2.0, 4.0)
"""Multiples of the median distance between rows."""
FIRST_LAPLACE, FIRST_GAUSSIAN = 3, 2
_LEAST_GAIN = 2e-3
"""A step that lowers the error by a smaller share ends a walk."""


class System(Protocol):
    @property
    def activation(self) -> RadialActivation: ...

    @property
    def witnesses(self) -> Witnesses: ...

    def solve(self, ridge: float) -> Solution: ...


@dataclass(frozen=True)
class Candidate:
    """One σ and λ, as positions on their grids, solved on each of a layer's systems."""

    error: float
    ridge_at: int
    activations: list[RadialActivation]
    solutions: list[Solution]
    sigma_at: int = 0
    tried: int = 1


def choose_ridge(systems: Sequence[System], start: int, held: bool = False) -> Candidate:
    def attempt(at: int) -> Candidate:
        solutions = [system.solve(RIDGES[at]) for system in systems]
        pairs = zip(systems, solutions, strict=True)
        error = sum(system.witnesses.squared_error(solution.held_out) for system, solution in pairs)
        return Candidate(error, at, [system.activation for system in systems], solutions)

    return _walk(attempt, start, range(0 if held else len(RIDGES)))


def choose_sigma(build: Callable[[int], Sequence[System]], sigma_at: int, ridge_at: int, n_sigmas: int) -> Candidate:
    """`build` gives the systems for a position on the σ grid."""
    ridges = {sigma_at: ridge_at}

    def attempt(at: int) -> Candidate:
        # A step up in σ makes the kernel vary about four times less, so λ starts a step lower.
        near = min(ridges, key=lambda known: abs(known - at))
        found = choose_ridge(build(at), min(max(ridges[near] - (at - near), 0), len(RIDGES) - 1))
        ridges[at] = found.ridge_at
        return replace(found, sigma_at=at)

    return _walk(attempt, sigma_at, range(n_sigmas))


def _walk(attempt: Callable[[int], Candidate], start: int, allowed: range) -> Candidate:
    best, at = attempt(start), start
    tried = best.tried
    for direction in (1, -1):
        while at + direction in allowed:
            found = attempt(at + direction)
            tried += found.tried
            worthwhile = found.error < best.error * (1 - _LEAST_GAIN)
            if found.error < best.error:
                best, at = found, at + direction
            if not worthwhile:
                break
        if at != start:
            break
    return replace(best, tried=tried)
