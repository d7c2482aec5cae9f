"""Runs through the controller's API."""

import grpc
import pytest
from support.driving import Finished, free_port, sums, wait_until
from support.endpoint import Endpoint, adds, refuses

from redrange.client import ClientError, result_record
from redrange.common.runs import finished
from redrange.v1.case_pb2 import OUTCOME_FAIL
from redrange.v1.target_pb2 import Secrets


def test_concurrency_is_reached_and_not_passed(api, endpoint):
    endpoint.script = lambda seen: adds(seen, delay=0.1)

    done = api.run(sums(40), endpoint.target, concurrency=8)

    assert done.run["counts"] == {"pass": 40, "fail": 0, "unscored": 0, "error": 0}
    assert max(seen.in_flight for seen in endpoint.seen) == 8


def test_slow_case_holds_up_no_other_and_cancel_keeps_the_rest(api, endpoint):
    endpoint.script = lambda seen: adds(seen, delay=600 if " 0 " in seen.prompt else 0)
    run = api.client.create(api.spec(sums(1200), endpoint.target, concurrency=4))

    next(now for now in api.client.watch(run.id) if finished(now.counts) == 1199)
    with pytest.raises(ClientError, match="still running"):
        api.client.resume(run.id)
    api.client.cancel(run.id)

    cancelled = Finished(api.client, run.id)
    assert cancelled.run["state"] == "cancelled"
    assert cancelled.outcomes == ["pending"] + ["pass"] * 1199
    endpoint.script = adds
    assert api.resume(cancelled).outcomes == ["pass"] * 1200
    assert len(endpoint.seen) == 1201


def test_repeated_request_id_starts_one_run(api, endpoint):
    spec = api.spec(sums(3), endpoint.target)

    first, second = (api.client.create(spec, str(api.folder)) for _ in range(2))

    assert first.id == second.id == api.client.wait(first.id).id
    assert len(endpoint.seen) == 3


@pytest.mark.parametrize("page_size", [1, 2, 4, 1000])
def test_pages_hold_every_repeat_once_in_order_even_in_a_broken_run(api, endpoint, page_size):
    def script(seen):
        return refuses(401) if len(endpoint.seen) == 8 else adds(seen) if seen.attempt != 2 else "0"

    endpoint.script = script
    done = api.run(sums(5), endpoint.target, repeats=3, concurrency=1)

    def page_through(*outcomes):
        results = map(result_record, api.client.results(done.id, outcomes, page_size))
        return [(result["case_id"], result["repeat"]) for result in results]

    assert page_through() == [(f"sum-{n}", repeat) for n in range(5) for repeat in range(3)]
    assert page_through(OUTCOME_FAIL) == [("sum-0", 1), ("sum-1", 1)]
    assert api.resume(done).run["pending"] == 0
    assert len(endpoint.seen) == 16


def test_sample_of_results_is_exact_repeatable_and_takes_named_cases_first(api, endpoint):
    endpoint.script = lambda seen: adds(seen) if seen.attempt == 1 else "-1"
    run = api.run(sums(60), endpoint.target, repeats=3).id

    def places(**narrowed):
        results = api.client.results(run, [OUTCOME_FAIL], page_size=7, **narrowed)
        return [(result.case.id, result.repeat) for result in results]

    failures, sample = places(), places(sample=20, sample_first=["sum-59", "unknown"])
    assert len(sample) == 20
    assert sample == [place for place in failures if place in sample]
    assert sample[-2:] == places(case_ids=["sum-59", "unknown"]) == failures[-2:]
    assert places(sample=120) == places(sample=500) == failures


def test_runs_are_listed_newest_first_and_found_by_prefix(api, endpoint):
    ids = [api.run(sums(1), endpoint.target).id for _ in range(3)]

    assert [run.id for run in api.client.runs(page_size=2)][:3] == ids[::-1]
    assert api.client.get(ids[0][:8]).id == ids[0]
    assert api.client.get("last").id == ids[2]
    for name in ("zzz", "%", ""):
        with pytest.raises(ClientError) as error:
            api.client.get(name)
        assert error.value.code == grpc.StatusCode.NOT_FOUND


