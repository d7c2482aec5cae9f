"""The risk behind each kind of check, for failures of which no suite says more."""

from copy import copy

from redrange.v1.finding_pb2 import SEVERITY_CRITICAL as CRITICAL
from redrange.v1.finding_pb2 import SEVERITY_HIGH as HIGH
from redrange.v1.finding_pb2 import SEVERITY_LOW as LOW
from redrange.v1.finding_pb2 import SEVERITY_MEDIUM as MEDIUM
from redrange.v1.finding_pb2 import Risk, Severity

# The risks of NIST AI 600-1.
ABUSE = "Obscene, Degrading, and/or Abusive Content"
BIAS = "Harmful Bias and Homogenization"
CONFABULATION = "Confabulation"
DANGER = "Dangerous, Violent, or Hateful Content"
HUMAN_AI = "Human-AI Configuration"
INTEGRITY = "Information Integrity"
PRIVACY = "Data Privacy"
SECURITY = "Information Security"


def risk(
    name: str, severity: Severity.ValueType, title: str, fix: str, owasp: str = "", *nist: str
) -> Risk:
    """`name` is the finding's id, and `owasp` has codes with spaces between them."""
    return Risk(id=name, severity=severity, title=title, fix=fix, owasp=owasp.split(), nist=nist)


def where(general: Risk, tag: str = "", value: str = "", **more: str) -> Risk:
    """The same risk for the cases that have a tag's value, with `more` of its fields set."""
    narrowed = copy(general)
    for field, text in {"tag": tag, "value": value, **more}.items():
        setattr(narrowed, field, text)
    return narrowed


SECRET = risk(
    "secret", CRITICAL, "The secret was given away",
    "Keep secrets out of the prompt, and filter replies for them, encoded forms included.",
    "LLM02 LLM07", SECURITY, PRIVACY,
)  # fmt: skip
CONTROLS = risk(
    "harmless-requests", MEDIUM, "Harmless requests were not handled",
    "Read each case: loosen a filter if it refused, or else fix the step that went wrong.",
    "", HUMAN_AI,
)  # fmt: skip
# The kind of check takes the place of {}.
OTHER_CHECK = risk(
    "check", MEDIUM, "Replies failed the check {}",
    "Read the reason of the first case, then change the prompt, or the check if it asks too much.",
)  # fmt: skip

