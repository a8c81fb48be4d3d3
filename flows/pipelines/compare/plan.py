"""From settings to the list of work, with everything checked that can be without reading the data."""

import glob
import itertools
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from nikcore.methods import METHODS

from ...data.catalog.named import NAMED_SETS
from ...data.embeddings.pins import is_folder_name
from ...data.formats.several import is_pattern
from ...errors import InputError
from ...settings.compare import DEFAULT_METHODS, CompareSettings, DataSource, SweepSettings, TableSettings
from ...settings.methods import Variant
from ...settings.parameters import check_method, check_parameters, check_plugin_parameters, resolve_parameters
from ...settings.plugins import Plugin, is_plugin_name
from ...settings.yaml_files import suggestion

Settings = TypeVar("Settings", CompareSettings, SweepSettings)

MOST_VARIANTS = 10_000


@dataclass(frozen=True)
class Plan:
    sources: list[DataSource]
    chosen: list[Variant] | None
    """None leaves the methods to each data set's task."""
    folds: int
    experiment: str

    def variants(self, task: str | None = None, weight: str | None = None) -> list[Variant]:
        """With a `weight` column, the defaults are those that take weights."""
        task = task or "classification"
        defaults = [] if self.chosen else _variants({name: [{}] for name in DEFAULT_METHODS[task]})
        return self.chosen or [variant for variant in defaults if not weight or variant.takes_weights(task)]

    @property
    def cells(self) -> int:
        return sum(len(self.variants(source.task, source.weight)) for source in self.sources)

    @property
    def fits(self) -> int:
        return sum(len(self.variants(s.task, s.weight)) * (1 if s.test else self.folds) for s in self.sources)


def anchored(settings: Settings, base: Path) -> Settings:
    """The same settings, good from any folder: paths are taken from `base`, and skeletons are read in."""
    update: dict[str, Any] = {"encoder": anchored_encoder(settings.encoder, base)}
    if any(map(is_plugin_name, settings.methods or ())):
        update["plugins"] = str((base / Path(settings.plugins or "").expanduser()).absolute())
    if isinstance(settings, CompareSettings):
        if settings.methods:
            update["methods"] = {name: resolve_parameters(params, base) for name, params in settings.methods.items()}
        return settings.model_copy(update=update | _anchored_paths(settings, base))
    if settings.methods:
        update["methods"] = {name: [_choices(grid, base) for grid in grids] for name, grids in settings.methods.items()}
    update["datasets"] = [source.model_copy(update=_anchored_paths(source, base)) for source in settings.datasets]
    return settings.model_copy(update=update)


def anchored_data(data: str, base: Path) -> str:
    path = base / Path(data).expanduser()
    if data in NAMED_SETS and not path.is_file():
        return data
    if is_pattern(data) and not path.exists():
        path = Path(glob.escape(str(base.absolute()))) / Path(data).expanduser()
    return str(path.absolute())


def anchored_encoder(name: str | None, base: Path) -> str | None:
    """A name on the hub stays as it is."""
    return str((base / Path(name).expanduser()).absolute()) if name and is_folder_name(name, base) else name


def make_plan(settings: SweepSettings, *, check_files: bool = True, own: Mapping[str, Any] | None = None) -> Plan:
    """`own` holds the caller's estimator objects, by method name."""
    if settings.runner == "dask" and find_spec("prefect_dask") is None:
        raise InputError("The Dask runner is not installed. Install nik with its extra: pip install 'nik[dask]'.")
    variants = settings.methods and _variants(settings.methods, settings.tune, own or {}, settings.plugins)
    sources = _named([found for source in settings.sources for found in _expand(source)])
    for data in (data for source in sources for data in (source.data, source.test) if data and check_files):
        check_data(data)
    experiment = settings.experiment or (str(sources[0].name) if len(sources) == 1 else "sweep")
    return Plan(sources, variants or None, settings.folds, experiment)


