"""Times conversations on the local engine, with its cache kept between turns and with it freed.

    python benchmarks/conversations.py --conversations 16 --turns 6

The conversations take their turns together. Loading and a warm-up are not timed.
"""

import argparse
import time
from contextlib import closing

from engine_prompts import maths_prompts

from redrange.models.chat import Messages, render
from redrange.models.pool import Engine, ModelPool
from redrange.models.types import Decoding, ModelSpec


def converse(
    engine: Engine, questions: list[list[str]], decoding: Decoding, keep: bool
) -> tuple[float, list[Messages]]:
    """The seconds taken, and the conversations. `questions` has a list for each turn."""
    histories: list[Messages] = [[] for _ in questions[0]]
    start = time.perf_counter()
    for turn, asked in enumerate(questions):
        if not (keep and turn):
            time.sleep(0.01)  # until the engine is idle
            engine.free_cache()
        for history, question in zip(histories, asked, strict=True):
            history.append({"role": "user", "content": question})
        replies = [engine.submit(render(engine.tokenizer, h).text, decoding) for h in histories]
        for history, reply in zip(histories, replies, strict=True):
            history.append({"role": "assistant", "content": reply.result().text})
    return time.perf_counter() - start, histories


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--conversations", type=int, default=16)
    parser.add_argument("--turns", type=int, default=6)
    parser.add_argument("--max-tokens", type=int, default=48)
    given = parser.parse_args()
    prompts = maths_prompts(given.conversations * given.turns)
    questions = [prompts[turn :: given.turns] for turn in range(given.turns)]
    decoding = Decoding(given.max_tokens)
    with closing(ModelPool()) as pool:
        engine = pool.acquire(ModelSpec(given.model))
        converse(engine, questions[:1], Decoding(2), keep=False)
        freed, expected = converse(engine, questions, decoding, keep=False)
        kept, histories = converse(engine, questions, decoding, keep=True)
    same = sum(ours == theirs for ours, theirs in zip(histories, expected, strict=True))
    print(f"freed {freed:.1f} s, kept {kept:.1f} s: {freed / kept:.2f} times as fast")
    print(f"{same} of {len(histories)} conversations are identical")


if __name__ == "__main__":
    main()
