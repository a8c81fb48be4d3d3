"""The table of methods: a new method is one file and one row."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Method:
    """What a method can do. Its estimators are named as `module:Class`, and imported only when one is built."""

    title: str
    classifier: str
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

    def does(self, task: str) -> bool:
        return task == "classification" or self.regressor is not None

    def class_for(self, task: str) -> Any:
        return resolve_name(self.classifier if task == "classification" else str(self.regressor))

    def build(self, seed: int, task: str = "classification", **params: Any) -> Any:
        estimator = self.class_for(task)(**self.defaults)
        seeded = {"random_state": seed} if "random_state" in estimator.get_params() else {}
        return estimator.set_params(**seeded | params)


_LAYERWISE, _WHITENED = "nikcore.layerwise.estimators", "nikcore.whitened.estimator"
_MLP, _KERNELS, _PEERS = (f"nikcore.baselines.{name}" for name in ("mlp", "kernel_classifiers", "peers"))
_LINEAR, _TREES = "sklearn.linear_model", "sklearn.ensemble"

METHODS = {
    "ws": Method("Ws", f"{_LAYERWISE}:MeanEmbeddingNetwork", closed_form=True),
    "wstar": Method("W*", f"{_LAYERWISE}:SpectralNetwork", closed_form=True),
    "whitened": Method(
        "Whitened",
        f"{_WHITENED}:WhitenedNetwork",
        f"{_WHITENED}:WhitenedRegressor",
        closed_form=True,
        takes_frames=True,
    ),
    "mlp-mse": Method("MLP-MSE", f"{_MLP}:SquaredErrorMLP", shaped_by="wstar"),
    "mlp-ce": Method("MLP-CE", f"{_MLP}:CrossEntropyMLP", shaped_by="wstar"),
    "gp": Method("GP", f"{_KERNELS}:GaussianProcessBaseline"),
    "arccos": Method("Arc-cosine", f"{_KERNELS}:ArcCosineClassifier"),
    "ntk": Method("NTK", f"{_KERNELS}:TangentKernelClassifier"),
    "random-network": Method("Random network", "nikcore.baselines.random_network:RandomNetworkClassifier"),
    "linear": Method("Linear", f"{_LINEAR}:LogisticRegression", f"{_LINEAR}:Ridge", defaults={"max_iter": 1000}),
    "svm": Method("SVM", "sklearn.svm:SVC", f"{_PEERS}:StandardisedSVR", probabilities=False),
    "forest": Method("Random forest", f"{_TREES}:RandomForestClassifier", f"{_TREES}:RandomForestRegressor"),
    "boosting": Method(
        "Boosting", f"{_TREES}:HistGradientBoostingClassifier", f"{_TREES}:HistGradientBoostingRegressor"
    ),
    "catboost": Method(
        "CatBoost", f"{_PEERS}:CatBoostPeer", f"{_PEERS}:CatBoostRegressionPeer", takes_frames=True, library="catboost"
    ),
    "lightgbm": Method(
        "LightGBM", f"{_PEERS}:LightGBMPeer", f"{_PEERS}:LightGBMRegressionPeer", takes_frames=True, library="lightgbm"
    ),
}