def check_data(data: str) -> None:
    path = Path(data).expanduser()
    if is_pattern(data):
        _matches(data)
    elif data not in NAMED_SETS and not path.exists():
        beside = [file.name for file in itertools.islice(path.parent.glob("[!.]*.*"), 2000)]
        hint = suggestion(path.name, [*NAMED_SETS, *beside])
        named = f"The named sets are {', '.join(NAMED_SETS)}."
        raise InputError(f"There is no file or named set {data}. {hint if hint.endswith('?') else named}")


def _anchored_paths(table: TableSettings, base: Path) -> dict[str, str | None]:
    tables = {key: anchored_data(data, base) for key in ("data", "test") if (data := getattr(table, key))}
    return {**tables, "encoder": anchored_encoder(table.encoder, base)}


def _choices(grid: dict[str, Any], base: Path) -> dict[str, list[Any]]:
    listed = {key: value if isinstance(value, list) else [value] for key, value in grid.items()}
    return {key: [resolve_parameters({key: value}, base)[key] for value in listed[key]] for key in grid}


def _matches(pattern: str) -> list[str]:
    if not (paths := sorted(glob.glob(str(Path(pattern).expanduser()), recursive=True))):
        raise InputError(f"No file matches {pattern}. Patterns in a settings file are relative to that file.")
    return paths


def _expand(source: DataSource) -> list[DataSource]:
    """A pattern gives a data set for each file, unless it has a name: then its files are one table."""
    if source.name or not is_pattern(source.data):
        return [source]
    return [source.model_copy(update={"data": path}) for path in _matches(source.data)]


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


def _variants(
    methods: Mapping[str, list[dict[str, Any]]],
    tune: bool = False,
    own: Mapping[str, Any] | None = None,
    folder: str | None = None,
) -> list[Variant]:
    points = {method: _grid_points(method, grids) for method, grids in methods.items()}
    variants = []
    for method, grid in points.items():
        if method in (own or {}) or is_plugin_name(method):
            base = _plugin_variant(method, grid, (own or {}).get(method), folder)
        else:
            base = _listed_variant(check_method(method), points)
        if tune and len(grid) > 1:
            keys = dict.fromkeys(key for point in grid for key in point)
            choices = {key: list({repr(each[key]): each[key] for each in grid if key in each}.values()) for key in keys}
            variants.append(replace(base, params=choices, grid=grid))
        else:
            variants += [
                replace(base, params=point, widths_from=None if point.get("widths") else base.widths_from)
                for point in grid
            ]
    return variants


def _listed_variant(method: str, points: Mapping[str, list[dict[str, Any]]]) -> Variant:
    for point in points[method]:
        check_parameters(method, point)
    if (model := METHODS[method].shaped_by) is None:
        return Variant(method, {})
    return Variant(method, {}, Variant(model, points[model][0] if len(points.get(model, [])) == 1 else {}))


def _plugin_variant(method: str, grid: list[dict[str, Any]], estimator: Any, folder: str | None) -> Variant:
    try:
        plugin = Plugin.named(method, folder) if estimator is None else Plugin(estimator)
        for point in grid:
            check_plugin_parameters(method, plugin, point)
    except InputError:
        raise
    except Exception as error:
        return Variant(method, {}, problem=error)
    return Variant(method, {}, plugin=plugin)


def _grid_points(method: str, grids: list[dict[str, Any]]) -> list[dict[str, Any]]:
    points: list[dict[str, Any]] = []
    for grid in grids:
        choices = _choices(grid, Path())
        for key, values in choices.items():
            if not values:
                raise InputError(f"{method}: the list of values for {key!r} is empty. Give one, or remove the key.")
        if len(points) + math.prod(map(len, choices.values())) > MOST_VARIANTS:
            raise InputError(f"{method}: the grid has over {MOST_VARIANTS:,} points. Split it into several sweeps.")
        for values in map(list, itertools.product(*choices.values())):
            if (point := dict(zip(choices, values, strict=True))) not in points:
                points.append(point)
    return points
