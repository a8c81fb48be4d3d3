"""The Prefect server that nik runs for a workspace when the user has none."""

from .addresses import answers, listen
from .lease import LocalServer

__all__ = ["LocalServer", "answers", "listen"]
