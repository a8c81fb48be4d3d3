"""From settings to the list of work, with everything checked that can be without reading the data."""

import glob
import itertools
import math
from collections import Counter
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from nikcore.methods import METHODS

from ...data.catalog.named import NAMED_SETS
from ...errors import InputError
from ...settings.compare import CompareSettings, DataSource, SweepSettings
from ...settings.methods import Variant
from ...settings.parameters import check_parameters, resolve_parameters
from ...settings.yaml_files import suggestion

Settings = TypeVar("Settings", CompareSettings, SweepSettings)

MOST_VARIANTS = 10_000


@dataclass(frozen=True)
class Plan:
    sources: list[DataSource]
    variants: list[Variant]
    folds: int
    experiment: str

    @property
    def cells(self) -> int:
        return len(self.sources) * len(self.variants)

    @property
    def fits(self) -> int:
        return self.cells * self.folds


def anchored(settings: Settings, base: Path) -> Settings:
    """The same settings, good from any folder: paths are taken from `base`, and skeletons are read in."""
    if isinstance(settings, CompareSettings):
        methods = {name: resolve_parameters(params, base) for name, params in settings.methods.items()}
        return settings.model_copy(update={"data": anchored_data(settings.data, base), "methods": methods})
    sources = [source.model_copy(update={"data": anchored_data(source.data, base)}) for source in settings.datasets]
    grids = {name: [_anchored_grid(grid, base) for grid in grids] for name, grids in settings.methods.items()}
    return settings.model_copy(update={"datasets": sources, "methods": grids})


def anchored_data(data: str, base: Path) -> str:
    path = base / Path(data).expanduser()
    if data in NAMED_SETS and not path.is_file():
        return data
    if _is_pattern(data) and not path.exists():
        path = Path(glob.escape(str(base.absolute()))) / Path(data).expanduser()
    return str(path.absolute())


def make_plan(settings: SweepSettings, *, check_files: bool = True) -> Plan:
    if settings.runner == "dask" and find_spec("prefect_dask") is None:
        raise InputError("The Dask runner is not installed. Install nik with its extra: pip install 'nik[dask]'.")
    sources = [found for source in settings.datasets for found in _expand(source)]
    if check_files:
        for source in sources:
            check_data(source.data)
    sources = _named(sources)
    experiment = settings.experiment or (str(sources[0].name) if len(sources) == 1 else "sweep")
    return Plan(sources, _variants(settings), settings.folds, experiment)


def check_data(data: str) -> None:
    path = Path(data)
    if data not in NAMED_SETS and not path.exists():
        beside = [file.name for file in itertools.islice(path.parent.glob("[!.]*.*"), 2000)]
        hint = suggestion(path.name, [*NAMED_SETS, *beside])
        named = f"The named sets are {', '.join(NAMED_SETS)}."
        raise InputError(f"There is no file or named set {data}. {hint if hint.endswith('?') else named}")


def _anchored_grid(grid: dict[str, Any], base: Path) -> dict[str, Any]:
    return {key: [resolve_parameters({key: value}, base)[key] for value in _choices(grid[key])] for key in grid}


def _choices(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _is_pattern(data: str) -> bool:
    return "*" in data or "?" in data


def _expand(source: DataSource) -> list[DataSource]:
    if not _is_pattern(source.data) or Path(source.data).exists():
        return [source]
    if not (paths := sorted(glob.glob(source.data))):
        raise InputError(f"No file matches {source.data}. Patterns are relative to the settings file.")
    return [source.model_copy(update={"data": path}) for path in paths]


def _named(sources: list[DataSource]) -> list[DataSource]:
    """Call each set by its file's stem, or by more of its path where two would share a name."""
    spellings = [
        [Path(path.name.removesuffix(".gz")).stem, path.name, f"{path.parent.name}/{path.name}"]
        for path in (Path(source.data) for source in sources)
    ]
    taken = Counter(spelling for options in spellings for spelling in set(options))
    names = [
        source.name or next((name for name in options if taken[name] == 1), options[0])
        for source, options in zip(sources, spellings, strict=True)
    ]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} data sets are called {name!r}. Give each its own: {{data: FILE, name: NAME}}.")
    return [source.model_copy(update={"name": name}) for source, name in zip(sources, names, strict=True)]


def _variants(settings: SweepSettings) -> list[Variant]:
    choices = {method: _grid_points(method, grids) for method, grids in settings.methods.items()}
    variants = []
    for method, points in choices.items():
        widths_from = None
        if shaped_by := METHODS[method].shaped_by:
            rivals = choices.get(shaped_by, [])
            widths_from = Variant(shaped_by, rivals[0] if len(rivals) == 1 else {})
        variants += [Variant(method, params, None if params.get("widths") else widths_from) for params in points]
    return variants


def _grid_points(method: str, grids: list[dict[str, Any]]) -> list[dict[str, Any]]:
    points: list[dict[str, Any]] = []
    for grid in grids:
        choices = _anchored_grid(grid, Path())
        for key, values in choices.items():
            if not values:
                raise InputError(f"{method}: the list of values for {key!r} is empty. Give one, or remove the key.")
        if len(points) + math.prod(map(len, choices.values())) > MOST_VARIANTS:
            raise InputError(f"{method}: the grid has over {MOST_VARIANTS:,} points. Split it into several sweeps.")
        for values in map(list, itertools.product(*choices.values())):
            if (point := dict(zip(choices, values, strict=True))) not in points:
                check_parameters(method, point)
                points.append(point)
    return points
