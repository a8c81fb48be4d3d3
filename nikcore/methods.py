"""The table of methods: a new method is one file and one row."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Method:
    """Where a method's estimators live, and what they can do. They are imported only when one is built."""

    title: str
    module: str
    estimator: str
    """The classifier."""
    regressor: str | None = None
    closed_form: bool = False
    """Can be saved as a model file."""
    takes_frames: bool = False
    """Gets typed columns with their empty cells, and not the standardised matrix."""
    probabilities: bool = True
    shaped_by: str | None = None
    """The method whose layer widths, found on the same fold, become this one's `widths`."""
    library: str | None = None
    """What it needs from the extra `peers`."""
    defaults: dict[str, Any] = field(default_factory=dict)

    @property
    def estimator_class(self) -> Any:
        return self.class_for("classification")

    def does(self, task: str) -> bool:
        return task == "classification" or self.regressor is not None

    def class_for(self, task: str) -> Any:
        name = self.estimator if task == "classification" else str(self.regressor)
        return getattr(import_module(self.module, __package__), name)

    def build(self, seed: int, task: str = "classification", **params: Any) -> Any:
        estimator = self.class_for(task)(**self.defaults)
        seeded = {"random_state": seed} if "random_state" in estimator.get_params() else {}
        return estimator.set_params(**seeded | params)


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
    "svm": Method("SVM", "sklearn.svm", "SVC", probabilities=False),
    "forest": Method("Random forest", "sklearn.ensemble", "RandomForestClassifier", "RandomForestRegressor"),
    "boosting": Method(
        "Boosting", "sklearn.ensemble", "HistGradientBoostingClassifier", "HistGradientBoostingRegressor"
    ),
}
