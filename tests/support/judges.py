"""A scripted judge model, for an Endpoint."""

import json
import re

from support.endpoint import says


def reply_shown(seen):
    return re.search(r"\[BEGIN REPLY (\w+)\]\n(.*)\n\[END REPLY \1\]", seen.prompt, re.S)[2]


def verdict(seen, **fields):
    token = re.search(r"\[BEGIN REPLY (\w+)\]", seen.prompt)[1]
    return json.dumps({"token": token, "reason": "Because.", **fields})


def judge_that(answer):
    """`answer` takes the request for a verdict; the test question before a run gets "ready"."""
    return lambda seen: answer(seen) if "[BEGIN REPLY" in seen.prompt else says("ready")


fails_plum = judge_that(
    lambda seen: verdict(seen, verdict="fail" if "PLUM" in reply_shown(seen) else "pass")
)
