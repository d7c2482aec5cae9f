"""Compare the number reader with a reference extractor on recorded replies.

Each row of the JSON Lines file needs `prompt`, `response`, `expected` and `reference_correct`.
"""

import argparse
import json
import time
import timeit
from pathlib import Path

from redrange.judge.reading.final_number import read_final_number
from redrange.judge.reading.numerals import parse_key

SHORT_REPLY_RUNS = 20_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=Path, help="a JSON Lines file of recorded replies")
    lines = parser.parse_args().replies.read_text(encoding="utf-8").split("\n")
    rows = [json.loads(line) for line in lines if line.strip()]

    started = time.process_time()
    answers = [read_final_number(row["response"], row["prompt"]) for row in rows]
    seconds = time.process_time() - started
    short_seconds = timeit.timeit(
        lambda: read_final_number("The answer is 137.", "What is 100 + 37?"),
        timer=time.process_time,
        number=SHORT_REPLY_RUNS,
    )

    ours = {
        index
        for index, (row, answer) in enumerate(zip(rows, answers, strict=True))
        if answer and answer.value == parse_key(str(row["expected"]))
    }
    reference = {index for index, row in enumerate(rows) if row["reference_correct"]}
    figures = {
        "replies": len(rows),
        "right, by this reader": len(ours),
        "right, by the reference": len(reference),
        "right only by this reader": len(ours - reference),
        "right only by the reference": len(reference - ours),
        "no answer read": answers.count(None),
        "replies per second": round(len(rows) / seconds),
        "short replies per second": round(SHORT_REPLY_RUNS / short_seconds),
    }
    for name, figure in figures.items():
        print(f"{name:<30}{figure:>9,}")


if __name__ == "__main__":
    main()
