"""The table of methods: a new method is one file and one row."""

from collections.abc import Sequence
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
    """One of nik's networks: it grows layer by layer, fits on Dask, and calibrates its own coverage."""
    takes_frames: bool = False
    """Gets typed columns with their empty cells, and not the standardised matrix."""
    probabilities: bool = True
    shaped_by: str | None = None
    """The method whose layer widths, found on the same fold, become this one's `widths`."""
    library: str | None = None
    """What it needs from the extra `peers`."""
    defaults: dict[str, Any] = field(default_factory=dict)
    merges_copies: bool = False
    """It judges itself by leaving one row out, so it gets the copies of a row as one row of their joint weight."""
    stores_rows: bool = False
    """Its fitted form is made of training rows, whatever its parameters."""
    without_rows: dict[str, Sequence[Any]] = field(default_factory=dict)
    """The values that some parameters must have to keep rows out of a model. The first is the one that is set."""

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
_RANDOM_FEATURES: dict[str, Sequence[Any]] = {"exact_rows": [0]}
_POOLED: dict[str, Sequence[Any]] = {"keep_rows": [False]}

METHODS = {
    "ws": Method(
        "Ws", f"{_LAYERWISE}:MeanEmbeddingNetwork", closed_form=True, merges_copies=True, without_rows=_RANDOM_FEATURES
    ),
    "wstar": Method(
        "W*", f"{_LAYERWISE}:SpectralNetwork", closed_form=True, merges_copies=True, without_rows=_RANDOM_FEATURES
    ),
    "whitened": Method(
        "Whitened",
        f"{_WHITENED}:WhitenedNetwork",
        f"{_WHITENED}:WhitenedRegressor",
        closed_form=True,
        takes_frames=True,
        without_rows=_POOLED,
    ),
    "mlp-mse": Method("MLP-MSE", f"{_MLP}:SquaredErrorMLP", shaped_by="wstar"),
    "mlp-ce": Method("MLP-CE", f"{_MLP}:CrossEntropyMLP", shaped_by="wstar"),
    "gp": Method("GP", f"{_KERNELS}:GaussianProcessBaseline", stores_rows=True),
    "arccos": Method("Arc-cosine", f"{_KERNELS}:ArcCosineClassifier", stores_rows=True),
    "ntk": Method("NTK", f"{_KERNELS}:TangentKernelClassifier", stores_rows=True),
    "random-network": Method("Random network", "nikcore.baselines.random_network:RandomNetworkClassifier"),
    "linear": Method("Linear", f"{_LINEAR}:LogisticRegression", f"{_LINEAR}:Ridge", defaults={"max_iter": 1000}),
    "svm": Method("SVM", "sklearn.svm:SVC", f"{_PEERS}:StandardisedSVR", probabilities=False, stores_rows=True),
    "forest": Method(
        "Random forest",
        f"{_TREES}:RandomForestClassifier",
        f"{_TREES}:RandomForestRegressor",
        # A leaf of one row would hold its label, and bracket its cells.
        without_rows={"min_samples_leaf": range(5, 2**31)},
    ),
    "boosting": Method(
        "Boosting", f"{_TREES}:HistGradientBoostingClassifier", f"{_TREES}:HistGradientBoostingRegressor"
    ),
    "catboost": Method(
        "CatBoost",
        f"{_PEERS}:CatBoostPeer",
        f"{_PEERS}:CatBoostRegressionPeer",
        takes_frames=True,
        library="catboost",
        # Its statistics of combined levels would describe single rows.
        without_rows=_POOLED | {"max_ctr_complexity": [1, 0]},
    ),
    "lightgbm": Method(
        "LightGBM",
        f"{_PEERS}:LightGBMPeer",
        f"{_PEERS}:LightGBMRegressionPeer",
        takes_frames=True,
        library="lightgbm",
        without_rows=_POOLED,
    ),
}
