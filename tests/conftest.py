import fcntl
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.machine import program, public_data_folder
from tests.support.site import Site
from tests.support.stack import Stack

LOG_TAIL = 4000
QUIET_CHROMIUM = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        for live in Stack.live:
            report.sections += [(f"log of {child.folder.name}", child.log[-LOG_TAIL:]) for child in live.processes]
    return report


@pytest.fixture(scope="session", autouse=True)
def _compiled_engine(request, tmp_path_factory):
    """Fills numba's cache first, so that no test waits for the compiler. Of parallel workers, the first does it."""
    from monitord.detect.engine import Engine

    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))  # for tests that give a program another home
    own = tmp_path_factory.getbasetemp()
    with ((own.parent if hasattr(request.config, "workerinput") else own) / "compile.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        Engine.compile()


@pytest.fixture(autouse=True)
def _share_of_the_machine(request, tmp_path_factory):
    """Among parallel workers, a test marked `alone` waits for the running ones and holds back the rest."""
    if not hasattr(request.config, "workerinput"):
        yield
        return
    folder = tmp_path_factory.getbasetemp().parent
    with (folder / "machine.lock").open("w") as machine:
        with (folder / "queue.lock").open("w") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            fcntl.flock(machine, fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH)
        yield
        fcntl.flock(machine, fcntl.LOCK_UN)  # closing would not do, if the test has left a forked child


@pytest.fixture
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack")) as started:
        yield started


@pytest.fixture(scope="module")
def module_stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack")) as started:
        yield started


@pytest.fixture(scope="session")
def public_data():
    folder = public_data_folder()
    if not folder.is_dir():
        pytest.skip(f"the public data sets are not in {folder}; set MONITORD_DATA to their folder")
    return folder


# Module scope, because Playwright keeps an event loop running that would break a later test's asyncio.run.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    executable = program("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable, args=QUIET_CHROMIUM)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A fresh tab. An uncaught JavaScript error fails the test."""
    errors = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: errors.append(error))
        yield tab
    assert not errors


@pytest.fixture
def site(stack):
    with Site(stack.server(fast=True)) as running:
        yield running
