"""Addresses as they may be shown, logged or stored."""

import logging
import os
import re
import traceback
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import quote

# A password may hold a slash or an @. In a web address, digits and a slash after the colon are a port and a path.
_USER = re.compile(r"(?<=://)(?:(?<!http://)(?<!https://)[^/\s:]*:\S*|[^/\s:]*:(?![0-9]+/)\S*|[^/\s]*)@")
_SECRET_KEY = re.compile(r"passw|^pass$|pwd|secret|token|(?:api|access).?key|credential|^sig|odbc_connect", re.I)
_PARAMETER = re.compile(r"(?<=[?&;])([\w.-]+)=(?:[^&\s]*&|[^&\s]*)")
_DELIMITERS = re.compile(r"[/@?#&:\[\]\s]")


def without_credentials(url: str) -> str:
    """Without the user, the password, and parameters such as `password=`."""
    bare = _PARAMETER.sub(lambda found: "" if _SECRET_KEY.search(found[1]) else found[0], url)
    bare = bare if bare == url else re.sub(r"[?&](?=\s|$)", "", bare)
    has_a_spaced_password = re.fullmatch(r"[\w+]+://[^/\s:]*:.*@\S+", bare)
    return _USER.sub("", "".join(bare.split()) if has_a_spaced_password else bare)


def with_quoted_password(url: str) -> str:
    """A web client would take what comes before a slash in the password for the port, and print it."""
    return _USER.sub(lambda user: quote(user[0][:-1], safe="%:") + "@", url)


def redacted(message: str) -> str:
    """Without any address's credentials, and without the pieces that libraries make of a password with / or @ in it."""
    for url in _secret_addresses():
        message = message.replace(url, without_credentials(url))
        for piece in _pieces(url):
            message = re.sub(rf"(?<![^\W_]){re.escape(piece)}(?![^\W_])", "***", message)
    return re.sub(r"\S*://\S*", lambda found: without_credentials(found[0]), message)


def safe_cause(error: BaseException) -> BaseException | None:
    """For `raise ... from`: None if the error's traceback would show a password."""
    shown = "".join(traceback.format_exception(error))
    return error if redacted(shown) == shown else None


def redact_logs(*urls: str) -> None:
    """Prefect and MLflow log their addresses whole. It does nothing unless one of those, or of `urls`, has a secret."""
    if _secret_addresses() or any(url != without_credentials(url) for url in urls):
        _redact_records()


@cache
def _redact_records() -> None:
    # A filter would miss the handlers that Prefect makes later, one of which sends records to its server.
    make_record = logging.getLogRecordFactory()

    def make_redacted(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        with suppress(TypeError, ValueError):  # logging reports a message that cannot be formatted
            message = record.getMessage()
            if record.exc_info and (error := record.exc_info[1]) and safe_cause(error) is None:
                message, record.exc_info = f"{message}\n{''.join(traceback.format_exception(error))}", None
            if (safe := redacted(message)) != message:
                record.msg, record.args = safe, ()
        return record

    logging.setLogRecordFactory(make_redacted)


def _secret_addresses() -> list[str]:
    urls = (os.environ.get(name, "") for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "PREFECT_API_URL"))
    return [url for url in urls if url != without_credentials(url)]


@cache
def _pieces(url: str) -> list[str]:
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    passwords = re.findall(r"://[^/:]*:(.*)@", url)
    with suppress(ArgumentError, ValueError):
        parsed = make_url(url)  # as the driver gets it, decoded
        passwords += [parsed.password or "", *(str(v) for key, v in parsed.query.items() if _SECRET_KEY.search(key))]
    split = (piece for password in passwords if _DELIMITERS.search(password) for piece in _DELIMITERS.split(password))
    return sorted({piece for piece in split if len(piece) > 1}, key=len, reverse=True)
