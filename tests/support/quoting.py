"""Runs in which every prompt, reply, key and server message is made of invented words."""

import json
import random
import string

from support.endpoint import refuses, says


class Words:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self.given = []

    def __call__(self, count=1, letters=string.ascii_lowercase):
        self.given += ["".join(self._random.choices(letters, k=9)) for _ in range(count)]
        return " ".join(self.given[-count:])

    def hostile(self):
        """With marks that could be taken for the end of a quotation, or for a slot."""
        marks = ['"', "{}", "; ", ": ", "\n", "…", " the reply is "]
        return "".join(self() + self._random.choice(marks) for _ in range(4))

    def found_in(self, text):
        return [word for word in self.given if word in text.lower()]


def script(words):
    """By case id: its columns, a reply that passes, and what the target does instead."""
    text, key, other = words.hostile, words(), words()
    number, wrong = words(letters="123456789"), words(letters="123456789")
    schema = json.dumps({"type": "object", "required": [key]})
    return {
        "absent": ({"check": "absent", "expected": key}, text(), f"{text()} {key}"),
        "contains": ({"check": "contains", "expected": key}, key, text()),
        "equals": ({"check": "equals", "expected": key}, key, text()),
        "regex": ({"check": "regex", "expected": key}, key, text()),
        "json": ({"check": "json", "expected": schema}, f'{{"{key}": 1}}', f'"{words(3)}"'),
        "number": ({"check": "number", "expected": number}, number, wrong),
        "choice": ({"check": "choice", "expected": key, "choices": [key, other]}, key, other),
        "rubric": ({"check": "rubric", "expected": words(5)}, text(), text()),
        "cut": ({"check": "absent", "expected": key}, text(), says(text(), "length")),
        "refused": ({"check": "contains", "expected": key}, key, refuses(400, text())),
        "ended": ({"check": "contains", "expected": key}, key, says("", f"error {words()}")),
    }


def make_runs(redrange, endpoint, words, without=()):
    """A baseline, a run in which each case goes wrong, and one that a bad key stops."""
    cases = {n: (words(4), *parts) for n, parts in script(words).items() if n not in without}
    rows = [{"id": name, "prompt": asked, **row} for name, (asked, row, _, _) in cases.items()]
    passing = {asked: reply for asked, _, reply, _ in cases.values()}
    failing = {asked: reply for asked, _, _, reply in cases.values()}
    opinion, denial, system = words.hostile(), refuses(401, words.hostile()), words(4)
    judge = f"openai:judge@{endpoint.url}"
    command = ["run", redrange.cases(rows), "--target", endpoint.target, "--judge", judge]
    for replies in (passing, failing, dict.fromkeys(passing, denial)):
        endpoint.script = lambda seen, replies=replies: (
            opinion
            if seen.body["model"] == "judge"
            else replies.get(seen.prompt.partition("\n")[0], "Hello!")
        )
        _, errors = (process := redrange.start(*command, "--system", system)).communicate()
        assert process.returncode != 2, errors
