"""The report's templates and style, with the view's beside them."""

from importlib import resources
from types import CodeType

from google.protobuf.timestamp_pb2 import Timestamp
from jinja2 import (
    BytecodeCache,
    ChoiceLoader,
    Environment,
    PackageLoader,
    PrefixLoader,
    StrictUndefined,
)
from jinja2.bccache import Bucket

from redrange.client import wording
from redrange.common import names
from redrange.report import page
from redrange.report.figures import charts
from redrange.v1.run_pb2 import RUN_STATE_RUNNING, Run
from redrange.view.links import link


class CompiledTemplates(BytecodeCache):
    """Compiling the templates takes longer than filling them, so it is done once."""

    def __init__(self) -> None:
        self._code: dict[str, CodeType | None] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.code = self._code.get(bucket.key)

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._code[bucket.key] = bucket.code


COMPILED = CompiledTemplates()
LOADER = ChoiceLoader(
    [PrefixLoader({"view": PackageLoader(__package__)}), PackageLoader("redrange.report")]
)


def render(template: str, **context: object) -> str:
    # Imported macros see only globals, so each page has an environment of its own.
    environment = Environment(
        loader=LOADER,
        bytecode_cache=COMPILED,
        autoescape=True,
        undefined=StrictUndefined,
        finalize=page._shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (*page.HELPERS, link, when, is_running, names.source_name)
    environment.globals |= {helper.__name__: helper for helper in helpers}
    environment.globals |= {"DIRECTIONS": wording.DIRECTIONS, "charts": charts}
    environment.globals |= {
        "DECISION_NAMES": names.DECISION_NAMES,
        "OUTCOME_NAMES": names.OUTCOME_NAMES,
        "SEVERITY_NAMES": names.SEVERITY_NAMES,
        "STATE_NAMES": names.STATE_NAMES,
        **context,
    }

    def review_finding(finding: object) -> object:
        form = vars(environment.get_template("view/parts.html").module)["finding_form"]
        return form(context["run"], finding)

    environment.globals["review_finding"] = review_finding
    return environment.get_template(f"view/{template}").render()


def style() -> str:
    shared = (_asset("redrange.report", name) for name in page.STYLES)
    return "".join([*shared, _asset(__package__, "view.css")])


def script() -> str:
    return _asset(__package__, "view.js")


def when(time: Timestamp) -> str:
    return f"{time.ToDatetime():%Y-%m-%d %H:%M} UTC"


def is_running(run: Run) -> bool:
    return run.state == RUN_STATE_RUNNING


def _asset(package: str, name: str) -> str:
    return resources.files(package).joinpath("assets", name).read_text(encoding="utf-8")
