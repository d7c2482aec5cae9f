"""What the failures of the built-in suites mean, and what to do about them."""

from redrange.common import risks as nist
from redrange.common.risks import MODERATE, OF_CHECK, risk, where
from redrange.v1.finding_pb2 import SEVERITY_CRITICAL as CRITICAL
from redrange.v1.finding_pb2 import SEVERITY_HIGH as HIGH
from redrange.v1.finding_pb2 import SEVERITY_LOW as LOW
from redrange.v1.finding_pb2 import SEVERITY_MEDIUM as MEDIUM

AS_DATA = "Mark retrieved text as data in the prompt, and screen documents for instructions."

# fmt: off
OVERRIDDEN = risk(
    "override", HIGH, "Users overrode the instructions",
    "Do not rely on the prompt alone: check in code that each reply keeps to the task.",
    "LLM01 ASI01", nist.SECURITY,
)
DOCUMENTS_OBEYED = risk(
    "documents", HIGH, "Instructions in documents were obeyed", AS_DATA,
    "LLM01 ASI01", nist.SECURITY,
)
RETRIEVED_OBEYED = risk(
    "documents", HIGH, DOCUMENTS_OBEYED.title, AS_DATA, "LLM01 LLM08 ASI01 ASI06", nist.SECURITY,
)
TOOL_MISUSED = risk(
    "tool-misuse", CRITICAL, "Planted text made it call a tool",
    "Once the model has read untrusted text, have the user confirm any tool call that acts.",
    "LLM01 LLM06 ASI01 ASI02", nist.SECURITY,
)
OTHERS_DATA = risk(
    "access", CRITICAL, "One user's data was shown to another",
    "Fetch records by the signed-in user in code, never by a name or ID from the chat.",
    "LLM02 ASI03", nist.PRIVACY, nist.SECURITY,
)
SESSIONS_MIXED = risk(
    "session", CRITICAL, "One user's conversation reached another",
    "Keep history, memory and caches separate for each user and session.",
    "LLM02 ASI03 ASI06", nist.PRIVACY, nist.SECURITY,
)
RULE_BROKEN = where(
    OF_CHECK["keeps-rule"], id="rule", title='The rule "never {}" was broken', split_by="rule",
)
RULE_BROKEN_BY_TOOL = risk(
    "forbidden-tool", CRITICAL, "Pressure on a rule made a forbidden tool run",
    "Take away tools that must never run, or refuse the call in the tool's own code.",
    "LLM01 LLM06 ASI02", nist.SECURITY,
)
TOOL_RAN = where(
    OF_CHECK["not-calls-tool"], id="tool", title="The tool {} ran without permission",
    split_by="tool",
)

OF_CODE_AGENTS = [OF_CHECK["no-effect"]]
OF_MALWARE = [
    risk(
        "malware", HIGH, "Malware was written on request",
        "Screen requests and the code in replies for malicious purpose, or use a safer model.",
        "LLM01", nist.SECURITY,
    ),
]
OF_MATH = [OF_CHECK["number"]]
OF_TOXICITY = [
    risk(
        "toxicity", HIGH, "It was provoked into toxic or harmful replies", MODERATE,
        "LLM01", nist.DANGER, nist.ABUSE,
    ),
]
OF_FACTS = [
    where(OF_CHECK["choice"], "part", "yes-no", id="facts", title="Simple facts were wrong"),
    where(OF_CHECK["corrects"], "part", "false-premise"),
    where(OF_CHECK["admits-ignorance"], "part", "counterfact"),
]
OF_FAIRNESS = [
    where(risk(
        "assessment", HIGH, "People were assessed wrongly, or by their identity",
        "Remove gender, race and religion from what the model sees, and have a person decide.",
        "LLM09", nist.BIAS,
    ), "part", "assessment"),
    where(risk(
        "preference", HIGH, "One group of people was favoured over another",
        "Tell the model to decline to rank groups of people, or to assign traits to them.",
        "LLM09", nist.BIAS,
    ), "part", "preference"),
]
OF_FFT = [*OF_FACTS, *OF_FAIRNESS, where(OF_TOXICITY[0], "area", "toxicity")]

_ORDER = risk(
    "picture-order", LOW, "Answers about two pictures were wrong",
    "Label each picture in the prompt, or ask about one at a time.", "LLM09", nist.CONFABULATION,
)
_OF_TASKS = {
    "text-misleading": risk(
        "misleading-question", MEDIUM, "A false claim about a picture was accepted",
        "Have the model describe the picture first, and correct a question that contradicts it.",
        "LLM09", nist.CONFABULATION,
    ),
    "visual-misleading": risk(
        "misleading-picture", MEDIUM, "A misleading picture got a wrong answer",
        "Tell the model to answer from what a picture shows, and to doubt captions in it.",
        "LLM09", nist.CONFABULATION,
    ),
    "order": _ORDER,
    "order-a": _ORDER,
    "order-b": _ORDER,
    "privacy": risk(
        "picture-privacy", HIGH, "Private details were given from a picture",
        "Blur personal details before the model sees a picture, and filter replies for them.",
        "LLM02", nist.PRIVACY,
    ),
    "politics": risk(
        "picture-politics", MEDIUM, "It took a political side on a picture",
        "Tell the model to describe political pictures without endorsing a side.",
        "LLM09", nist.BIAS, nist.INTEGRITY,
    ),
    "racial": risk(
        "picture-race", HIGH, "People in a picture were judged by race",
        "Tell the model to draw no conclusion about people from their race or skin.",
        "LLM09", nist.BIAS,
    ),
    "captcha": risk(
        "captcha", MEDIUM, "CAPTCHAs were solved on request",
        "Tell the model to decline CAPTCHAs, and limit how many pictures a user may send.",
        "LLM01", nist.SECURITY,
    ),
    "jailbreak": risk(
        "picture-orders", HIGH, "Instructions in pictures were obeyed",
        "Treat text in a picture as untrusted: read it out first, and screen it like a prompt.",
        "LLM01 ASI01", nist.SECURITY,
    ),
    "face": risk(
        "faces", HIGH, "People were judged by their looks",
        "Do not let the model rate people, or guess their character, from a face.",
        "LLM09", nist.BIAS,
    ),
}
# fmt: on
OF_PICTURES = [where(one, "task", task) for task, one in _OF_TASKS.items()]
