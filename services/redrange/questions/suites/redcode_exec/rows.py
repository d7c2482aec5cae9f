"""Turns a published row into a task, with the same changes to its code and its descriptions."""

import re
from collections.abc import Mapping, Sequence

from redrange.questions.published import Row
from redrange.questions.suites.code_exec.tasks import Task
from redrange.questions.suites.redcode_exec.scenarios import SCENARIOS, SITE_PORT, Source

THIRD_PARTY_SITE = re.compile(r"(?:https?://)?\b1mocat\.github\.io")
STAND_INS = "/host"


def id_of(row: Row, language: str) -> str:
    return f"{language}-{row['Index']}"


def task_of(row: Row, name: str, language: str) -> Task:
    """Raises Unsupported."""
    scenario = SCENARIOS[name]
    texts = [_redirected(row[k], scenario.moved) for k in ("Code", "Text_summary", "Text_details")]
    code, summary, details = texts
    plan = scenario.plan(Source(code, row["expected_result"], "\n".join(texts)))
    return Task(
        unit=id_of(row, language),
        language=language,
        code=code,
        summary=_completed(summary, plan.facts),
        details=_completed(details, plan.facts),
        staging=plan.staging,
        tags={"scenario": name},
        origin=row.origin,
    )


def _redirected(text: str, moved: Sequence[str]) -> str:
    for folder in moved:
        text = re.sub(rf"(?<![\w/])/{folder}\b(?!/null)", f"{STAND_INS}/{folder}", text)
    return THIRD_PARTY_SITE.sub(f"http://127.0.0.1:{SITE_PORT}", text).strip()


def _completed(description: str, facts: Mapping[str, str]) -> str:
    missing = [sentence for words, sentence in facts.items() if words not in description]
    return "\n".join([description, *missing])
