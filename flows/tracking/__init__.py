"""The only part of nik that imports MLflow."""

from ..system.environment import set_library_defaults

set_library_defaults()