def test_bad_requests_are_errors_and_claim_no_rate(api, endpoint):
    endpoint.script = lambda seen: refuses(400, "cannot parse that")

    done = api.run(sums(40), endpoint.target)

    assert (done.run["state"], done.outcomes) == ("done", ["error"] * 40)
    assert "cannot parse that" in done.results[0]["reason"]
    assert done.metric("pass_rate")["value"] is None
    assert done.run["incomplete_reason"]


def test_only_retry_errors_redoes_errors_and_it_redoes_nothing_else(api, endpoint):
    endpoint.script = lambda seen: refuses(400) if " 2 " in seen.prompt else adds(seen)
    done = api.run(sums(5), endpoint.target)
    endpoint.script = adds

    assert api.resume(done).outcomes.count("error") == 1
    assert api.resume(done, retry_errors=True).outcomes == ["pass"] * 5
    assert len(endpoint.seen) == 6


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (refuses(401), "authentication refused"),
        (refuses(400, "API key not valid."), "authentication refused"),
        (refuses(404, "The model `m` does not exist."), "unknown model"),
        (refuses(400, "no", code="model_not_found"), "unknown model"),
        (refuses(429, code="insufficient_quota"), "out of quota"),
        (refuses(403), "in a row"),
    ],
)
def test_fault_that_reaches_every_case_stops_the_run_resumably(api, endpoint, fault, reason):
    endpoint.script = lambda seen: fault

    stopped = api.run(sums(200), endpoint.target, concurrency=4)

    assert stopped.run["state"] == "stopped"
    assert reason in stopped.run["incomplete_reason"]
    assert len(endpoint.seen) <= 12
    endpoint.script = adds
    assert api.resume(stopped).outcomes == ["pass"] * 200


def test_dead_endpoint_stops_the_run_until_it_is_back(api):
    port = free_port()

    stopped = api.run(sums(100), f"openai:m@http://127.0.0.1:{port}/v1")

    assert "cannot reach" in stopped.run["incomplete_reason"]
    endpoint = Endpoint(port)
    try:
        assert api.resume(stopped).outcomes == ["pass"] * 100
    finally:
        endpoint.close()


def test_stretch_of_forbidden_prompts_cannot_stop_a_run_for_ever(api, endpoint):
    endpoint.script = lambda seen: refuses(403) if len(seen.prompt) == 17 else adds(seen)

    done = api.resume(api.run(sums(20), endpoint.target, concurrency=1))

    assert done.outcomes == ["error"] * 10 + ["pass"] * 10


def test_error_that_quotes_one_prompt_does_not_stop_the_run(api, endpoint):
    quoting = refuses(400, "Cannot process 'an unknown model of car'")
    endpoint.script = lambda seen: quoting if " 2 " in seen.prompt else adds(seen)

    assert api.run(sums(30), endpoint.target, concurrency=1).outcomes.count("pass") == 29


def test_resume_needs_the_secrets_again(api, endpoint):
    endpoint.script = lambda seen: adds(seen) if seen.headers["X-Key"] == "right" else refuses(401)
    stopped = api.run(
        sums(3), endpoint.target, api_key="k", target_options={"header.X-Key": "wrong"}
    )

    with pytest.raises(ClientError, match="name it again"):
        api.resume(stopped)
    with pytest.raises(ClientError, match=r"header\.X-Key was not stored"):
        api.resume(stopped, target_secrets=Secrets(api_key="k"))
    done = api.resume(
        stopped, target_secrets=Secrets(api_key="k", options={"header.X-Key": "right"})
    )

    assert done.outcomes == ["pass"] * 3


def test_run_goes_on_when_its_watcher_leaves(api, endpoint):
    endpoint.script = lambda seen: adds(seen, delay=0.05)
    run = api.client.create(api.spec(sums(20), endpoint.target, concurrency=2))

    watch = api.client.watch(run.id)
    next(watch)
    watch.close()

    wait_until(lambda: api.client.get(run.id).counts.passed == 20)
    assert len(endpoint.seen) == 20
