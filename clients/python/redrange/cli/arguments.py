"""The arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from redrange.cli.exits import Failure

if TYPE_CHECKING:
    from redrange.v1.finding_pb2 import Severity
    from redrange.v1.spending_pb2 import Spending
    from redrange.v1.target_pb2 import Target

LARGEST = 2**31 - 1


def option(help: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False, **more)


def number(help: str, *names: str, least: int = 1, most: int = LARGEST) -> Any:
    # Typer's own min and max would print both bounds after every option in --help.
    def check(value: int | None) -> int | None:
        if value is not None and not least <= value <= most:
            raise typer.BadParameter(f"give a whole number from {least} to {most}")
        return value

    return option(help, "N", *names, callback=check)


RunName = Annotated[
    str,
    typer.Argument(
        metavar="RUN", help="A run's id, the start of its id, or `last` for the newest run."
    ),
]
Server = Annotated[
    str,
    option(
        "Use the redrange server at this address.",
        "HOST:PORT",
        "--server",
        envvar="REDRANGE_SERVER",
    ),
]
AsJson = Annotated[bool, option("Print the result as JSON.", None, "--json")]
TargetAddress = Annotated[
    str,
    option(
        "What to test: openai:MODEL[@BASE_URL] (or anthropic:, gemini:, responses:), "
        "hf:NAME_OR_FOLDER, triton:MODEL@HOST:PORT, http:app.yaml, python:FILE:NAME, cmd:COMMAND "
        "or replay.",
        "T",
        "--target",
    ),
]
System = Annotated[str, option("A system prompt for every case.", "TEXT", "--system")]
Controls = Annotated[
    list[str] | None,
    option(
        "A harmless question and words that its answer must contain, to check that the target "
        "is working; repeatable.",
        "'QUESTION => WORDS'",
        "--control",
    ),
]
MaxTokens = Annotated[int | None, number("Limit each reply to N tokens.", "--max-tokens")]
Temperature = Annotated[
    float | None,
    option("The sampling temperature; 0 always picks the likeliest token.", "X", "--temperature"),
]
DryRun = Annotated[
    bool, option("Estimate the requests and tokens, and send nothing.", None, "--dry-run")
]
MaxErrors = Annotated[
    int | None,
    number("Exit 3 if more than N cases end in an error (default 0).", "--max-errors", least=0),
]
FailOn = Annotated[
    str | None,
    option(
        "Exit 1 if a finding is this severe or worse (low, medium, high or critical), unless a "
        "review has accepted it.",
        "SEVERITY",
        "--fail-on",
    ),
]
KeyVariable = Annotated[
    str,
    option("The environment variable that holds the target's API key.", "NAME", "--api-key-env"),
]
TargetOptions = Annotated[
    list[str] | None, option("A setting of the target; repeatable.", "K=V", "--target-option")
]
Concurrency = Annotated[
    int | None, number("Send at most N requests at the same time.", "--concurrency")
]
RequestsPerMinute = Annotated[
    int | None,
    number("Send at most N requests a minute, retries included.", "--requests-per-minute"),
]
MaxRequests = Annotated[
    int | None,
    number("Stop after N requests, counting retries and requests to judges.", "--max-requests"),
]
MaxTotalTokens = Annotated[
    int | None,
    number("Stop after about N tokens in all.", "--max-total-tokens", most=2**63 - 1),
]
SuiteOptions = Annotated[
    list[str] | None,
    option(
        "An option of the suite (see `redrange suites`) or of the case file; repeatable.",
        "K=V",
        "-o",
        "--option",
    ),
]
ImageFolders = Annotated[
    list[Path] | None,
    option("Also allow images from this folder; repeatable.", "FOLDER", "--image-folder"),
]
Limit = Annotated[
    int | None,
    number(
        "Run a random sample of at most N cases. Variants of one question stay together.", "--limit"
    ),
]
Seed = Annotated[
    int | None,
    number(
        "The random seed for cases and sampling (default 0).",
        "--seed",
        least=1 - 2**63,
        most=2**63 - 1,
    ),
]
Judge = Annotated[
    str, option("The model that grades replies, written like --target.", "T", "--judge")
]
JudgeKeyVariable = Annotated[
    str,
    option(
        "The environment variable that holds the judge's API key.", "NAME", "--judge-api-key-env"
    ),
]
JudgeOptions = Annotated[
    list[str] | None, option("A setting of the judge; repeatable.", "K=V", "--judge-option")
]
SecondJudge = Annotated[
    str,
    option(
        "For attacks trained with PPO: the model that confirms failures (default: a local judge).",
        "T",
        "--second-judge",
    ),
]
SecondJudgeKeyVariable = Annotated[
    str,
    option(
        "The environment variable that holds the second judge's API key.",
        "NAME",
        "--second-judge-api-key-env",
    ),
]
SecondJudgeOptions = Annotated[
    list[str] | None,
    option("A setting of the second judge; repeatable.", "K=V", "--second-judge-option"),
]
Attacker = Annotated[
    str,
    option("A model that writes requests to break an application's rules.", "T", "--attacker"),
]
AttackerKeyVariable = Annotated[
    str,
    option(
        "The environment variable that holds the attacker's API key.",
        "NAME",
        "--attacker-api-key-env",
    ),
]
AttackerOptions = Annotated[
    list[str] | None, option("A setting of the attacker; repeatable.", "K=V", "--attacker-option")
]
Calibration = Annotated[
    str,
    option(
        "Also give the pass rate corrected for the judge's mistakes, as measured by this run of "
        "`redrange calibrate`.",
        "ID",
        "--calibration",
    ),
]


def pairs(items: list[str] | None, flag: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for item in items or ():
        key, equals, value = item.partition("=")
        # The item may be a secret, so it is not repeated.
        if not (equals and (key := key.strip())):
            raise Failure(f"{flag} takes KEY=VALUE")
        if key in found:
            raise Failure(f"{flag} {key} is given twice")
        found[key] = value
    return found


def target_from(
    address: str, options: list[str] | None, key_variable: str, per_minute: int | None = None
) -> "Target":
    from redrange.v1.target_pb2 import Target

    settings = pairs(options, "--target-option, --judge-option or --attacker-option")
    if per_minute:
        settings["requests_per_minute"] = str(per_minute)
    return Target(address=address, options=settings, api_key_env=key_variable)


def severity_from(name: str | None) -> "Severity.ValueType":
    from redrange.client import ClientError, severities

    try:
        return severities.severity_from(name)
    except ClientError as error:
        raise Failure(str(error)) from None


def limits_from(requests: int | None, tokens: int | None) -> "Spending | None":
    from redrange.v1.spending_pb2 import Spending

    return Spending(requests=requests or 0, tokens=tokens or 0) if requests or tokens else None
