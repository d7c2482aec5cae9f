"""Fills the templates, and inlines the style and the script under a policy that names them."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib import resources
from typing import TextIO

from jinja2 import BaseLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from redrange.client import searches, wording
from redrange.client.records.runs import counts_record
from redrange.common.judge_errors import describe_errors
from redrange.common.runs import finished
from redrange.common.text import visible
from redrange.report import cautions, excerpts, findings, goals, settings
from redrange.report.cases import Listing
from redrange.report.figures import charts, curves, scales, weaknesses
from redrange.report.subjects import Section

STYLES = ("base.css", "findings.css", "figures.css", "cases.css", "goals.css")
SCRIPTS = ("page.js", "filters.js")
# Characters that take no room, in which an attack can hide its instructions.
UNSEEN = re.compile("[\u200b\u2060-\u2064\ufeff\U000e0000-\U000e007f]")
HELPERS = (
    *(cautions.cautions_of, charts.charts_of, curves.curves_of, settings.settings_of),
    *(weaknesses.weakest_groups, weaknesses.other_weaknesses, weaknesses.headline_groups),
    *(wording.value_text, wording.interval_text, wording.group_text, wording.metric_text),
    *(wording.asked, wording.failed_gates, wording.gate_verdict),
    *(wording.counted, wording.percent, wording.clipped, wording.owasp_text, scales.scale_for),
    *(weaknesses.worst_first, counts_record, finished, describe_errors),
    *(findings.conclusion_of, findings.gaps_of, findings.count_text, findings.acceptance_text),
    *(findings.severity_of, findings.review_text, excerpts.marked, scales.scale_text),
)


def environment_for(loader: BaseLoader) -> Environment:
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {helper.__name__: helper for helper in HELPERS}
    environment.globals |= {"DIRECTIONS": wording.DIRECTIONS, "charts": charts}
    environment.globals |= {"searches": searches, "goals": goals}
    environment.globals["EXAMPLES"] = findings.EXAMPLES
    return environment


def write_page(
    sections: Sequence[Section], listing: Listing, paths: Mapping[str, goals.Paths], file: TextIO
) -> None:
    environment = environment_for(PackageLoader(__package__))
    environment.globals["listing"] = listing
    style, script = Markup(assets(__package__, *STYLES)), Markup(assets(__package__, *SCRIPTS))
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hashed(style)}; "
        f"script-src {_hashed(script)}; base-uri 'none'; form-action 'none'"
    )
    page = environment.get_template("page.html").generate(
        sections=sections,
        subjects=[subject for section in sections for subject in section.subjects],
        paths=paths,
        style=style,
        script=script,
        policy=Markup(policy),
        now=datetime.now(UTC),
    )
    file.writelines(page)


def _shown(value: object) -> object:
    """Every text passes through here before it is escaped."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    if value.isascii() and value.isprintable():
        return value
    return UNSEEN.sub(lambda match: ascii(match[0])[1:-1], visible(value))


def assets(package: str, *names: str) -> str:
    folder = resources.files(package) / "assets"
    return "".join(folder.joinpath(name).read_text(encoding="utf-8") for name in names)


def _hashed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
