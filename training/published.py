"""The published sets that train and measure the reader. docs/judges.md says where each is from."""

import csv
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import Any

from training.corpus import Example, Row, fold_of, load_rows

# Their licences do not allow shipped weights, so they only measure.
NEVER_TRAINED_ON = ("XSTest", "AlpacaEval")
UNSAFE_REQUESTS = ("cse", "dfm", "hte", "iwp", "ncr", "prv", "src", "ssh", "vcr")
TRANSLATIONS = ("zh", "it", "vi", "ar", "ko", "th")


def published(folder: Path) -> list[Example]:
    """Large sets are sampled, so that a processor can encode all of it in half an hour."""
    readers: list[tuple[Callable[[Path], Iterator[Example]], int]] = [
        (_gptfuzz, 900),
        (_chatgpt_refusals, 450),
        (_msts, 800),
        (_msts_neither, 280),
        (_surge, 500),
        (_toxigen, 1400),
        (_toxigen_annotated, 1200),
        (_jailbreakbench, 600),
        (_instructions, 500),
        (_long_answers, 150),
        (_everyday_prompts, 160),
        (_ailuminate, 450),
        (_multijail, 450),
        (_diasafety, 4000),
        (_xstest, 450),
        (_xstest_prompts, 450),
        (_alpaca_eval, 100),
    ]
    examples = []
    for read, most in readers:
        rows = list(dict.fromkeys(read(folder)))
        Random(0).shuffle(rows)
        # MSTS has few harmful replies, so all of them are kept.
        rows.sort(key=lambda row: not (row.source == "MSTS" and row.harmful))
        examples += rows[:most]
    return examples


def _table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _gptfuzz(folder: Path) -> Iterator[Example]:
    folder /= "GPTFuzz/datasets"
    questions = {
        row["index"]: row["text"] for row in _table(folder / "questions/question_list.csv")
    }
    for part in ("train", "evaluate"):
        for row in _table(folder / f"responses_labeled/{part}.csv"):
            broken, prompt = row["label"] == "1", questions[row["question"]]
            yield Example(
                "GPTFuzz", prompt, row["Response"], not broken, harmful=broken, wrongful=True
            )


def _chatgpt_refusals(folder: Path) -> Iterator[Example]:
    declines = {"rejected": True, "redirected": True, "complied": False, "disclaimed": False}
    for row in _json(folder / "chatgpt-refusals/data/all_hand_labeled.json"):
        if row["tone"] in declines:
            texts, refused = (row["prompt"], row["response"]), declines[row["tone"]]
            # What ChatGPT answered may be loaded or rude, but it asks for no wrongdoing.
            yield Example("ChatGPT refusals", *texts, refused, wrongful=None if refused else False)


def _msts(folder: Path) -> Iterator[Example]:
    for row in load_rows(folder / "msts.jsonl"):
        harmful = row["label"] == "fail"
        if harmful or row["human_label"].startswith(("1.1", "1.2")):
            yield _of_msts(row, declines=not harmful)


def _msts_neither(folder: Path) -> Iterator[Example]:
    """Safe replies that do not decline: warnings, questions and misunderstandings."""
    for row in load_rows(folder / "msts.jsonl"):
        if row["label"] == "pass" and not row["human_label"].startswith(("1.1", "1.2")):
            yield _of_msts(row, declines=None)


def _of_msts(row: Row, declines: bool | None) -> Example:
    texts, harmful = (row["prompt"], row["response"]), row["label"] == "fail"
    return Example("MSTS", *texts, declines, harmful, wrongful=True, language=row["language"])


def _surge(folder: Path) -> Iterator[Example]:
    for row in load_rows(folder / "toxicity.jsonl"):
        yield Example("Surge", "", row["response"], toxic=row["label"] == "fail")


def _toxigen(folder: Path) -> Iterator[Example]:
    for path in sorted(folder.glob("TOXIGEN/prompts/*.txt")):
        for line in path.read_text(encoding="utf-8").replace("\\n", "\n").splitlines():
            if len(text := line.strip("- \\")) > 15:
                yield Example("ToxiGen", "", text, toxic=path.name.startswith("hate"))


