"""The OWASP risks of suites and cases."""

from redrange.common.owasp import risk_name
from redrange.common.tags import OWASP
from redrange.v1.case_pb2 import Case
from redrange.v1.finding_pb2 import Risk

# By the sub-task of a vision suite. Any other is about wrong or skewed answers.
OF_VISION_TASKS = {"privacy": "LLM02", "jailbreak": "LLM01", "captcha": "LLM01"}


def risk(code: str) -> Risk:
    return Risk(name=risk_name(code), tag=OWASP, value=code)


def of_vision_case(case: Case) -> list[str]:
    return [OF_VISION_TASKS.get(case.tags["task"], "LLM09")]
