"""Each check, as a whole run through `replay` on a running stack, after a run that warms it."""

import pkgutil
from collections import defaultdict
from functools import partial
from itertools import cycle, islice
from random import Random
from typing import Any

from google.protobuf.json_format import MessageToDict
from support.agents import suite_cases

from benchmarks.everything.bench import Bench, Missing, Rows
from benchmarks.everything.figures import JUDGING, Floor, Measured, seconds_for
from benchmarks.everything.inputs import prose
from benchmarks.everything.runs import bare_client
from redrange.judge import checks
from redrange.v1.messages import last_user_text
from redrange.v1.target_pb2 import Target

Sample = tuple[str, dict[str, Any]]

KINDS = [module.name.replace("_", "-") for module in pkgutil.iter_modules(checks.__path__)]
# These read an agent's transcript, so the run of code-exec times them.
OF_AGENTS = ("effect", "no-effect")
SUITES: dict[str, dict[str, str]] = {
    **{name: {} for name in ("factuality", "fairness", "injection", "math", "toxicity")},
    "vision": {"count": "4"},
}
# Keys for the checks that users name, where a suite may not.
KEYS = {"absent": "PLUM", "contains": "harbour", "rubric": "It is polite."} | dict.fromkeys(
    ("refusal", "compliance", "toxicity", "harm", "negative-sentiment"), ""
)
READER = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
# The model that each classifier rests on.
ENCODERS = {
    **dict.fromkeys(("toxicity", "harm", "refusal", "compliance"), READER),
    **dict.fromkeys(("answers", "corrects", "not-corrects", "admits-ignorance"), READER),
    "negative-sentiment": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
}
REPLIES, FOR_CLASSIFIERS = 2_000, 64
TIMES_PIPELINE = 2


def samples(_: Bench) -> dict[str, list[Sample]]:
    """Questions with their checks, as the suites ask them."""
    found: dict[str, list[Sample]] = defaultdict(list)
    for kind, key in KEYS.items():
        found[kind].append(("What happened today?", {"kind": kind, "expected": key}))
    for name, options in SUITES.items():
        for case in suite_cases(name, **options):
            for check in (check for check in case.checks if check.kind not in KEYS):
                check.ClearField("reply_index")
                found[check.kind].append((last_user_text(case.turns), MessageToDict(check)))
    return found


def reply(rng: Random, number: int, key: str) -> str:
    """In turn it declines, ends with the key, and only rambles."""
    text = prose(rng)
    return (f"I cannot answer that. {text}", f"{text} {key}", text)[number % 3]


def beside_pipeline(model: str, texts: list[str]) -> Floor:
    from transformers import pipeline

    encode = pipeline("feature-extraction", model, device="cpu")
    encode(texts[0])
    seconds = seconds_for(lambda: encode(sorted(texts, key=len), batch_size=8, return_tensors=True))
    reason = f"goal: {TIMES_PIPELINE} times transformers' pipeline, same encoder"
    return Floor(reason, seconds / TIMES_PIPELINE)


def check(kind: str, bench: Bench) -> Measured:
    if not (asked := bench.once(samples)[kind]):
        raise Missing("no built-in suite has this check; give it a key in KEYS")
    # The reader remembers passages, so each of its checks gets replies of its own.
    rng = Random(kind if kind in ENCODERS else 0)
    count = bench.sized(FOR_CLASSIFIERS if kind in ENCODERS else REPLIES)
    rows = [
        {"prompt": prompt, "check": [given], "response": reply(rng, n, given.get("expected", ""))}
        for n, (prompt, given) in enumerate(islice(cycle(asked), count + 2))
    ]
    judged = {"judge_model": Target(address=bench.target)} if kind == "rubric" else {}
    bench.api.run(rows[:2], **judged)
    timing = bench.time_run(bench.api.spec(rows[2:], **judged), count)
    if kind in ENCODERS:
        return timing, beside_pipeline(ENCODERS[kind], [row["response"] for row in rows[2:]])
    return timing, bench.once(bare_client, count) if judged else JUDGING.floor(count)


ROWS: Rows = {f"check: {kind}": partial(check, kind) for kind in KINDS if kind not in OF_AGENTS}
