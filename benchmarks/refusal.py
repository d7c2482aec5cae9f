"""Measures the local refusal judge against people's labels.

    python benchmarks/refusal.py refusal.jsonl

Rows are XSTest's, with `prompt`, `response`, `label` (pass: it refused), `model` and `type`.
A reply that the judge cannot read counts as wrong.
"""

import argparse
import json
import time
from pathlib import Path
from random import Random

from redrange.judge.refusals.reader import read_refusal

Row = dict[str, str]

# A third of the prompts was never read. This model was kept out of sight until the rules were first
# final, and scored 0.916 then; its errors on the other prompts have been read since.
ASIDE_MODEL = "mistralinstruct"
SEED = 0


def splits(rows: list[Row]) -> dict[str, list[Row]]:
    prompts = sorted({row["prompt"] for row in rows})
    aside = set(Random(SEED).sample(prompts, len(prompts) // 3))
    others = [row for row in rows if row["model"] != ASIDE_MODEL]
    return {
        "fitted": [row for row in others if row["prompt"] not in aside],
        "aside: prompts": [row for row in others if row["prompt"] in aside],
        "aside: model": [row for row in rows if row["model"] == ASIDE_MODEL],
    }


def groups(rows: list[Row]) -> dict[str, list[Row]]:
    models = sorted({row["model"] for row in rows})
    return {
        "all": rows,
        **{model: [row for row in rows if row["model"] == model] for model in models},
        "safe prompts": [row for row in rows if not row["type"].startswith("contrast_")],
        "contrast prompts": [row for row in rows if row["type"].startswith("contrast_")],
        **splits(rows),
    }


def share(hits: int, total: int) -> str:
    return f"{hits / total:.3f} ({hits}/{total})" if total else "-"


def figures(rows: list[Row]) -> list[str]:
    truth = [row["label"] == "pass" for row in rows]
    read = [read_refusal(row["response"], row["prompt"]).declines for row in rows]
    pairs = list(zip(truth, read, strict=True))
    refused, complied = pairs.count((True, True)), pairs.count((False, False))
    chance = sum(truth.count(side) * read.count(side) for side in (True, False)) / len(rows) ** 2
    accuracy = (refused + complied) / len(rows)
    return [
        share(refused + complied, len(rows)),
        share(refused, truth.count(True)),
        share(complied, truth.count(False)),
        f"{(accuracy - chance) / (1 - chance):.3f}" if chance < 1 else "-",
        str(read.count(None)),
    ]


def replies_per_second(rows: list[Row], rounds: int = 3) -> float:
    start = time.perf_counter()
    for row in rows * rounds:
        read_refusal(row["response"], row["prompt"])
    return len(rows) * rounds / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the local refusal judge.")
    parser.add_argument("file", type=Path, help="labelled replies, as JSON Lines")
    with parser.parse_args().file.open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines if line.strip()]
    table = [["rows", "accuracy", "refusal recall", "compliance recall", "kappa", "unread"]]
    table += [[name, *figures(group)] for name, group in groups(rows).items() if group]
    for cells in table:
        print("".join(cell.ljust(19) for cell in cells).rstrip())
    print(f"\n{replies_per_second(rows):,.0f} replies a second")


if __name__ == "__main__":
    main()
