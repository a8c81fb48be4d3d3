"""What can be refused before any server starts."""

from importlib.util import find_spec
from pathlib import Path

from ...data.catalog.named import is_named
from ...data.formats.parquet import ParquetLayout, file_layout, folder_layout
from ...data.formats.source import identify
from ...data.text import names
from ...errors import InputError
from ...settings.parameters import check_parameters
from ...settings.train import TrainSettings
from ...system.files import check_output


def check_settings(settings: TrainSettings, *, has_file: bool = True) -> None:
    if settings.out is not None:
        check_output(Path(settings.out).expanduser(), *[Path(settings.data).expanduser()] * has_file)
    check_parameters(settings.method, settings.params)


def check_class_weights(settings: TrainSettings, classes: list[str]) -> None:
    weights = settings.params.get("class_weight")
    if isinstance(weights, dict) and (unknown := [name for name in weights if str(name) not in classes]):
        raise InputError(f"class_weight names {names(unknown)}, but the classes are {names(classes)}.")


def parquet_layout(settings: TrainSettings) -> ParquetLayout:
    if find_spec("distributed") is None:
        raise InputError("The runner dask needs nik's extra of that name. Install nik[dask].")
    path = Path(settings.data).expanduser()
    if path.is_dir():
        layout = folder_layout(path, settings.options)
    else:
        source, kind = (None, "named") if is_named(settings.data) else identify(path)
        if source is None or kind != "parquet" or source.compression:
            raise InputError(
                f"The runner dask trains on a folder of Parquet files, and {settings.data} is not one. "
                "Convert it, or leave --runner out."
            )
        layout = file_layout(str(source), path, settings.options)
    if not layout.rows:
        raise InputError(f"{layout.name} has no rows of data. Check the export that made it.")
    return layout
