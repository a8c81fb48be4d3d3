"""The duality study: how a random network's kernel and accuracy approach those of its skeleton."""

from dataclasses import asdict

from nikcore import Skeleton

from ..data.features.preprocess import Preprocessor
from ..pipelines.compare.flow import cross_validate
from ..reports.tables import TextTable
from ..runtime.tasks import run_task
from ..tracking.provenance import versions
from ..tracking.tracker import safe_key
from .concentration import KernelError, kernel_error
from .duality_checks import checks_of
from .duality_curves import DepthCurve, WidthCurve
from .duality_report import duality_document
from .settings import DualitySettings
from .study import Bench, Findings

_NOTE = "Theory gives a slope of -0.5 for log error against log width. The report has the rule of each check."


def conduct(settings: DualitySettings, bench: Bench) -> Findings:
    (dataset,) = bench.loaded.values()
    specs = list(settings.skeletons.values())
    methods = {"arccos": {"skeleton": specs}, "random-network": {"skeleton": specs, "width": settings.widths}}
    sweep = cross_validate(settings.sweep([settings.source], methods), bench.tracker, bench.fresh)

    X = Preprocessor.fit(dataset.features).transform(dataset.features)

    def measure(title: str, skeleton: Skeleton, width: int) -> KernelError:
        bench.progress.status(f"Measuring the kernel error of {title} at width {width}")
        arguments = (skeleton, X, width, settings.draws, settings.seed)
        return run_task("kernel-error", f"{title} width {width}", kernel_error, *arguments)

    curves = []
    for name, spec in settings.skeletons.items():
        skeleton = Skeleton.from_spec(spec)
        cells = {
            cell.params.get("width"): cell for cell in sweep.cells if cell.params["skeleton"] == spec and not cell.error
        }
        errors = [measure(name, skeleton, width) for width in settings.widths]
        curves.append(WidthCurve(name, skeleton, errors, cells.pop(None, None), cells))
    width = settings.widths[len(settings.widths) // 2]
    by_depth = DepthCurve(
        {depth: measure(f"depth {depth}", Skeleton.fully_connected(depth), width) for depth in settings.depths}
    )

    facts = (
        f"Data: {dataset.name}, {len(X):,} rows and {X.shape[1]} columns. Errors are over {settings.draws} draws of "
        f"the weights, and accuracies over {settings.folds} folds, with seed {settings.seed}. nik {versions()['nik']}."
    )
    checks = checks_of(curves, by_depth)
    document = run_task("report", "duality", duality_document, curves, by_depth, checks, facts)
    _log(bench, curves, by_depth)
    data = {
        "checks": list(map(asdict, checks)),
        "slopes": {curve.name: curve.slope for curve in curves},
        "by_width": [record for curve in curves for record in curve.records()],
        "by_depth": by_depth.records(),
    }
    rows = [[f"{each.check}: {each.subject}", str(each.verdict), each.finding] for each in checks]
    table = TextTable("Random networks against their kernels", ["check", "verdict", "finding"], rows, 3, _NOTE)
    return Findings(document, [table], data, [sweep])


def _log(bench: Bench, curves: list[WidthCurve], by_depth: DepthCurve) -> None:
    series = {"error_by_depth": [(depth, error.rms) for depth, error in by_depth.errors.items()]}
    for curve in curves:
        series[f"error_by_width/{safe_key(curve.name)}"] = [(error.width, error.rms) for error in curve.errors]
        series[f"gap_by_width/{safe_key(curve.name)}"] = [
            (error.width, curve.gap(error.width)) for error in curve.errors
        ]
    bench.tracker.log(bench.run_id, {f"slope/{safe_key(curve.name)}": curve.slope for curve in curves}, series)
