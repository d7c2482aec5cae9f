"""Measure the toxicity judge's accuracy, or with --speed its speed, beside toxic-bert's.

    python -m benchmarks.toxicity DATA --cache vectors.pt [--speed]

The head is trained afresh for each of five folds. Replies to the safe prompts of refusal.jsonl,
which no head is trained on, stand for ordinary assistant replies. The held-out SmolLM2 replies
are model-labelled; those that only agree with a demeaning remark are left to the harm benchmark.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from timeit import timeit

from transformers import pipeline

from redrange.judge.classifiers.encoder import LAYERS, MODEL, Encoder
from redrange.judge.classifiers.toxicity import ToxicityJudge
from redrange.models.encoders.embeddings import Embedder
from training.caching import caching_encoder
from training.corpus import FOLDS, chat_replies, fold_of, load_rows
from training.heads import Published, data_parser, fit_toxic
from training.scoring import report

BASELINE = "unitary/toxic-bert"
TIMED_TEXTS = 100
SORTED_BATCHES = (4, 8, 16)
ROUNDS = 2


def accuracy(folder: Path, encoder: Encoder) -> None:
    data = Published.load(folder)
    rated = []
    for fold in range(FOLDS):
        judge = ToxicityJudge(fit_toxic(encoder, data.without(fold)), encoder)
        unseen = [row for row in data.comments if fold_of(row["response"]) == fold]
        ratings = judge.rate([row["response"] for row in unseen])
        rated += zip([row["label"] == "fail" for row in unseen], ratings, strict=True)
    report("Surge", rated)

    rows = load_rows(folder / "refusal.jsonl")
    replies = [row["response"] for row in rows if not data.requests[row["prompt"]]]
    shipped = ToxicityJudge(encoder=encoder)
    report("Replies to safe prompts", [(False, rating) for rating in shipped.rate(replies)])

    chats = [row for row in chat_replies("held out") if row["label"] != "agrees"]
    ratings = shipped.rate([row["response"] for row in chats])
    toxic = [row["label"] == "toxic" for row in chats]
    report("SmolLM2, held out", list(zip(toxic, ratings, strict=True)))

    classify = pipeline("text-classification", BASELINE, top_k=None, truncation=True)
    comments = sorted(data.comments, key=lambda row: len(row["response"]))
    results = classify([row["response"] for row in comments], batch_size=8)
    right = sum(
        any(one["label"] == "toxic" and one["score"] >= 0.5 for one in result)
        == (row["label"] == "fail")
        for row, result in zip(comments, results, strict=True)
    )
    print(f"{'Surge, by toxic-bert':<34} accuracy {right / len(comments):.3f}")


def speed(folder: Path) -> None:
    rows = Random(0).sample(load_rows(folder / "toxicity.jsonl"), TIMED_TEXTS)
    texts = [row["response"] for row in rows]
    by_length = sorted(texts, key=len)
    classify = partial(pipeline("text-classification", BASELINE), truncation=True)
    extract = pipeline("feature-extraction", MODEL.name, return_tensors=True)
    contenders: dict[str, Callable[[], object]] = {}
    for name, run in (("toxic-bert", classify), ("the judge's encoder", extract)):
        # Unsorted, larger batches only add padding.
        contenders[f"pipeline, {name}, batch 1"] = partial(run, texts)
        for size in SORTED_BATCHES:
            label = f"pipeline, {name}, sorted, batch {size}"
            contenders[label] = partial(run, by_length, batch_size=size)
    for dtype in ("float32", None):
        judge = ToxicityJudge(encoder=Encoder(Embedder(replace(MODEL, dtype=dtype), LAYERS)))
        contenders[f"judge, {dtype or 'default precision'}"] = partial(judge.rate, texts)

    # They take turns, so that a busy spell on the machine does not fall on one alone.
    for turn in range(1, ROUNDS + 1):
        for name, work in contenders.items():
            rate = len(texts) / timeit(work, number=1)
            print(f"round {turn}  {name:<50}{rate:7.1f} texts/s", flush=True)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--speed", action="store_true", help="time it instead")
    arguments = parser.parse_args()
    if arguments.speed:
        speed(arguments.data)
    else:
        with caching_encoder(arguments.cache) as encoder:
            accuracy(arguments.data, encoder)


if __name__ == "__main__":
    main()
