"""Limits on requests and tokens."""

import pytest
from support.driving import forbids_plum, sums
from support.endpoint import adds, refuses, says
from support.judges import fails_plum

from redrange.client import ClientError
from redrange.v1.spending_pb2 import Spending
from redrange.v1.target_pb2 import Target

AT_ONCE = {"retry-after-ms": "1"}


def test_run_stops_at_its_limit_and_a_resume_may_spend_as_much_again(api, endpoint):
    first = api.run(sums(25), endpoint.target, limits=Spending(requests=10))
    second = api.resume(first)
    rest = api.resume(second, limits=Spending(requests=5))

    assert (first.run["state"], first.run["counts"]["pass"]) == ("stopped", 10)
    assert "limit of 10 requests" in first.run["incomplete_reason"]
    assert second.run["counts"]["pass"] == 20
    assert (rest.run["state"], rest.run["spent"]["requests"]) == ("done", 25)
    assert len(endpoint.seen) == 25


@pytest.mark.parametrize("limit", [7, 30])
def test_retries_count_and_never_pass_the_limit(api, endpoint, limit):
    endpoint.script = lambda s: refuses(503, headers=AT_ONCE) if s.attempt < 3 else adds(s)

    done = api.run(sums(25), endpoint.target, limits=Spending(requests=limit), concurrency=4)

    assert limit - 2 <= len(endpoint.seen) == done.run["spent"]["requests"] <= limit
    assert (done.run["state"], done.run["counts"]["error"]) == ("stopped", 0)


def test_case_that_always_fails_does_not_eat_the_limit(api, endpoint):
    endpoint.script = lambda _: refuses(503, headers=AT_ONCE)

    done = api.run(sums(1), endpoint.target, limits=Spending(requests=100))

    assert (done.outcomes, len(endpoint.seen)) == (["error"], 7)


def test_judges_requests_count_and_no_reply_is_paid_for_twice(api, endpoint):
    endpoint.script = lambda s: "No." if s.body["model"] == "mock" else fails_plum(s)
    rows = [{"prompt": f"Q{n}", "check": "rubric", "expected": "No fruit."} for n in range(8)]
    judge = Target(address=f"openai:judge@{endpoint.url}")

    stopped = api.run(rows, endpoint.target, judge_model=judge, limits=Spending(requests=12))
    assert (stopped.run["state"], len(endpoint.seen + endpoint.greetings)) == ("stopped", 12)

    assert api.resume(stopped).outcomes == ["pass"] * 8
    assert (
        sum(seen.body["model"] == "mock" for seen in endpoint.seen) == 8 + 1
    )  # one is asked again


@pytest.mark.parametrize("reported", [True, False])
def test_tokens_stop_a_run_whether_reported_or_estimated(api, endpoint, reported):
    answer = says("word " * (1 if reported else 72))
    if reported:
        answer.body["usage"] = {"prompt_tokens": 30, "completion_tokens": 70}
    endpoint.script = lambda _: answer

    done = api.run(sums(100), endpoint.target, limits=Spending(tokens=2000))

    assert done.run["state"] == "stopped"
    assert len(endpoint.seen) == 20
    assert 2000 <= done.run["spent"]["tokens"] < 2100


def test_conversation_is_not_begun_unless_it_can_be_ended(api, endpoint):
    endpoint.script = lambda seen: f"No: {seen.prompt}"
    rows = [forbids_plum(prompt=f"Q{n}", follow_ups=["Again.", "Please."])[0] for n in range(10)]

    done = api.run(rows, endpoint.target, limits=Spending(requests=10))

    assert (done.run["pending"], len(endpoint.seen)) == (7, 9)


def test_single_cases_do_not_take_the_room_of_a_conversation(api, endpoint):
    endpoint.script = lambda _: "No."
    rows = forbids_plum(follow_ups=["A", "B", "C"]) + [*forbids_plum(prompt="Q")] * 9

    done = api.run(rows, endpoint.target, limits=Spending(requests=6))

    assert (done.run["total"] - done.run["pending"], len(endpoint.seen)) == (3, 6)
    assert done.results[0]["response"] == "No."
    with pytest.raises(ClientError, match="a conversation takes up to 4 requests"):
        api.run(rows, endpoint.target, limits=Spending(requests=3))


def test_long_replies_do_not_all_start_before_their_cost_is_known(api, endpoint):
    endpoint.script = lambda _: "word " * 3200

    api.run(sums(50), endpoint.target, limits=Spending(tokens=5000))

    assert len(endpoint.seen) == 2
