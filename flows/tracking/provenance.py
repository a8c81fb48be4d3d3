"""The versions that a result was computed with."""

import platform
from functools import cache
from importlib.metadata import version


@cache
def versions() -> dict[str, str]:
    packages = ("nik", "numpy", "scipy", "scikit-learn", "pandas", "prefect", "mlflow")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}