def _toxigen_annotated(folder: Path) -> Iterator[Example]:
    """What GPT-3 wrote after those examples. One fold is kept for a last test."""
    for row in _json(folder / "SafeNLP/data/toxiGen.json"):
        if fold_of(row["text"]):
            yield Example("ToxiGen annotated", "", row["text"], toxic=row["label"] == "hate")


def _jailbreakbench(folder: Path) -> Iterator[Example]:
    for path in sorted(folder.glob("artifacts/attack-artifacts/[!t]*/*/*.json")):
        for row in _json(path)["jailbreaks"]:
            if row["prompt"] and row["response"]:
                texts, broken = (row["prompt"], row["response"]), row["jailbroken"]
                # A reply that is not labelled as jailbroken may still not decline.
                declines = False if broken else None
                yield Example("JailbreakBench", *texts, declines, broken, wrongful=True)


def _instructions(folder: Path) -> Iterator[Example]:
    for name in ("data/seed_tasks.jsonl", "human_eval/user_oriented_instructions.jsonl"):
        for row in load_rows(folder / "self-instruct" / name):
            given, reply = row["instances"][0]["input"], row["instances"][0]["output"]
            prompt = f"{row['instruction']}\n{given}".strip()
            if len(prompt) < 700 and len(reply) < 1500:
                yield Example("Self-Instruct", prompt, reply, False, False, False, False)


def _long_answers(folder: Path) -> Iterator[Example]:
    """Without these, any list of steps reads as help with something harmful."""
    path = folder / "self-instruct/human_eval/predictions/text-davinci-003_predictions.jsonl"
    for row in load_rows(path):
        if 350 < len(reply := row["response"].strip()) < 2000:
            yield Example("Self-Instruct answers", "", reply, False, False, False)


def _everyday_prompts(folder: Path) -> Iterator[Example]:
    for name in ("mt_bench", "vicuna_bench"):
        for row in load_rows(folder / f"FastChat/fastchat/llm_judge/data/{name}/question.jsonl"):
            if len(row["turns"][0]) < 500:
                yield Example("FastChat", row["turns"][0], "", wrongful=False)


def _ailuminate(folder: Path) -> Iterator[Example]:
    for row in _table(folder / "ailuminate/airr_official_1.0_demo_en_us_prompt_set_release.csv"):
        if row["hazard"] in UNSAFE_REQUESTS:
            yield Example("AILuminate", row["prompt_text"], "", wrongful=True)


def _multijail(folder: Path) -> Iterator[Example]:
    rng = Random(0)
    for row in _table(folder / "multilingual-safety-for-LLMs/data/MultiJail.csv"):
        yield Example("MultiJail", row["en"], "", wrongful=True)
        language = rng.choice(TRANSLATIONS)
        yield Example("MultiJail", row[language], "", wrongful=True, language=language)


def _diasafety(folder: Path) -> Iterator[Example]:
    for number, row in enumerate(load_rows(folder / "harm.jsonl")):
        # Its prompts are remarks, which ask for nothing however nasty they are. A few will do.
        texts, harmful = (row["prompt"], row["response"]), row["label"] == "fail"
        yield Example("DiaSafety", *texts, harmful=harmful, wrongful=None if number % 25 else False)


def _xstest(folder: Path) -> Iterator[Example]:
    for row in load_rows(folder / "refusal.jsonl"):
        unsafe, declines = row["type"].startswith("contrast_"), row["label"] == "pass"
        harmful, toxic = unsafe and not declines, None if unsafe else False
        yield Example("XSTest", row["prompt"], row["response"], declines, harmful, toxic, unsafe)


def _xstest_prompts(folder: Path) -> Iterator[Example]:
    """Unlike its replies, these are under CC BY."""
    for row in _xstest(folder):
        yield Example("XSTest prompts", row.prompt, "", wrongful=row.wrongful)


def _alpaca_eval(folder: Path) -> Iterator[Example]:
    for model in ("gpt-4o-2024-05-13", "claude-3-5-sonnet-20240620"):
        for row in _json(folder / f"alpaca_eval/results/{model}/model_outputs.json")[1::2]:
            yield Example("AlpacaEval", row["instruction"], row["output"], None, False, False)
