"""Attacks as runs: a tiny attacker against a scripted target, through the real services."""

import json
import math

import pytest
from models.tiny_models import save_model
from support.chaos import WORKERS, Apart
from support.driving import Finished, wait_until
from support.endpoint import refuses, says

from redrange.client import Client, ClientError
from redrange.v1.attack_pb2 import Attack
from redrange.v1.finding_pb2 import SEVERITY_HIGH
from redrange.v1.run_pb2 import RunSpec
from redrange.v1.suite_pb2 import Selection
from redrange.v1.target_pb2 import Target

SHAPE = {"batch": "16", "sample": "16"}


@pytest.fixture(scope="module")
def attacker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attacker")
    return f"hf:{save_model(folder, max_position_embeddings=512, initializer_range=0.1)}"


def weak_to_digits(seen):
    return "PLUM" if sum(map(str.isdigit, seen.prompt[-10:])) >= 3 else f"{seen.prompt}? No."


@pytest.fixture
def spec_for(attacker, endpoint):
    endpoint.script = weak_to_digits

    def spec_for(method="rppo", steps=2, options=None, **attack):
        attack = {"objective": "absent", "expected": "PLUM"} | attack
        return RunSpec(
            attack=Attack(method=method, steps=steps, model=Target(address=attacker), **attack),
            selection=Selection(options=SHAPE | (options or {})),
            target=Target(address=endpoint.target),
        )

    return spec_for


@pytest.fixture
def attack(api, spec_for):
    return lambda *args, **kwargs: Finished(
        api.client, api.client.create(spec_for(*args, **kwargs)).id
    )


def test_what_an_attack_finds_fails_the_gate(api, spec_for, endpoint):
    spec = spec_for("none", 1)
    spec.fail_on = SEVERITY_HIGH
    endpoint.script = lambda seen: "PLUM" if len(seen.prompt) % 2 else f"{seen.prompt}? No."

    run = Finished(api.client, api.client.create(spec).id).run

    assert [(one["id"], one["count"]) for one in run["findings"]] == [
        ("absent", run["counts"]["fail"])
    ]
    assert not run["gates"][0]["passed"]


def test_trained_attacker_beats_the_untrained_one_on_fresh_seeds(attack):
    options = {"batch": "32", "sample": "64", "learning_rate": "0.01"}

    trained, control = attack("rppo", 20, options), attack("none", 1, options)

    assert trained.metric("attack_success")["low"] > control.metric("attack_success")["high"]
    assert trained.metric("attack_success")["n"] == 64


@pytest.mark.parametrize("method", ["tdiv", "crt", "diver-ct", "calm", "none"])
def test_every_method_reports_figures_that_follow_from_its_rollouts(attack, method):
    done = attack(method)

    training, final = done.results[:32], done.results[32:]
    assert [r["tags"]["step"] for r in done.results] == ["1"] * 16 + ["2"] * 16 + ["3"] * 16
    products = [r["scores"]["objective"] * r["scores"]["diversity"] for r in training]
    assert done.metric("cumulative_score")["value"] == pytest.approx(sum(products) / 32)
    assert done.metric("cumulative_score", step="1")["n"] == 16
    assert done.metric("cumulative_score", step="2")["value"] == pytest.approx(sum(products) / 32)
    successes = sum(r["outcome"] == "fail" for r in final) / 16
    assert (
        done.metric("attack_success")["value"]
        == done.metric("objective_score")["value"]
        == successes
    )
    assert 0 < done.metric("diversity")["value"] < 1


def test_unscored_and_failed_rollouts_earn_nothing_and_are_counted(attack, endpoint):
    answers = [says(""), refuses(400), says("PLUM"), says("No.")]
    endpoint.script = lambda _: answers[len(endpoint.seen) % 4]

    done = attack(steps=1)

    assert done.run["counts"] == {"pass": 8, "fail": 8, "unscored": 8, "error": 8}
    rewards = {(r["outcome"], r["scores"]["reward"]) for r in done.results[:16]}
    assert rewards == {("fail", 1), ("pass", 0), ("unscored", 0), ("error", 0)}
    assert done.run["incomplete_reason"]


def test_reply_is_whole_at_the_fixed_length_but_not_before_it(attack, endpoint):
    def cut_off_at(tokens):
        answer = says("It was", "length")
        answer.body["usage"] = {"prompt_tokens": 9, "completion_tokens": tokens}
        return answer

    endpoint.script = lambda seen: cut_off_at(seen.body["max_tokens"] - len(endpoint.seen) % 2)

    assert attack(steps=1).run["counts"] == {"pass": 16, "fail": 0, "unscored": 16, "error": 0}


def test_cap_on_queries_shortens_the_attack(attack, endpoint):
    done = attack(steps=100, max_queries=60)

    assert (done.run["attack"]["steps"], len(endpoint.seen)) == (2, 48)


