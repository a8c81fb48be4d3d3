"""Fitting a model on training rows, wherever they are, with each step a Prefect task."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version

from joblib import cpu_count

from nikcore.methods import METHODS

from ..data.dataset import Dataset, dataset_name, load_dataset
from ..data.parts import Part, RowsInMemory, Selection, TrainingRows
from ..data.preprocess import Preprocessor
from ..data.summaries import Summary, merge_summaries, summarize
from ..errors import WorkError
from ..models.model import Model
from .tasks import TaskStages, run_task
from .train_launch import check_class_weights, parquet_layout
from .train_settings import TrainSettings


@contextmanager
def open_rows(settings: TrainSettings, loaded: Dataset | None) -> Iterator[TrainingRows]:
    name = dataset_name(settings.data)
    if settings.runner != "dask":
        yield run_task("load", name, lambda: RowsInMemory(loaded or load_dataset(settings.data, settings.options)))
        return
    import dask
    from distributed import KilledWorker

    from ..data.dask_parts import RowsOnDask
    from .dask_runner import dask_runner

    layout = parquet_layout(settings)
    with dask_runner(settings.dask_address, settings.workers or cpu_count()) as runner:
        client = runner.tasks.client  # type: ignore[attr-defined]
        try:
            with dask.config.set(scheduler=client):
                yield run_task("load", name, RowsOnDask, name, layout, settings.options)
        except KilledWorker as error:
            raise WorkError(
                f"Dask workers keep dying on one piece of {layout.name}, most likely for lack of memory. Write the "
                "files with smaller row groups, or give the workers more memory."
            ) from error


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

    summary = run_task("standardize", title, rows.total, partial(_summary, selection), merge_summaries)
    preprocessor = Preprocessor.from_summary(summary)
    x, y = rows.arrays(preprocessor, selection)
    stages = TaskStages(title)
    stages.grow(network, x, y)
    info = {"data": overview.name, "rows": len(y), "fingerprint": overview.fingerprint, "nik": version("nik")}
    return Model(settings.method, classes, overview.schema, preprocessor, network, info), stages.seconds


def _summary(selection: Selection, part: Part) -> Summary:
    return summarize(part.where(selection).features)
