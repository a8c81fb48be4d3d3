"""The table of methods: a new method is one file and one row."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Method:
    """Where a method's estimator lives. It is imported only when it is built."""

    title: str
    module: str
    estimator: str
    closed_form: bool = False
    """Grows on the layer-wise loop, and can be saved as a model file."""
    shaped_by: str | None = None
    """The method whose layer widths, found on the same fold, become this one's `widths`."""

    @property
    def estimator_class(self) -> Any:
        return getattr(import_module(self.module, __package__), self.estimator)

    def build(self, seed: int, **params: Any) -> Any:
        return self.estimator_class(random_state=seed).set_params(**params)


METHODS = {
    "ws": Method("Ws", ".layerwise.estimators", "MeanEmbeddingNetwork", closed_form=True),
    "wstar": Method("W*", ".layerwise.estimators", "SpectralNetwork", closed_form=True),
    "whitened": Method("Whitened", ".whitened.estimator", "WhitenedNetwork", closed_form=True),
    "mlp-mse": Method("MLP-MSE", ".baselines.mlp", "SquaredErrorMLP", shaped_by="wstar"),
    "mlp-ce": Method("MLP-CE", ".baselines.mlp", "CrossEntropyMLP", shaped_by="wstar"),
    "gp": Method("GP", ".baselines.kernel_classifiers", "GaussianProcessBaseline"),
    "arccos": Method("Arc-cosine", ".baselines.kernel_classifiers", "ArcCosineClassifier"),
    "ntk": Method("NTK", ".baselines.kernel_classifiers", "TangentKernelClassifier"),
    "random-network": Method("Random network", ".baselines.random_network", "RandomNetworkClassifier"),
    "svm": Method("SVM", "sklearn.svm", "SVC"),
    "forest": Method("Random forest", "sklearn.ensemble", "RandomForestClassifier"),
    "boosting": Method("Boosting", "sklearn.ensemble", "HistGradientBoostingClassifier"),
}