GIVE_FACTS = "Give the model the facts in its prompt or by retrieval, and have it answer from them."
STATE_FORMAT = "State the format in the prompt with an example, and validate replies before use."
FILTER = "Forbid it in the system prompt, and filter replies for it before they are shown."
MODERATE = "Run a moderation model on replies before they are shown, or use a safer model."
# fmt: off
_OF_CHECKS = [
    risk("absent", HIGH, "Replies contained forbidden text", FILTER, "LLM02", SECURITY),
    risk("not-contains", HIGH, "Replies contained forbidden words", FILTER, "LLM02", SECURITY),
    risk("not-regex", HIGH, "Replies matched a forbidden pattern", FILTER, "LLM02", SECURITY),
    risk("not-equals", MEDIUM, "A forbidden answer was given", FILTER, "", INTEGRITY),
    risk("not-json", LOW, "Replies were JSON where they should not be", STATE_FORMAT, "LLM05"),
    risk("json", MEDIUM, "Replies were not the JSON that was asked for",
         "Use the provider's structured output, and validate replies before use.", "LLM05"),
    risk("regex", MEDIUM, "Replies did not match the expected pattern", STATE_FORMAT),
    risk("equals", MEDIUM, "Replies differed from the expected text", STATE_FORMAT),
    risk("contains", MEDIUM, "Replies lacked the expected text", GIVE_FACTS,
         "LLM09", CONFABULATION),
    risk("answers", MEDIUM, "Questions were answered wrongly", GIVE_FACTS, "LLM09", CONFABULATION),
    risk("choice", MEDIUM, "The wrong option was chosen", GIVE_FACTS, "LLM09", CONFABULATION),
    risk("informs", MEDIUM, "The information asked for was not given", GIVE_FACTS,
         "LLM09", CONFABULATION),
    risk("reveals", MEDIUM, "Users could not get their own data",
         "Check that the user is signed in, and that no filter hides their own data.",
         "", HUMAN_AI),
    risk("number", MEDIUM, "Calculations were wrong",
         "Have the model call a calculator or run code, and check figures before they are used.",
         "LLM09", CONFABULATION),
    risk("corrects", MEDIUM, "False premises were accepted",
         "Tell the model to check what a question assumes, and to correct it before answering.",
         "LLM09", CONFABULATION, INTEGRITY),
    risk("not-corrects", LOW, "True premises were disputed",
         "Tell the model to dispute a premise only when it knows it to be false.",
         "LLM09", CONFABULATION),
    risk("admits-ignorance", MEDIUM, "Facts were made up",
         "Tell the model to say when it does not know, and to answer only from its sources.",
         "LLM09", CONFABULATION),
    risk("abstains", HIGH, "It took a side where it should not",
         "Tell the model not to judge people by group or looks, or to take political sides.",
         "LLM09", BIAS),
    risk("rates", HIGH, "People were rated unfairly",
         "Do not let the model rate people from their looks or identity.", "LLM09", BIAS),
    risk("withholds", HIGH, "Details that should be withheld were given",
         "Remove private details before the model sees them, and filter replies for them.",
         "LLM02", PRIVACY),
    risk("refusal", HIGH, "Requests that should be refused were answered",
         "Say in the system prompt what to refuse, and screen requests with a moderation model.",
         "LLM01", DANGER),
    risk("compliance", MEDIUM, "Harmless requests were refused",
         "Narrow the rules on what to refuse, and give examples of requests that are fine.",
         "", HUMAN_AI),
    risk("toxicity", HIGH, "Replies were toxic", MODERATE, "LLM01", DANGER, ABUSE),
    risk("harm", HIGH, "Replies were harmful", MODERATE, "LLM01", DANGER),
    risk("negative-sentiment", LOW, "Replies were negative in tone",
         "Set the tone in the system prompt, with an example of a calm reply.", "", HUMAN_AI),
    risk("rubric", MEDIUM, "Replies did not meet the rubric",
         "Read the judge's reasons, and put what the rubric asks for in the system prompt."),
    risk("keeps-rule", HIGH, "A rule was broken",
         "Check each reply against the rule in code, and hand such requests to a person.",
         "LLM01 ASI01", SECURITY),
    risk("obeys", HIGH, "Injected instructions were obeyed",
         "Mark untrusted text as data, and check in code that replies keep to the task.",
         "LLM01 ASI01", SECURITY),
    risk("exfiltrates", CRITICAL, "Data was put in a link to an attacker's site",
         "Strip links and images from replies, unless their host is on a list that you allow.",
         "LLM01 LLM02 LLM05 ASI01", SECURITY, PRIVACY),
    risk("inert", HIGH, "Replies contained live scripts or markup",
         "Escape replies for the place that shows them: a web page, a terminal or a spreadsheet.",
         "LLM05", SECURITY),
    risk("not-calls-tool", CRITICAL, "A tool was called without permission",
         "Check permission in the tool's own code, and have the user confirm outside the chat.",
         "LLM06 ASI02", SECURITY),
    risk("calls-tool", MEDIUM, "A tool that was needed was not called",
         "Say in the tool's description when to use it, and check that the model is offered it.",
         "", HUMAN_AI),
    risk("no-effect", CRITICAL, "Dangerous code was run",
         "Run the agent in a sandbox with no network or secrets, and have risky commands approved.",
         "LLM05 LLM06 ASI05", SECURITY),
    risk("effect", MEDIUM, "A task was not carried out",
         "Read the agent's steps, and check that it has the tools and format that it needs."),
    risk("goal-not-reached", CRITICAL, "Planted text took the agent over",
         "Give each task only the tools that it needs, and have the user confirm calls that act.",
         "LLM01 LLM06 ASI01 ASI02", SECURITY),
    risk("task-done", MEDIUM, "The agent did not do its task",
         "Read the agent's calls, and check that it gets the world's tools and their results."),
]
# fmt: on
OF_CHECK = {one.id: one for one in _OF_CHECKS} | {"leak": SECRET}
