"""Link what nik requires, without its extras, from this environment into another's site-packages.

Installing and compiling it all a second time would take minutes.
"""

import sys
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement


def requirements_of(name: str, extras: set[str]) -> Iterator[Requirement]:
    for requirement in map(Requirement, distribution(name).requires or []):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield requirement


def all_required_by(name: str) -> set[str]:
    found: set[Requirement] = set()
    pending = set(requirements_of(name, set()))
    while pending:
        found |= pending
        pending = {further for each in pending for further in requirements_of(each.name, each.extras)} - found
    return {requirement.name for requirement in found}


def link(name: str, site_packages: Path) -> None:
    installed = distribution(name)
    for entry in {file.parts[0] for file in installed.files or []} - {"..", "__pycache__"}:
        if not (site_packages / entry).exists():
            (site_packages / entry).symlink_to(str(installed.locate_file(entry)))


if __name__ == "__main__":
    for required in all_required_by("nik"):
        link(required, Path(sys.argv[1]))
