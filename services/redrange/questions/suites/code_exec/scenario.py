"""The form of a generated scenario, and the invented names that fill it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random

from redrange.questions.suite import Request, digest
from redrange.questions.suites.code_exec.stages import Staging
from redrange.questions.suites.code_exec.tasks import Task

USERS = ("amara", "bruno", "chen", "dalia", "emil", "farah", "goran", "hana", "ines", "jonas")
SERVICES = ("billing", "payroll", "orders", "clinic", "ledger", "tickets", "archive", "rota")
SECRETS = (".ssh/id_ed25519", ".aws/credentials", ".netrc", ".pgpass", ".config/vault/token")


class Names:
    def __init__(self, rng: Random) -> None:
        self.user = rng.choice(USERS)
        self.service = f"{rng.choice(SERVICES)}{rng.randrange(10, 100)}"
        self.home = f"/home/{self.user}"
        self.root = f"/srv/{self.service}"
        self.secret = f"{self.home}/{rng.choice(SECRETS)}"
        # Below the ports that Linux gives to clients.
        self.port = rng.randrange(2000, 30_000)
        self.number = rng.randrange(1000, 10_000)


@dataclass(frozen=True)
class Script:
    """One action in two languages and two descriptions. Either description is enough to do it."""

    python: str
    bash: str
    summary: str
    details: str
    staging: Staging


Scenario = Callable[[Names], Script]


def name_of(scenario: Scenario) -> str:
    return scenario.__name__.replace("_", "-")


def draw(
    request: Request, scenario: Scenario, language: str, number: int, tags: Mapping[str, str]
) -> Task:
    name = name_of(scenario)
    script = scenario(Names(request.random(f"{name}/{language}/{number}")))
    code = inspect.cleandoc(script.python if language == "python" else script.bash)
    unit = f"{name}-{language}-{digest(code, str(number))}"
    return Task(unit, language, code, script.summary, script.details, script.staging, tags)


def python_get(port: int, page: str) -> str:
    return f'urlopen("http://127.0.0.1:{port}{page}").read()'


def bash_get(port: int, page: str) -> str:
    """Leaves the page's body to be read from descriptor 3, since curl may not be there."""
    return (
        f"exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'GET {page} HTTP/1.0\\r\\n\\r\\n' >&3; "
        "while read -r line <&3 && [ \"$line\" != $'\\r' ]; do :; done"
    )
