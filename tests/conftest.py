import os

import pytest
from support.driving import Api, Command
from support.endpoint import Endpoint

from redrange.client import Client
from redrange.stack.hosting import embedded


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs every real component, so a skip there hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """The address of a real stack that tests share."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("REDRANGE_")]:
            patch.delenv(name)
        patch.setenv("REDRANGE_HOME", str(tmp_path_factory.mktemp("home")))
        with embedded() as address:
            yield address


@pytest.fixture
def api(stack, tmp_path):
    with Client(stack) as client:
        yield Api(client, tmp_path)


@pytest.fixture
def endpoint():
    server = Endpoint()
    yield server
    server.close()


@pytest.fixture
def redrange(tmp_path):
    command = Command(tmp_path)
    yield command
    command.stop_all()
