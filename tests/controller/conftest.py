import pytest
from support.driving import embedded_stack


@pytest.fixture(scope="session")
def stack(new_database, tmp_path_factory):
    """Every test of the controller runs on both databases."""
    with embedded_stack(
        REDRANGE_HOME=str(tmp_path_factory.mktemp("home")), **new_database()
    ) as address:
        yield address
