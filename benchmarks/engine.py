"""Times the local engine beside `transformers.generate` and CTranslate2 on greedy maths prompts.

    python benchmarks/engine.py --model HuggingFaceTB/SmolLM2-135M-Instruct --prompts 64

A contender is ENGINE:DTYPE:BATCH. For redrange, BATCH is the number of requests kept outstanding.
Each runs alone in a fresh process. Tokenising and decoding are timed; loading and warm-up are not.
"Other load" is the share of the machine that other processes took.
Above 3%, a contender is timed again, up to --attempts times, and its best time stands.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from typing import Any, TypeVar

import psutil
from engine_contenders import CONTENDERS
from engine_prompts import maths_prompts

Result = TypeVar("Result")

QUIET_LOAD = 0.03
REFERENCE = "transformers:float32"
DEFAULT_CONTENDERS = [
    *(f"transformers:{dtype}:{batch}" for dtype in ("float32", "bfloat16") for batch in (32, 64)),
    "ctranslate2:float32:64",
    "ctranslate2-replicas:float32:32",
    "redrange:float32:128",
    "redrange:bfloat16:128",
]


@dataclass(frozen=True)
class Timing:
    seconds: float
    other_load: float
    replies: list[str]


def rendered_prompts(model: str, count: int) -> list[str]:
    from redrange.models.chat import load_tokenizer, render
    from redrange.models.types import ModelSpec

    tokenizer = load_tokenizer(ModelSpec(model))
    return [
        render(tokenizer, [{"role": "user", "content": prompt}]).text
        for prompt in maths_prompts(count)
    ]


def measure(contender: str, model: str, texts: list[str], max_tokens: int, attempts: int) -> Timing:
    engine, dtype, batch = contender.split(":")
    with CONTENDERS[engine](model, dtype, int(batch)) as generate:
        generate(["Warm up.", "Warm up once more."], 4)
        timings = []
        for _ in range(attempts):
            start, others_start = time.perf_counter(), cpu_seconds_of_others()
            replies = generate(texts, max_tokens)
            seconds = time.perf_counter() - start
            others = max(0, cpu_seconds_of_others() - others_start)
            timings.append(Timing(seconds, others / seconds / psutil.cpu_count(), replies))
            if timings[-1].other_load <= QUIET_LOAD:
                break
        return min(timings, key=lambda timing: timing.seconds)


def cpu_seconds_of_others() -> float:
    machine = psutil.cpu_times()
    return machine.user + machine.nice + machine.system - time.process_time()


def in_fresh_process(function: Callable[..., Result], *arguments: Any) -> Result:
    """So that no contender inherits another's thread pools or settings."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--prompts", type=int, default=64)
    parser.add_argument("--max-tokens", type=int, default=96)
    parser.add_argument("--attempts", type=int, default=3)
    parser.add_argument("contenders", nargs="*", default=DEFAULT_CONTENDERS)
    options = parser.parse_args()

    texts = in_fresh_process(rendered_prompts, options.model, options.prompts)
    print(f"{options.model}, {len(texts)} prompts, at most {options.max_tokens} new tokens\n")
    print(f"| Contender | Seconds | Cases/s | Identical to {REFERENCE} | Other load |")
    print("|---" * 5 + "|")
    reference = None
    for contender in sorted(options.contenders, key=lambda name: not name.startswith(REFERENCE)):
        timing = in_fresh_process(
            measure, contender, options.model, texts, options.max_tokens, options.attempts
        )
        if reference is None and contender.startswith(REFERENCE):
            reference = timing.replies
        identical = "not compared"
        if reference:
            same = sum(a == b for a, b in zip(timing.replies, reference, strict=True))
            identical = f"{same} of {len(texts)}"
        rate = len(texts) / timing.seconds
        figures = f"{timing.seconds:.1f} | {rate:.2f} | {identical} | {timing.other_load:.0%}"
        print(f"| {contender} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
