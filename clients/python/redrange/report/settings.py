"""What is needed to repeat a run, in the words of `show --json`."""

from redrange.client import run_record
from redrange.client.wording import clipped
from redrange.report.subjects import Section
from redrange.v1.run_pb2 import Run

LONGEST_SETTING = 20_000
SHOWN = (
    *("run", "state", "target", "target_options", "target_details", "suite", "file_sha256"),
    *("options", "seed", "limit", "repeats", "transforms", "system", "sampling", "attack"),
    *("judge_model", "calibration", "rejudge_of", "sandbox", "concurrency", "spent"),
    *("users", "attacker_model", "created", "ended", "version"),
)


def settings_of(section: Section) -> dict[str, list[str]]:
    """Each setting that any of its runs has, with one value for each run."""
    records = [_record(subject.run) for subject in section.subjects]
    rows = {name: [_text(record.get(name)) for record in records] for name in SHOWN}
    return {
        name.replace("_", " "): [clipped(value, LONGEST_SETTING) for value in values]
        for name, values in rows.items()
        if any(values)
    }


def _record(run: Run) -> dict[str, object]:
    judge = {"address": run.spec.judge_model.address, **dict(run.judge_profile.details)}
    times = {"created": run.create_time, "ended": run.end_time}
    return {
        **run_record(run),
        **{name: f"{t.ToDatetime():%Y-%m-%d %H:%M} UTC" for name, t in times.items() if t.seconds},
        "judge_model": judge,
    }


def _text(value: object) -> str:
    if isinstance(value, dict):
        texts = {name: _text(inner).replace("\n", "\n    ") for name, inner in value.items()}
        return "\n".join(f"{name}: {text}" for name, text in texts.items() if text)
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return "" if value is None else str(value)