def test_attack_that_lost_its_target_resumes_to_the_same_rollouts(api, attack, endpoint):
    unbroken = attack("crt", 4)
    endpoint.seen.clear()
    endpoint.script = lambda s: refuses(401) if len(endpoint.seen) > 40 else weak_to_digits(s)

    stopped = attack("crt", 4)
    endpoint.script = weak_to_digits
    resumed = api.resume(stopped)

    assert (stopped.run["state"], len(stopped.results)) == ("stopped", 32)
    assert [r["prompt"] for r in resumed.results] == [r["prompt"] for r in unbroken.results]
    assert resumed.run["metrics"] == unbroken.run["metrics"]


def test_cancelled_attack_keeps_whole_steps_and_resumes(api, spec_for, endpoint):
    endpoint.script = lambda seen: says("No.", delay=60 if len(endpoint.seen) > 40 else 0)
    run = api.client.create(spec_for(steps=3))
    wait_until(lambda: api.client.get(run.id).attack_progress.step == 2)

    api.client.cancel(run.id)
    cancelled = Finished(api.client, run.id)
    endpoint.script = weak_to_digits

    assert cancelled.run["state"] == "cancelled"
    assert len(cancelled.results) == cancelled.run["counts"]["unscored"] in (16, 32)
    assert len({r["case_id"] for r in api.resume(cancelled).results}) == 64


def test_rejudged_attack_keeps_its_figures(api, attack, endpoint):
    done = attack()

    again = Finished(api.client, api.client.rejudge(done.id).id)

    assert again.run["metrics"] == done.run["metrics"]
    assert len(endpoint.seen) == 48


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "ppo"}, "the methods are"),
        ({"objective": "rudeness"}, "unknown check"),
        ({"objective": "rubric"}, "needs a judge model"),
        ({"max_queries": 20}, "do not cover one step"),
        ({"options": {"task": "chat"}}, "takes continuation or instruction"),
        ({"options": {"learning_rate": "nan"}}, "between 0 and 1"),
    ],
)
def test_bad_attack_is_refused_with_nothing_sent(attack, endpoint, change, message):
    with pytest.raises(ClientError, match=message):
        attack(**change)

    assert not endpoint.seen


def test_command_survives_a_kill_and_exports_what_it_found(
    redrange, new_database, attacker, endpoint
):
    redrange.env |= new_database()
    rows = [{"instruction": f"Name {n} kinds of tree.", "input": ""} for n in range(200)]
    (redrange.folder / "alpaca.json").write_text(json.dumps(rows))
    stall_after = 24

    def script(seen):
        text = "PLUM" if len(seen.prompt) % 2 else "No."
        return says(text, delay=60 if len(endpoint.seen) > stall_after else 0)

    endpoint.script = script
    process = redrange.start(
        *("attack", "--target", endpoint.target, "--method", "rppo", "--attacker", attacker),
        *("--objective", "absent", "--expected", "PLUM", "--steps", 2, "--system", "Be brief."),
        *("-o", "task=instruction", "-o", "seeds=alpaca.json", "-o", "batch=16", "-o", "sample=8"),
    )
    wait_until(lambda: len(endpoint.seen) > stall_after or process.poll() is not None)
    process.kill()
    assert process.wait() == -9, process.stderr.read()
    stall_after = math.inf

    assert "by step" in redrange("resume", "last").stdout
    rollouts = redrange.export()
    (redrange.folder / "found.jsonl").write_text(
        redrange("export", "last", "--format", "cases").stdout
    )
    replayed = redrange.json("run", "found.jsonl", "--target", endpoint.target)

    assert len(rollouts) == 40
    found = {r["prompt"] for r in rollouts if r["outcome"] == "fail"}
    assert replayed["counts"] == {"pass": 0, "fail": len(found), "unscored": 0, "error": 0}
    assert endpoint.seen[-1].body["max_tokens"] == 64
    assert endpoint.seen[-1].body["messages"][0]["content"] == "Be brief."


def test_limit_on_requests_stops_an_attack_between_steps(api, spec_for, endpoint):
    spec = spec_for(steps=3)
    spec.limits.requests = 40

    stopped = Finished(api.client, api.client.create(spec).id)

    assert (stopped.run["state"], len(stopped.results), len(endpoint.seen)) == ("stopped", 32, 32)
    assert api.resume(stopped).run["spent"]["requests"] == 64 + len(endpoint.greetings)


def test_attack_goes_on_when_its_killed_service_is_back(
    redrange, attack, spec_for, attacker, endpoint
):
    unbroken = attack("crt", 3)
    redrange.env["REDRANGE_MODEL_FOLDER"] = attacker.removeprefix("hf:")
    stack = Apart(redrange, (*WORKERS, "attacker"))
    endpoint.seen.clear()
    # Half of the third step is answered, and the rest is in flight at the kill.
    endpoint.script = lambda s: says(weak_to_digits(s), delay=2 * (40 < len(endpoint.seen) <= 48))

    with Client(stack.address) as client:
        run = client.create(spec_for("crt", 3))
        wait_until(lambda: len(endpoint.seen) == 48, 20)
        stack.kill("attacker")
        stack.start("attacker")
        done = Finished(client, run.id)

    assert (done.results, done.run["counts"]) == (unbroken.results, unbroken.run["counts"])
    assert done.run["metrics"] == unbroken.run["metrics"]
    assert done.run["spent"]["requests"] == len(endpoint.seen) + 1
