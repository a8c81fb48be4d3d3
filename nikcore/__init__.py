"""Neural networks whose weights are computed in closed form, and the kernels of wide random networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .baselines.kernel_classifiers import ArcCosineClassifier, GaussianProcessBaseline, TangentKernelClassifier
    from .baselines.random_network import RandomNetworkClassifier
    from .compositional.activations import dual_activation
    from .compositional.bounds import bounded_width, relu_width
    from .compositional.kernels import compositional_kernel, tangent_kernel
    from .compositional.realization import Realization
    from .compositional.skeleton import Skeleton
    from .layerwise.custom import CustomRuleNetwork
    from .layerwise.estimators import MeanEmbeddingNetwork, SpectralNetwork
    from .whitened.estimator import WhitenedNetwork, WhitenedRegressor

# Names load on first use, so that commands which fit nothing do not wait for scikit-learn.
_MODULES = {
    "MeanEmbeddingNetwork": ".layerwise.estimators",
    "SpectralNetwork": ".layerwise.estimators",
    "WhitenedNetwork": ".whitened.estimator",
    "WhitenedRegressor": ".whitened.estimator",
    "CustomRuleNetwork": ".layerwise.custom",
    "Skeleton": ".compositional.skeleton",
    "dual_activation": ".compositional.activations",
    "compositional_kernel": ".compositional.kernels",
    "tangent_kernel": ".compositional.kernels",
    "Realization": ".compositional.realization",
    "bounded_width": ".compositional.bounds",
    "relu_width": ".compositional.bounds",
    "ArcCosineClassifier": ".baselines.kernel_classifiers",
    "GaussianProcessBaseline": ".baselines.kernel_classifiers",
    "TangentKernelClassifier": ".baselines.kernel_classifiers",
    "RandomNetworkClassifier": ".baselines.random_network",
}

__all__ = [
    "ArcCosineClassifier",
    "CustomRuleNetwork",
    "GaussianProcessBaseline",
    "MeanEmbeddingNetwork",
    "RandomNetworkClassifier",
    "Realization",
    "Skeleton",
    "SpectralNetwork",
    "TangentKernelClassifier",
    "WhitenedNetwork",
    "WhitenedRegressor",
    "bounded_width",
    "compositional_kernel",
    "dual_activation",
    "relu_width",
    "tangent_kernel",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
