import pytest

from nikcore.methods import METHODS
from nikflows.data.dataset import load_dataset
from nikflows.data.features.preprocess import Preprocessor
from nikflows.data.options import ReadOptions
from nikflows.data.profile import Profile
from nikflows.evaluation.goal import Goal
from nikflows.models.model import Model
from tests.data.samples import customers

_QUICK = {"catboost": {"iterations": 20, "keep_rows": False}, "lightgbm": {"n_estimators": 20, "min_data_per_group": 5}}


def fitted(data, method="whitened", *, metric=None, cost=None, params=None, **options):
    """A model made from the parts directly, with no flow."""
    dataset = load_dataset(data, ReadOptions(**options))
    preprocessor = Preprocessor.fit(dataset.features, METHODS[method].takes_frames, encoders=dataset.schema.encoders)
    quick = {"max_layers": 2} if METHODS[method].closed_form else _QUICK.get(method, {})
    network = METHODS[method].build(0, dataset.target.task, **quick | (params or {}))
    network.fit(preprocessor.transform(dataset.features), dataset.y)
    goal = Goal.of(dataset.target, dataset.class_counts, metric, cost=cost)
    profile = Profile.of(preprocessor.with_distances(dataset.features))
    return Model(method, goal, dataset.schema, preprocessor, network, profile=profile)


@pytest.fixture(scope="session")
def model():
    return fitted(customers(200))


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "customers.nik"
    model.save(path)
    return path
