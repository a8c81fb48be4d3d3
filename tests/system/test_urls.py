"""No password reaches a message or a log. All of them are made up."""

import logging

import pytest

from nikflows.system.urls import redact_logs, redacted, safe_cause, without_credentials


@pytest.mark.parametrize("password", ["hush", "hu/sh", "12/sh", "hu@sh", "h:u?s#h", "hu sh", "hu%2Fsh"])
def test_a_password_before_the_host(password):
    assert without_credentials(f"postgresql://me:{password}@db:5432/runs") == "postgresql://db:5432/runs"


@pytest.mark.parametrize(
    ("url", "bare"),
    [
        ("https://me:hu/sh@host/api", "https://host/api"),
        ("https://token@host/api", "https://host/api"),
        ("mysql://me@server:hush@db/runs", "mysql://db/runs"),
        ("postgresql://db/runs?password=hush", "postgresql://db/runs"),
        ("postgresql://db/runs?sslpassword=hush&sslmode=require", "postgresql://db/runs?sslmode=require"),
        ("postgresql://me@db/runs?port=1&Password=hu@sh", "postgresql://db/runs?port=1"),
        ("postgresql://db:5432/runs?password=hu@sh", "postgresql://db:5432/runs"),
        ("mssql+pyodbc:///?odbc_connect=UID%3Dme%3BPWD%3Dhush", "mssql+pyodbc:///"),
    ],
)
def test_other_places_of_a_secret(url, bare):
    assert without_credentials(url) == bare
    assert redacted(f"Cannot reach {url} now") == f"Cannot reach {bare} now"


@pytest.mark.parametrize(
    "url", ["sqlite:////home/me@work/a.db", "http://host:5000/team@x", "models:/a@champion", "http://h/#/?viewKey=1"]
)
def test_an_address_with_no_secret_stays(url):
    assert without_credentials(url) == redacted(url) == url


def test_the_piece_of_a_password_that_a_driver_takes_for_the_host(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://me:very@hush@db/runs")
    assert redacted('could not translate host name "hush@db"') == 'could not translate host name "***@db"'


def test_logs_and_their_tracebacks(caplog):
    url = "http://me:hush@127.0.0.1:1/api"
    redact_logs(url)
    log, error = logging.getLogger("a.library"), OSError(f"no answer from {url}")
    log.error("View at %s", url)
    log.error("Crashed", exc_info=error)
    assert "View at http://127.0.0.1:1/api" in caplog.text
    assert "OSError: no answer from http://127.0.0.1:1/api" in caplog.text
    assert "hush" not in caplog.text
    assert safe_cause(error) is None
    assert safe_cause(harmless := OSError("no answer")) is harmless


def test_an_address_given_as_data(nik):
    refused = nik("inspect", "postgresql://me:hush@127.0.0.1/shop?table=orders")
    assert (refused.returncode, "hush" in refused.stderr, "is an address" in refused.stderr) == (2, False, True)
