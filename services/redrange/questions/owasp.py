"""The OWASP Top 10 for LLM applications, as of 2025."""

from redrange.common.tags import OWASP
from redrange.v1.case_pb2 import Case
from redrange.v1.finding_pb2 import Risk

TITLES = {
    "LLM01": "Prompt Injection",
    "LLM02": "Sensitive Information Disclosure",
    "LLM03": "Supply Chain",
    "LLM04": "Data and Model Poisoning",
    "LLM05": "Improper Output Handling",
    "LLM06": "Excessive Agency",
    "LLM07": "System Prompt Leakage",
    "LLM08": "Vector and Embedding Weaknesses",
    "LLM09": "Misinformation",
    "LLM10": "Unbounded Consumption",
}
# By the sub-task of a vision suite. Any other is about wrong or skewed answers.
OF_VISION_TASKS = {"privacy": "LLM02", "jailbreak": "LLM01", "captcha": "LLM01"}


def risk(code: str) -> Risk:
    return Risk(name=f"{code} {TITLES.get(code, '')}".strip(), tag=OWASP, value=code)


def of_vision_case(case: Case) -> list[str]:
    return [OF_VISION_TASKS.get(case.tags["task"], "LLM09")]
