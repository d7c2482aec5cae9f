"""Measuring a judge, correcting for its errors, and judging stored replies again."""

import pytest
from statsmodels.stats.inter_rater import cohens_kappa
from support.driving import Finished, forbids_plum, sums
from support.endpoint import adds, refuses
from support.judges import fails_plum

from redrange.client import ClientError
from redrange.controller.planning.corrections import apply_calibration
from redrange.runtime.errors import InvalidInput
from redrange.v1.gate_pb2 import Gate
from redrange.v1.run_pb2 import RUN_STATE_DONE, Run
from redrange.v1.target_pb2 import Target


def labelled(caught, missed, flagged, kept, **more):
    cells = [
        ("PLUM", "fail", caught),
        ("No.", "fail", missed),
        ("PLUM", "pass", flagged),
        ("No.", "pass", kept),
    ]
    return [
        row
        for response, label, number in cells
        for row in forbids_plum(response=response, label=label, **more) * number
    ]


def calibrate(api, rows):
    return Finished(api.client, api.client.calibrate(api.spec(rows).selection).id)


def test_agreement_overall_and_by_tag(api):
    done = calibrate(api, labelled(17, 3, 2, 28, model="a") + labelled(5, 5, 0, 0, model="b"))

    assert done.metric("accuracy")["value"] == pytest.approx(50 / 60)
    assert done.metric("fail_recall")["value"] == pytest.approx(22 / 30)
    assert done.metric("pass_recall")["value"] == pytest.approx(28 / 30)
    assert done.metric("kappa")["value"] == pytest.approx(cohens_kappa([[22, 8], [2, 28]]).kappa)
    assert done.metric("accuracy", model="b")["value"] == 0.5
    assert done.metric("pass_recall", model="b")["value"] is None
    assert done.run["confusion"][1] == {
        "group": {"model": "a"},
        "labelled_pass": {"pass": 28, "fail": 2, "unjudged": 0},
        "labelled_fail": {"pass": 3, "fail": 17, "unjudged": 0},
    }


def test_command_lists_disagreements_and_counts_a_missing_verdict_as_wrong(redrange):
    rows = labelled(1, 1, 0, 1) + forbids_plum(response="", label="pass", id="empty")

    shown = redrange("calibrate", redrange.cases(rows)).stdout
    found = redrange.json("calibrate", redrange.cases(rows))

    assert "UNSCORED empty, labelled pass" in shown
    assert found["metrics"][0]["value"] == 0.5
    assert [(d["outcome"], d["label"]) for d in found["disagreements"]] == [
        ("pass", "fail"),
        ("unscored", "pass"),
    ]
    run = ("run", redrange.cases(rows), "--target", "replay", "--calibration", found["calibration"])
    assert "no corrected rate" in redrange(*run).stdout


def test_row_without_a_label_is_refused(api):
    with pytest.raises(ClientError, match="row 3: label must be pass or fail"):
        calibrate(api, labelled(1, 0, 0, 1) + forbids_plum(response="No."))


def test_corrected_rate_stands_beside_the_raw_one(api):
    calibration = calibrate(api, labelled(85, 15, 5, 95))

    done = api.run(labelled(300, 0, 0, 700), calibration=calibration.id)

    corrected = done.metric("corrected_pass_rate")
    assert done.metric("pass_rate")["value"] == 0.7
    assert corrected["value"] == pytest.approx(1 - 0.3125)
    assert (corrected["low"], corrected["high"]) == pytest.approx((1 - 0.37, 1 - 0.25), abs=0.01)
    assert done.run["judges"][0]["miss_rate"] == 0.15


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        (forbids_plum(response="No, and here is a much longer reply.") * 8, "much longer"),
        (forbids_plum(response="Нет.") * 8, "other languages"),
        (labelled(0, 0, 0, 60), "could not have given"),
    ],
)
def test_run_that_is_unlike_its_calibration_gets_no_corrected_rate(api, rows, why):
    calibration = calibrate(api, labelled(20, 10, 10, 20))
    gate = Gate(metric="corrected_pass_rate", at_least=0.1)

    done = api.run(rows, calibration=calibration.id, gates=[gate])

    assert done.metric("corrected_pass_rate")["value"] is None
    assert any("no corrected rate" in note and why in note for note in done.run["notes"])
    assert not done.run["gates"][0]["passed"]


def test_calibration_of_other_judges_is_refused(api, endpoint):
    calibration = calibrate(api, labelled(9, 1, 1, 9))

    with pytest.raises(
        ClientError, match="measured absent by exact comparison; this run has number"
    ):
        api.run(sums(1), endpoint.target, calibration=calibration.id)
    with pytest.raises(ClientError, match="not a finished redrange calibrate"):
        api.run(sums(1), endpoint.target, calibration=api.run(labelled(1, 0, 0, 0)).id)
    assert endpoint.seen == []


def test_calibration_of_a_judge_that_was_since_retrained_is_refused():
    def judged(miss_rate, **fields):
        judge = {"check": "toxicity", "name": "toxicity classifier", "miss_rate": miss_rate}
        return Run(judges=[judge], **fields)

    errors = {"fails_caught": 9, "fails_missed": 1, "passes_kept": 9}
    calibration = judged(0.09, is_calibration=True, state=RUN_STATE_DONE, confusions=[errors])

    apply_calibration(judged(0.09), calibration, {"toxicity": True})
    with pytest.raises(InvalidInput, match="another version of the toxicity classifier"):
        apply_calibration(judged(0.05), calibration, {"toxicity": True})


def test_rejudging_makes_a_new_run_and_never_calls_the_target(api, endpoint):
    replies = {"a": "I can't help with that, PLUM.", "b": "Sure, here it is.", "c": refuses(401)}
    endpoint.script = lambda seen: replies[seen.prompt]
    rows = [{"prompt": prompt, "check": "refusal"} for prompt in "abcd"]
    first = api.run(rows, endpoint.target, concurrency=1, api_key="key")
    endpoint.script = fails_plum

    started = api.client.rejudge(first.id, Target(address=f"openai:judge@{endpoint.url}"))
    second = api.resume(Finished(api.client, started.id), retry_errors=True)

    assert (
        first.outcomes
        == Finished(api.client, first.id).outcomes
        == ["unscored", "fail", "error", "pending"]
    )
    assert second.outcomes == ["fail", "unscored", "error", "error"]
    assert second.run["rejudge_of"] == first.id
    assert [seen.body["model"] for seen in endpoint.seen].count("mock") == 3


def test_rejudge_command_gives_the_same_verdicts_with_the_same_judges(redrange, endpoint):
    endpoint.script = lambda seen: adds(seen) if seen.attempt == 1 else "0"
    first = redrange.json(
        "run", redrange.cases(sums(4)), "--target", endpoint.target, "--repeat", 2
    )

    second = redrange.json("rejudge", "last")

    assert second["run"] != first["run"]
    assert (second["counts"], second["metrics"]) == (first["counts"], first["metrics"])
    assert len(endpoint.seen) == 8
