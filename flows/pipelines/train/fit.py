"""Fitting a model on training rows, wherever they are, with each step a Prefect task."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from nikcore.methods import METHODS

from ...data.dataset import dataset_name
from ...data.parts import RowsInMemory, Selection, TrainingRows
from ...data.profile import Profile
from ...data.target import Target
from ...evaluation.goal import Goal
from ...models.model import Model
from ...runtime.tasks import run_task
from ...settings.train import TrainSettings
from ..stages import grow_network, load, standardize
from .checks import check_class_weights, parquet_layout


@contextmanager
def open_rows(settings: TrainSettings) -> Iterator[TrainingRows]:
    name = dataset_name(settings.data)
    if settings.runner != "dask":
        yield RowsInMemory(load(name, settings.data, settings.options))
        return
    layout = parquet_layout(settings)

    from ...data.dask_parts import RowsOnDask
    from ...runtime.cluster import on_dask

    with on_dask(settings):
        yield run_task("load", name, RowsOnDask, name, layout, settings.options)


def fit_model(
    rows: TrainingRows, settings: TrainSettings, title: str, selection: Selection = None
) -> tuple[Model, float]:
    """The model, and the seconds that its network took."""
    overview = rows.overview
    classes = list(overview.class_counts)
    check_class_weights(settings, classes)
    params = dict(settings.params)
    if isinstance(weights := params.get("class_weight"), dict):  # the network knows classes by number
        by_name = {str(name): weight for name, weight in weights.items()}
        params["class_weight"] = {number: by_name.get(name, 1) for number, name in enumerate(classes)}
    network = METHODS[settings.method].build(settings.seed, **params)

    train = standardize(title, rows, selection)
    fitted = grow_network(title, network, train.x, train.y)
    info = {"data": overview.name, "rows": len(train.y), "fingerprint": overview.fingerprint, "nik": version("nik")}
    goal = Goal.of(Target("classification", tuple(classes)), overview.class_counts)
    profile = Profile.of(overview.sample.features)
    return Model(settings.method, goal, overview.schema, train.preprocessor, network, info, profile), fitted.seconds
