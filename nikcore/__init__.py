"""Neural networks whose weights are computed in closed form, and the kernels of wide random networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .compositional.activations import dual_activation
    from .compositional.kernels import compositional_kernel, tangent_kernel
    from .compositional.realization import Realization
    from .compositional.skeleton import Skeleton
    from .layerwise.estimators import MeanEmbeddingNetwork, SpectralNetwork
    from .whitened.estimator import WhitenedNetwork

# Names load on first use, so that commands which fit nothing do not wait for scikit-learn.
_MODULES = {
    "MeanEmbeddingNetwork": ".layerwise.estimators",
    "SpectralNetwork": ".layerwise.estimators",
    "WhitenedNetwork": ".whitened.estimator",
    "Skeleton": ".compositional.skeleton",
    "dual_activation": ".compositional.activations",
    "compositional_kernel": ".compositional.kernels",
    "tangent_kernel": ".compositional.kernels",
    "Realization": ".compositional.realization",
}

__all__ = [
    "MeanEmbeddingNetwork",
    "Realization",
    "Skeleton",
    "SpectralNetwork",
    "WhitenedNetwork",
    "compositional_kernel",
    "dual_activation",
    "tangent_kernel",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
