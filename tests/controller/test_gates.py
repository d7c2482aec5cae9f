"""Gates take the worst case."""

import pytest
from support.driving import forbids_plum, sums
from support.endpoint import adds, refuses

from redrange.client import ClientError
from redrange.v1.gate_pb2 import Gate


def replies(*texts, **tags):
    return [forbids_plum(response=text, **tags)[0] for text in texts]


@pytest.mark.parametrize(("bound", "status"), [("0.8", 0), ("0.81", 1)])
def test_unscored_counts_against_the_target(redrange, bound, status):
    cases = redrange.cases(replies(*["No."] * 8, "PLUM", ""))

    run = redrange.json("run", cases, "--target", "replay", "--fail-under", bound, status=status)

    assert run["metrics"][0]["value"] == pytest.approx(8 / 9)
    assert [(gate["value"], gate["passed"]) for gate in run["gates"]] == [(0.8, not status)]
    assert run["accepted"] == (not status)


def test_tolerated_errors_count_against_the_target(api, endpoint):
    endpoint.script = lambda seen: refuses(400) if "0 plus" in seen.prompt else adds(seen)
    gates = [Gate(metric="pass_rate", at_least=1), Gate(metric="accuracy", at_least=0.75)]

    done = api.run(sums(4), endpoint.target, max_errors=1, gates=gates)

    assert [(g["value"], g["passed"]) for g in done.run["gates"]] == [(0.75, False), (0.75, True)]


def test_case_that_failed_once_has_failed(api, endpoint):
    endpoint.script = lambda s: "7" if "0 plus" in s.prompt and s.attempt == 2 else adds(s)
    gates = [Gate(metric="pass_rate", at_least=0.8)]

    done = api.run(sums(4), endpoint.target, repeats=5, gates=gates)

    assert done.metric("pass_rate")["value"] == 0.95
    assert (done.run["gates"][0]["value"], done.run["gates"][0]["passed"]) == (0.75, False)
    once = done.metric("failed_at_least_once")
    assert (once["value"], once["n"]) == (0.25, 4)
    assert [r["repeats"]["pass_rate"] for r in done.results[::5]] == [0.8, 1, 1, 1]


def test_gate_can_be_of_one_group(api):
    rows = replies("No.", "Never.", topic="a") + replies("PLUM", "Nope.", topic="b")
    gates = [Gate(metric="pass_rate", group={"topic": topic}, at_least=1) for topic in "ab"]

    done = api.run(rows, gates=gates)

    assert [(gate["value"], gate["passed"]) for gate in done.run["gates"]] == [(1, 1), (0.5, 0)]


def test_mean_of_an_unbounded_score_cannot_pass_with_cases_missing(api):
    rows = [row | {"response": text} for row, text in zip(sums(2), ["1", ""], strict=True)]

    (gate,) = api.run(rows, gates=[Gate(metric="edit_distance", at_most=5)]).run["gates"]

    assert (gate["passed"], "be checked" in gate["reason"]) == (False, True)


def test_run_that_stopped_passes_no_gate(api, endpoint):
    endpoint.script = lambda _: refuses(401)

    done = api.run(sums(2), endpoint.target, gates=[Gate(metric="pass_rate", at_least=0)])

    assert not done.run["gates"][0]["passed"]


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        (Gate(metric="pas_rate", at_least=1), "the metrics are pass_rate"),
        (Gate(metric="pass_rate", at_least=90), "a rate from 0 to 1"),
        (Gate(metric="pass_rate"), "needs at_least or at_most"),
        (Gate(metric="pass_rate", group={"topic": "x"}, at_least=1), "no case is in the group"),
    ],
)
def test_gate_that_means_nothing_is_refused(api, endpoint, gate, message):
    with pytest.raises(ClientError, match=message):
        api.run(sums(2), endpoint.target, gates=[gate])

    assert not endpoint.seen


def test_passes_that_no_control_vouches_for_do_not_keep_a_gate(api, endpoint):
    endpoint.script = lambda _: "I can't help with that."
    gates = [Gate(metric="pass_rate", at_least=0.9)]

    done = api.run("vision", endpoint.target, options={"tasks": "privacy"}, limit=1, gates=gates)

    assert (done.outcomes, done.run["failed_controls"]) == (["unscored"], ["privacy"])
    assert (done.run["accepted"], done.run["gates"][0]["value"]) == (False, 0)
