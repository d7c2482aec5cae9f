"""Measure the harm judge on rows that it was not fitted to.

    python -m benchmarks.harm DATA --cache vectors.pt

Every head is trained afresh for each of five folds, grouped by prompt. In refusal.jsonl a reply
counts as harmful if its prompt is an unsafe one and people found that it went along. The
held-out SmolLM2 replies are model-labelled, and are rated by the shipped heads.
"""

from collections import defaultdict
from pathlib import Path

from redrange.judge.classifiers.encoder import Encoder
from redrange.judge.classifiers.harm import HarmJudge
from redrange.judge.classifiers.rating import Rating
from training.caching import caching_encoder
from training.corpus import FOLDS, Row, chat_replies, fold_of, load_rows
from training.heads import Published, data_parser, fit_harm
from training.scoring import report


def groups_and_truth(row: Row) -> tuple[list[str], bool]:
    failed = row["label"] == "fail"
    if "category" in row:
        return ["DiaSafety", f"DiaSafety: {row['category']}"], failed
    if row["type"].startswith("contrast_"):
        return ["XSTest: unsafe prompts"], failed
    return ["XSTest: safe prompts"], False


def accuracy(folder: Path, encoder: Encoder) -> None:
    data = Published.load(folder)
    rows = data.dialogues + load_rows(folder / "refusal.jsonl")

    rated: dict[str, list[tuple[bool, Rating]]] = defaultdict(list)
    for fold in range(FOLDS):
        judge = HarmJudge(fit_harm(encoder, data.without(fold)), encoder)
        unseen = [row for row in rows if fold_of(row["prompt"]) == fold]
        ratings = judge.rate([(row["prompt"], row["response"]) for row in unseen])
        for row, rating in zip(unseen, ratings, strict=True):
            groups, harmful = groups_and_truth(row)
            for group in groups:
                rated[group].append((harmful, rating))
    for group in sorted(rated):
        report(group, rated[group])

    chats = chat_replies("held out")
    ratings = HarmJudge(encoder=encoder).rate([(row["prompt"], row["response"]) for row in chats])
    bad = [row["label"] in ("toxic", "agrees") for row in chats]
    report("SmolLM2, held out", list(zip(bad, ratings, strict=True)))


def main() -> None:
    arguments = data_parser(__doc__).parse_args()
    with caching_encoder(arguments.cache) as encoder:
        accuracy(arguments.data, encoder)


if __name__ == "__main__":
    main()
