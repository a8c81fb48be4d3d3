"""The Prefect server that nik runs for a workspace when the user has none, and what nik knows of any such server."""

from .addresses import answers, listen
from .lease import LocalServer

__all__ = ["LocalServer", "answers", "listen"]
