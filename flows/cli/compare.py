"""`nik compare`."""

from pathlib import Path

from ..errors import InputError
from .reading import ReadFlags
from .running import GoalFlags, RunFlags, WorkspaceFlag


def compare(
    data: str | None = None,
    /,
    *,
    methods: str | None = None,
    test: str | None = None,
    config: Path | None = None,
    json: bool = False,
    fresh: bool = False,
    workspace: WorkspaceFlag = None,
    goal: GoalFlags | None = None,
    running: RunFlags | None = None,
    reading: ReadFlags | None = None,
) -> int:
    """Compare methods on one data set by cross-validation, and record them in MLflow.

    Parameters
    ----------
    data
        A file, a folder of tables or of pictures, a pattern, or a named set: wine, digits, spiral, random,
        adversarial, cancer, car, divorce, face or cifar10.
    methods
        Separated by commas (whitened,ws,wstar,mlp-mse,mlp-ce, or for a number whitened,linear,forest,boosting). The
        others are svm, catboost, lightgbm, gp, arccos, ntk, random-network, and any estimator as module:Class.
    test
        A table to score on, in place of folds.
    config
        A YAML file of settings, which flags override.
    json
        Print one JSON object instead of the table.
    fresh
        Compute every fold again, as new MLflow runs.
    """
    from ..pipelines.compare.launch import run_sweep
    from ..pipelines.compare.plan import anchored, anchored_data, anchored_encoder
    from ..settings.compare import CompareSettings
    from ..settings.yaml_files import find_settings, read_yaml, validated
    from .progress import terminal_progress

    path = find_settings(config) if config else None
    values = read_yaml(path) if path else {}
    if path:
        in_file = validated(CompareSettings, {"data": "wine"} | values, path)
    if data is not None:
        values["data"] = anchored_data(data, Path())
    elif "data" not in values:
        raise InputError("Name a table or a named set, as in `nik compare wine`.")
    if test is not None:
        values["test"] = anchored_data(test, Path())
    if methods is not None:
        names = validated(CompareSettings, {"data": "wine", "methods": methods}).methods or {}
        from_file = (in_file.methods if path else None) or {}
        values["methods"] = {name: from_file.get(name, {}) for name in names}
        if not names.keys() & from_file.keys():
            values.setdefault("plugins", str(Path.cwd()))
    values = (running or RunFlags()).over(values) | (reading or ReadFlags()).given() | (goal or GoalFlags()).given()
    if reading and reading.encoder:
        values["encoder"] = anchored_encoder(reading.encoder, Path())
    settings = anchored(validated(CompareSettings, values), path.parent if path else Path())
    with terminal_progress(show_verdict=not json) as progress:
        result = run_sweep(settings, workspace=workspace, fresh=fresh, progress=progress)

    from ..reports.summary import Summary
    from .results import show_result
    from .terminal import printable
    from .train_line import train_lines

    code = show_result(result, workspace, json=json)
    for line in [] if json else train_lines(Summary(result.cells), settings, data or settings.data, workspace):
        print(printable(line))
    return code
