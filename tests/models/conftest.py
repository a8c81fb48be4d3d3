import numpy as np
import pytest

from nikcore.methods import METHODS
from nikflows.data.dataset import load_dataset
from nikflows.data.features.preprocess import Preprocessor
from nikflows.data.options import ReadOptions
from nikflows.models.model import Model
from tests.data.samples import customers


def fitted(data, method="whitened", **options):
    """A model made from the parts directly, with no flow."""
    dataset = load_dataset(data, ReadOptions(**options))
    preprocessor = Preprocessor.fit(dataset.features)
    classes, codes = np.unique(dataset.labels, return_inverse=True)
    network = METHODS[method].build(0, max_layers=2).fit(preprocessor.transform(dataset.features), codes)
    return Model(method, classes.tolist(), dataset.schema, preprocessor, network)


@pytest.fixture(scope="session")
def model():
    return fitted(customers(200))


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "customers.nik"
    model.save(path)
    return path
