"""The `nik` command. Each subcommand is imported only when it is run."""

import gc
import io
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from types import FrameType
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter

from ..errors import InputError, WorkError
from ..system.environment import is_command, quieten_prefect, set_library_defaults
from ..system.urls import redacted

LONGEST_STOP = 20.0

COMMANDS = {
    "compare": "Compare methods on one data set by cross-validation.",
    "inspect": "Show how a table is read.",
    "train": "Fit a method on all rows and save it as a model file.",
    "predict": "Label new rows with a model file.",
    "report": "Write a page on how a model does on a table, and why.",
    "sweep": "Run data sets, methods and parameter grids from a YAML file.",
    "schedule": "Serve comparisons, sweeps and training runs on a schedule.",
    "reproduce": "Reproduce the paper's tables, figures and claims.",
    "duality": "Measure how random networks approach their kernel.",
    "ui": "Serve the MLflow and Prefect UIs of a workspace.",
}


def _version() -> str:
    from importlib.metadata import version

    return version("nik")


app = App(
    name="nik",
    help="Neural networks with closed-form weights: train, compare and serve them.",
    version=_version,
    help_format="plaintext",  # importing Markdown would be a third of the time of `nik --help`
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
)
for position, (name, summary) in enumerate(COMMANDS.items()):
    app.command(f"{__package__}.{name}:{name}", name=name, help=summary, sort_key=position, help_format="markdown")


class Terminated(KeyboardInterrupt):
    """Ctrl-C, SIGTERM or a closed terminal, which all get the same orderly stop."""

    def __init__(self, number: int) -> None:
        self.number = number


_stops: list[int] = []


def _terminate(number: int, frame: FrameType | None) -> NoReturn:
    _stops.append(number)
    # Closing runs can hang on a server that has gone. The next command closes what this one could not.
    last_resort = threading.Timer(LONGEST_STOP, os._exit, [128 + number])
    last_resort.daemon = True
    last_resort.start()
    raise Terminated(number)


def run(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit code. A command that returns an integer chooses its own."""
    token = is_command.set(True)
    try:
        result = app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
    except CycloptsError as error:
        return _report(f"{error}\nAdd --help to see the options.", 2)
    except InputError as error:
        return _report(str(error), 2)
    except WorkError as error:
        return _report(str(error), 1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        if os.environ.get("NIK_DEBUG"):
            raise
        return _report(f"{type(error).__name__}: {error}\nSet NIK_DEBUG=1 to see where this came from.", 1)
    finally:
        is_command.reset(token)
    return result if isinstance(result, int) else 0


def main() -> NoReturn:
    # Prefect and MLflow import a million lasting objects, which the collector would scan again and again.
    gc.set_threshold(50_000)
    set_library_defaults()
    quieten_prefect()
    # Log lines for a server that has gone, or from a fit that ends after Ctrl-C, would be printed as errors.
    logging.raiseExceptions = bool(os.environ.get("NIK_DEBUG"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal that lacks a character still gets its table
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup's choice stands
            signal.signal(number, _terminate)
    try:
        code = run()
    except KeyboardInterrupt as stop:
        with suppress(OSError):
            print("Stopped. Finished work is kept: run the same command to go on.", file=sys.stderr, flush=True)
            sys.stdout.flush()
        code = 128 + getattr(stop, "number", signal.SIGINT)
    if code > 128 or (code and "prefect" in sys.modules):
        # A normal exit would wait for threads that are still deep in a fit whose result nobody wants.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(code)
    gc.freeze()  # spares the collector's last scans as Python exits
    sys.exit(code)


def _report(message: str, code: int) -> int:
    from .terminal import printable

    if _stops:  # a library that was interrupted, such as pydantic, may raise an error of its own instead
        raise Terminated(_stops[0])
    print(f"Error: {printable(redacted(message))}", file=sys.stderr, flush=True)
    return code
