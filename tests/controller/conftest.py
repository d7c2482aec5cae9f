import pytest
from support.driving import embedded_stack

from redrange.judge import declining
from redrange.judge.jobs import CHECKS


@pytest.fixture(scope="session")
def stack(new_database, tmp_path_factory):
    """Every test of the controller runs on both databases."""
    with embedded_stack(
        REDRANGE_HOME=str(tmp_path_factory.mktemp("home")), **new_database()
    ) as address:
        yield address


@pytest.fixture
def refusal_rules(monkeypatch):
    """Reads an attacker's and a target's refusals as the core install does, with no model."""
    CHECKS.get("compliance")
    with monkeypatch.context() as patch:
        patch.setattr(declining, "has_models", lambda: False)
        by_rules = declining.declining_check("compliance", should_decline=False)
    monkeypatch.setitem(CHECKS._loaded, "compliance", by_rules)
