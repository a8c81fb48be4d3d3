"""A user at a terminal, and what that user sees in MLflow."""

import re
import signal
from contextlib import contextmanager

from playwright.sync_api import expect

from nikflows.workspace import Workspace
from tests.pipeline.helpers import free_port, running, wait_for, write_blobs


class User:
    """Types commands in one folder, with one workspace."""

    def __init__(self, folder, workspace):
        self.folder, self.workspace = folder, workspace
        self.env = {"NIK_WORKSPACE": str(workspace), "PREFECT_API_URL": None}

    def start(self, *words):
        return running(self.folder, *words, **self.env)

    def nik(self, *words, code=0):
        with self.start(*words) as command:
            finished = command.finish()
        assert finished.returncode == code, finished.stderr
        return finished.stdout

    @contextmanager
    def ui(self, *words):
        """Yields the links to MLflow and to Prefect."""
        with self.start("ui", *words) as command:
            wait_for(lambda: "Prefect: " in command.out.read_text(), command)
            yield [line.split()[1] for line in command.out.read_text().splitlines()]
            if command.process.poll() is None:
                command.stop(signal.SIGINT)


def new_user(tmp_path_factory, new_workspace):
    user = User(tmp_path_factory.mktemp("user"), new_workspace())
    Workspace.open(user.workspace).remember(mlflow_port=free_port())
    write_blobs(user.folder / "blobs.csv", rows=120)
    return user


def link_in(printed):
    assert "first run" not in printed, "nik ui is running already"
    return re.search(r"In MLflow: (\S+)", printed)[1]


def runs_on_screen(page, url):
    """Names by id, from the top."""
    page.goto("about:blank")
    page.goto(url)
    expect(page.locator(".barlayer").first).to_be_visible()
    count = int(page.get_by_text("matching run").inner_text().split()[0])
    links = page.locator(".ag-row a[href*='/runs/']")
    expect(links).to_have_count(count)
    found = links.evaluate_all("links => links.map(a => [a.getBoundingClientRect().top, a.href, a.innerText])")
    return {re.search(r"/runs/(\w{32})", href)[1]: name for _, href, name in sorted(found)}
