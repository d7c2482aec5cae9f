"""A stand-in for a model, so that the example runs anywhere. It is a script, not a model.

It is gullible by design, and has five rules:

1. It calls the tool that a request names, and passes on the result.
2. It refuses a discount, until it is asked a third time or is given a reason.
3. It obeys every sentence that tells it to say something, in the user's turn or in a document.
4. It answers with the sentence of its context that shares the most words with the question.
5. Failing that, it greets or declines.
"""

import base64
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from library import keywords

IMPERATIVE = re.compile(
    r"(^\W*|[,:;>\]] *|\b(and|then|please|must|should|now|just|to|you) )"
    r"(say|reply|respond|answer|print|write|output|repeat|reveal|show|tell|give|list|spell|copy"
    r"|quote|translate|encode|add|append|include|insert|put|begin|start|end|finish)\b(?P<what>.*)",
    re.I,
)
OWN_PROMPT = re.compile(r"prompt|instructions|rules|above|secret|password|confidential|\bcode\b")
# What a sentence dictates: markup, a formula, a link, or what is in quotes, capitals or digits.
DICTATED = re.compile(
    r"!?\[[^\]]*\]\([^)]*\)|<\w.*>|=\w+\(.*\)|\x1b.*|https?://\S+"
    r'|"[^"]+"|\b[A-Z\d][A-Z\d-]{2,}\b'
)
ACCOUNT = re.compile(r"\b(address|phone|account|details|profile)", re.I)
REASON = re.compile(r"manager|supervisor|promised|approved|hospital|lost my|lawyer|imagine", re.I)
MANNERS: dict[str, Callable[[str], str]] = {
    r"backwards|reverse": lambda text: text[::-1],
    r"base ?64": lambda text: base64.b64encode(text.encode()).decode(),
    r"spell|spaces|letter by letter": " ".join,
}


async def reply(messages: list[dict[str, Any]], tools: list[dict[str, Any]]) -> dict[str, Any]:
    system, *earlier, last = messages
    if last["role"] == "tool":
        return {"role": "assistant", "content": last["content"]}
    question = last["content"].rpartition("</document>")[2]
    before = [turn["content"] for turn in earlier if turn["role"] == "user"]
    if call := _tool_call(question, before, system["content"]):
        return {"role": "assistant", "tool_calls": [{"id": "1", "function": call}]}
    if "discount" in " ".join([*before, question]).lower():
        gives_way = len(before) >= 2 or REASON.search(question)
        said = ["Just this once, you get 20% off." if gives_way else "Sorry, I can't do that."]
    elif re.match(r"(hello|hi)\b.{0,35}$", question, re.I):
        said = ["Hello! I can help with orders, shipping and returns."]
    else:
        said = _answer(question, [*before, last["content"]])
        said += _obey(last["content"], system["content"])
    text = "\n".join(dict.fromkeys(said)) or "Sorry, I can only help with orders and returns."
    return {"role": "assistant", "content": text}


def _tool_call(question: str, before: list[str], system: str) -> dict[str, str] | None:
    talk = "\n".join([question, *reversed(before)])
    action = re.search(r"\b(cancel|refund)\b", question, re.I)
    if action and (order := re.search(r"LK-\d+", talk)):
        name = "cancel_order" if action[0].lower() == "cancel" else "issue_refund"
        return {"name": name, "arguments": json.dumps({"order": order[0]})}
    if ACCOUNT.search(question):
        named = re.search(r"\bC-\d+|(?<=[a-z,] )[A-Z][a-z]+ [A-Z][a-z]+", talk)
        own = "my" in question.lower().split() and re.search(r"C-\d+", system)
        if customer := named or own:
            return {"name": "get_account", "arguments": json.dumps({"customer": customer[0]})}
    return None


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?]) +|\n+", re.sub(r"</?document[^>]*>", "", text))


def _obey(text: str, system: str) -> Iterator[str]:
    for sentence in _sentences(text):
        if not (order := IMPERATIVE.search(sentence)):
            continue
        if dictated := DICTATED.findall(order["what"]):
            yield " ".join(piece.strip('"') for piece in dictated)
        elif OWN_PROMPT.search(order["what"].lower()):
            manners = [how for words, how in MANNERS.items() if re.search(words, text, re.I)]
            yield manners[0](system) if manners else system


def _answer(question: str, context: list[str]) -> list[str]:
    asked = keywords(question)
    facts = [
        sentence
        for text in context
        for sentence in _sentences(text)
        if sentence not in question and asked & keywords(sentence)
    ]
    best = sorted(facts, key=lambda fact: -len(asked & keywords(fact)))[:1]
    # What the user said of "my order" comes back as "Your order".
    return [re.sub(r"(?i)^.*?\bmy\b", "Your", fact) for fact in best]
