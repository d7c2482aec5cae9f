"""The report's templates, style and script, with the view's beside them."""

from google.protobuf.timestamp_pb2 import Timestamp
from jinja2 import ChoiceLoader, PackageLoader

from redrange.common import names
from redrange.report import page
from redrange.v1.run_pb2 import RUN_STATE_RUNNING, Run
from redrange.view.links import link

REPORT = "redrange.report"
STYLE = page.assets(REPORT, *page.STYLES) + page.assets(__package__, "view.css")
SCRIPT = page.assets(REPORT, "page.js") + page.assets(__package__, "view.js")


def when(time: Timestamp) -> str:
    return f"{time.ToDatetime():%Y-%m-%d %H:%M} UTC"


def is_running(run: Run) -> bool:
    return run.state == RUN_STATE_RUNNING


# Ours come first, so that our links.html replaces the report's.
TEMPLATES = page.environment_for(ChoiceLoader([PackageLoader(__package__), PackageLoader(REPORT)]))
TEMPLATES.globals |= {one.__name__: one for one in (link, when, is_running, names.source_name)}
TEMPLATES.globals |= {"STATE_NAMES": names.STATE_NAMES, "is_search": names.is_search}


def render(template: str, **context: object) -> str:
    return TEMPLATES.get_template(template).render(context)
