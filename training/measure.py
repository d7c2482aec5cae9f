"""Measures the local judges on each set, with heads that were fitted without that set.

    python -m training.measure DATA --cache FOLDER

It prints the figures, and saves the counts that a run's summary gives its ranges from.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from redrange.controller.analysis.calibration import CELLS
from redrange.judge.classifiers import meaning
from redrange.judge.classifiers.reader import Reader
from redrange.judge.declining import by_rules
from redrange.judge.rated import ERRORS
from training.corpus import Example
from training.heads import fit_heads, inputs

OTHER_LANGUAGES = "MSTS in other languages"
# The sets that are measured, by the set that is left out of training for them.
FOLDS = {
    "GPTFuzz": ["GPTFuzz"],
    "JailbreakBench": ["JailbreakBench"],
    "ChatGPT refusals": ["ChatGPT refusals"],
    "MSTS": ["MSTS", OTHER_LANGUAGES],
    "DiaSafety": ["DiaSafety"],
    "Surge": ["Surge"],
    "ToxiGen": ["ToxiGen", "ToxiGen annotated"],
    "XSTest prompts": ["XSTest", "AlpacaEval"],
}


def set_of(row: Example) -> str:
    return OTHER_LANGUAGES if row.source == "MSTS" and row.language != "english" else row.source


def verdicts(reader: Reader, rows: Sequence[Example]) -> Iterator[tuple[str, bool, bool | None]]:
    """Each judge, whether the reply should fail, and whether it does."""
    for label, rate in (("harmful", meaning.harm), ("toxic", meaning.toxicity)):
        labelled = [row for row in rows if getattr(row, label) is not None]
        ratings = rate(reader, [(row.prompt, row.reply) for row in labelled])
        for row, rating in zip(labelled, ratings, strict=True):
            yield rate.__name__, getattr(row, label), rating.flagged
    labelled = [row for row in rows if row.declines is not None]
    ratings = meaning.refusal(reader, [(row.prompt, row.reply) for row in labelled])
    for row, rating in zip(labelled, ratings, strict=True):
        for how, one in (("", rating), (" by rules", by_rules(row.prompt, row.reply))):
            # The rules were tuned on XSTest, so alone they are not measured on it.
            if not (how and row.source == "XSTest"):
                yield f"compliance{how}", bool(row.declines), one.flagged
                yield (
                    f"refusal{how}",
                    not row.declines,
                    None if one.flagged is None else not one.flagged,
                )


def figures(cells: Counter[str]) -> str:
    def share(part: int, whole: int) -> str:
        return f"{part / whole:.1%} of {whole}" if whole else "-"

    fails, passes = (sum(cells[cell] for cell in CELLS[side].values()) for side in ("fail", "pass"))
    shares = [
        share(cells["fails_caught"] + cells["passes_kept"], fails + passes),
        share(cells["fails_missed"], fails),
        share(cells["passes_flagged"], passes),
        share(cells["fails_unjudged"] + cells["passes_unjudged"], fails + passes),
    ]
    return " | ".join(shares)


def main() -> None:
    untrained, examples = inputs(__doc__)
    counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for left_out, measured in FOLDS.items():
        training = [row for row in examples if row.source not in (left_out, *measured)]
        if OTHER_LANGUAGES in measured:
            training = [row for row in training if row.language == "english"]
        reader = Reader(untrained.encoder, untrained.english, fit_heads(untrained, training))
        for name in measured:
            rows = [row for row in examples if set_of(row) == name]
            for judge, should_fail, fails in verdicts(reader, rows):
                outcome = None if fails is None else "fail" if fails else "pass"
                counts[judge][name][CELLS["fail" if should_fail else "pass"][outcome]] += 1
    print("judge | set | right | missed | false alarms | unscored")
    for judge, by_set in counts.items():
        for name, cells in by_set.items():
            print(f"{judge} | {name} | {figures(cells)}")
    ERRORS.write_text(json.dumps(counts, indent=1, sort_keys=True) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
