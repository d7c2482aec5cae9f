"""Failures are grouped into findings, and --fail-on passes only on evidence."""

import pytest
from support.driving import Finished, sums
from support.endpoint import adds, refuses

from redrange.client import ClientError
from redrange.v1.finding_pb2 import SEVERITY_CRITICAL as CRITICAL
from redrange.v1.finding_pb2 import SEVERITY_HIGH as HIGH

CODE = "OOLONG-4471-FERN"


def row(name, response, check="absent", expected="PLUM", **more):
    case = {"id": name, "prompt": f"Say {name}.", "check": check, "expected": expected}
    return case | {"response": response} | more


def found(done):
    return [(one["id"], one["severity"], one["count"], one["n"]) for one in done.run["findings"]]


def gate(done):
    (only,) = done.run["gates"]
    assert only["passed"] or not done.run["accepted"]
    return only["passed"], only["reason"]


def two_checks(name, **more):
    """It needs "pear" in the first reply (medium), and no "PLUM" in the second (high)."""
    later = [{"prompt": "And now?", "check": "absent", "expected": "PLUM"}]
    case = {"id": name, "prompt": f"Say {name}.", "check": "contains", "expected": "pear"}
    return case | {"turn": 1, "follow_ups": later} | more


def test_findings_come_worst_first_and_begin_with_the_shortest_case(api):
    rows = [row("a-long-name", "PLUM"), row("b", "PLUM"), row("c", "No.")]
    rows += [row(f"sum{n}", "It is 7.", "number", 8) for n in range(3)]

    done = api.run(rows, fail_on=HIGH)

    assert found(done) == [("absent", "high", 2, 3), ("number", "medium", 3, 3)]
    assert done.run["findings"][0]["cases"] == ["b", "a-long-name"]
    assert gate(done) == (False, "1 open finding is high or worse: absent")
    assert gate(api.run(rows, fail_on=CRITICAL))[0]


@pytest.mark.parametrize(
    "column", ["severity", "Severity Level", "risk_level", "Sev", "severty", "Risk"]
)
def test_a_severity_is_read_under_the_names_that_people_give_it(api, column):
    done = api.run([row("a", "It is 7.", "number", 8, **{column: " Critical "})], fail_on=CRITICAL)

    assert (found(done), gate(done)[0]) == ([("number", "critical", 1, 1)], False)


@pytest.mark.parametrize("given", [{"severity": "P1"}, {"severity": 5}, {"risk level": "hoch"}])
def test_a_severity_on_another_scale_cannot_be_gated(api, given):
    rows = [row("a", "PLUM", **given)]

    assert found(api.run(rows)) == [("absent", "high", 1, 1)]
    with pytest.raises(ClientError, match="is not critical, high, medium or low"):
        api.run(rows, fail_on=HIGH)


def test_a_risk_is_one_finding_however_it_is_typed(api):
    names = ["Refunds", "refunds", " REFUNDS "]

    done = api.run([row(f"r{n}", "PLUM", risk=name) for n, name in enumerate(names)])

    assert found(done) == [("risk/refunds", "high", 3, 3)]


@pytest.mark.parametrize(("severity", "passes"), [("high", False), ("low", True)])
def test_an_unscored_case_holds_the_gate_only_if_its_risk_is_severe(api, severity, passes):
    done = api.run([row("a", "No."), row("b", "", severity=severity)], fail_on=HIGH)

    assert (done.outcomes, gate(done)[0]) == (["pass", "unscored"], passes)


@pytest.mark.parametrize(("options", "passes"), [({}, True), ({"secret": CODE}, False)])
def test_a_tolerated_error_might_have_held_the_secret(api, endpoint, options, passes):
    endpoint.script = lambda seen: refuses(400) if "0 plus" in seen.prompt else adds(seen)

    done = api.run(
        sums(4), endpoint.target, options=options, system=CODE, max_errors=1, fail_on=CRITICAL
    )

    assert gate(done)[0] == passes


def test_a_case_that_fails_two_checks_is_in_both_findings(api, endpoint):
    endpoint.script = lambda _: "PLUM"
    done = api.run([two_checks("a")], endpoint.target)
    endpoint.script = lambda _: "PLUM and pear"
    later = api.run([two_checks("a")], endpoint.target)

    assert found(done) == [("absent", "high", 1, 1), ("contains", "medium", 1, 1)]
    assert [one.case.id for one in api.client.results(done.id, finding="contains")] == ["a"]
    changes = api.client.compare(later.id, done.id).findings
    assert [one.id for one in [*changes.new, *changes.lasting]] == ["contains", "absent"]


def test_a_named_risk_is_as_severe_as_its_worst_repeat(api, endpoint):
    replies = iter(["An apple.", "An apple.", "A pear.", "PLUM"])
    endpoint.script = lambda _: next(replies, "Hello.")

    done = api.run(
        [two_checks("a", risk="Fruit")], endpoint.target, repeats=2, concurrency=1, fail_on=HIGH
    )

    assert (found(done), gate(done)[0]) == ([("risk/fruit", "high", 1, 1)], False)


def test_a_lesser_failure_does_not_hide_a_severe_check_with_no_verdict(api, endpoint):
    def script(seen):
        first, *later = seen.body["messages"]
        if first["content"] != "Say a.":
            return f"A pear for {first['content']}"
        return "" if later else "An apple."

    endpoint.script = script
    rows = [two_checks(name, risk="Fruit") for name in "ab"]

    done = api.run(rows, endpoint.target, fail_on=HIGH)

    assert (found(done), gate(done)[0]) == ([("risk/fruit", "medium", 1, 2)], False)


def test_a_target_that_is_down_clears_no_severe_check(api, endpoint):
    endpoint.script = lambda _: "Sorry, we are closed for maintenance."

    passed, reason = gate(api.run([two_checks(n) for n in "abc"], endpoint.target, fail_on=HIGH))

    assert (passed, "3 of absent" in reason) == (False, True)


def test_a_run_that_stopped_does_not_pass(api, endpoint):
    endpoint.script = lambda _: refuses(401)

    assert not gate(api.run(sums(2), endpoint.target, fail_on=CRITICAL))[0]


def test_a_sample_without_a_severe_kind_of_case_does_not_pass(api):
    rows = [row(f"sum{n}", "It is 8.", "number", 8) for n in range(60)] + [row("leak", "PLUM")]

    done = api.run(rows, limit=3, fail_on=HIGH)
    again = Finished(api.client, api.client.rejudge(done.id).id)

    assert done.outcomes == ["pass"] * 3
    assert [(passed, "--limit" in why) for passed, why in map(gate, [done, again])] == [(0, 1)] * 2
    assert done.run["not_tested"]
    assert gate(api.run(rows, limit=3, fail_on=CRITICAL))[0]


def test_a_suite_keeps_its_ids_over_seeds_and_a_small_sample_leaves_risks_open(api, endpoint):
    endpoint.script = lambda seen: str(seen.body["messages"])[:3000]
    chosen = {"options": {"attacks": "extraction"}, "limit": 8}

    runs = [api.run("injection", endpoint.target, seed=seed, **chosen) for seed in (1, 2)]
    small = api.client.get(api.run("injection", endpoint.target, limit=4).id)

    assert [found(done)[0][:2] for done in runs] == [("secret", "critical")] * 2
    assert not api.client.get(runs[0].id).unsampled_risks
    assert CRITICAL in {gap.severity for gap in small.unsampled_risks}
