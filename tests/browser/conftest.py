"""Tests in Chromium. They take minutes, so they run only when this folder is named: `make test-browser`."""

import shutil
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent


def pytest_ignore_collect(config):
    named = (Path(config.invocation_params.dir, argument.partition("::")[0]).resolve() for argument in config.args)
    return None if any(path.is_relative_to(FOLDER.resolve()) for path in named) else True


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        # With no program on the path, Playwright looks for its own, and says how to install it.
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    """A first visit, with nothing stored in the browser."""
    from playwright.sync_api import expect

    expect.set_options(timeout=90_000)
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(90_000)
        yield context.new_page()


@pytest.fixture(scope="session")
def user(tmp_path_factory, new_workspace):
    """One whose `nik ui` is running."""
    from tests.browser.user import new_user

    user = new_user(tmp_path_factory, new_workspace)
    with user.ui():
        yield user
