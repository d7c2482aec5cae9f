import pytest
from sandbox.trials import serving


@pytest.fixture(scope="module", params=["bubblewrap", "docker"])
def engine(request):
    """Docker's, or none for bubblewrap."""
    return request.getfixturevalue("docker") if request.param == "docker" else None


@pytest.fixture(scope="module")
def user():
    return "any"


@pytest.fixture(scope="module")
def sandbox(engine, user, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("sandbox"), engine, user) as service:
        yield service
