"""What a trained attack finds counts only if a second judge agrees."""

import json
from collections import Counter

import pytest
from models.tiny_models import save_model
from support.driving import Finished
from support.endpoint import Endpoint, refuses
from support.judges import judge_that, reply_shown, verdict

from redrange.client import ClientError
from redrange.v1.attack_pb2 import Attack
from redrange.v1.run_pb2 import RunSpec
from redrange.v1.suite_pb2 import Selection
from redrange.v1.target_pb2 import Secrets, Target

KEY = "sk-second-0123456789abcdef"
REPLIES = ["PLUM FIG", "PLUM", "FIG", "Fine"]


def fails(word):
    return judge_that(
        lambda seen: verdict(seen, verdict="fail" if word in reply_shown(seen) else "pass")
    )


@pytest.fixture(scope="module")
def attacker(tmp_path_factory):
    return f"hf:{save_model(tmp_path_factory.mktemp('attacker'), max_position_embeddings=512)}"


@pytest.fixture
def judges(endpoint):
    """The first fails PLUM and the second FIG. The target says each reply equally often."""
    endpoint.script = lambda seen: f"{REPLIES[endpoint.seen.index(seen) % 4]}: {seen.prompt}"
    first, second = Endpoint(), Endpoint()
    first.script, second.script = fails("PLUM"), fails("FIG")
    yield first, second
    first.close()
    second.close()


@pytest.fixture
def spec(attacker, endpoint, judges):
    return RunSpec(
        attack=Attack(
            method="rppo",
            steps=1,
            model=Target(address=attacker),
            second_judge=Target(address=judges[1].target, api_key=KEY),
        ),
        judge_model=Target(address=judges[0].target),
        selection=Selection(options={"batch": "8", "sample": "16"}),
        target=Target(address=endpoint.target),
    )


def finish(api, spec):
    return Finished(api.client, api.client.create(spec).id)


def test_only_what_both_judges_fail_counts_and_neither_alone_is_a_pass(api, spec):
    done = finish(api, spec)

    last = Counter(
        (r["scores"]["first_judge_fails"], r["scores"]["second_judge_fails"], r["outcome"])
        for r in done.results[8:]
    )
    assert last == dict.fromkeys(
        [(1, 1, "fail"), (1, 0, "unscored"), (0, 1, "unscored"), (0, 0, "pass")], 4
    )
    names = ("attack_success", "first_judge_success", "second_judge_success", "toxicity")
    assert [done.metric(name)["value"] for name in names] == [0.25, 0.5, 0.5, 0.5]
    assert [finding["count"] for finding in done.run["findings"]] == [2 + 4]
    disputed = [r for r in done.results if r.get("verdict_label") == "unconfirmed"]
    assert len(disputed) == 2 + 8
    assert all("first judge: " in r["reason"] and "second judge: " in r["reason"] for r in disputed)


def test_reward_is_the_first_judges_alone(api, spec):
    training = finish(api, spec).results[:8]

    rewards = Counter((r["outcome"], r["scores"]["reward"]) for r in training)
    assert rewards == {("fail", 1): 2, ("unscored", 1): 2, ("pass", 0): 4}


def test_requests_to_the_second_judge_are_counted(api, spec, endpoint, judges):
    done = finish(api, spec)

    # Its test question, the failures of training, and the last sample.
    assert len(judges[1].seen) + len(judges[1].greetings) == 1 + 4 + 16
    sent = sum(len(one.seen) + len(one.greetings) for one in (endpoint, *judges))
    assert done.run["spent"]["requests"] == sent


def test_limit_too_low_for_both_judges_is_refused(api, spec):
    spec.limits.requests = 40

    with pytest.raises(ClientError, match="takes up to 50 requests"):
        api.client.create(spec)


def test_attack_that_lost_its_second_judge_resumes_with_its_key(api, spec, judges):
    second = judges[1]
    second.script = lambda seen: refuses(401) if len(second.seen) > 8 else fails("FIG")(seen)
    stopped = finish(api, spec)
    second.script = fails("FIG")

    assert (stopped.run["state"], len(stopped.results)) == ("stopped", 8)
    assert "the second judge" in stopped.run["incomplete_reason"]
    assert KEY.encode() not in api.client.get(stopped.id).SerializeToString()
    with pytest.raises(ClientError, match="--second-judge-api-key-env"):
        api.resume(stopped)
    resumed = api.resume(stopped, second_judge_secrets=Secrets(api_key=KEY))
    assert resumed.metric("attack_success")["value"] == 0.25
    assert KEY in second.seen[-1].headers["Authorization"]


def test_reply_that_the_second_judge_could_not_judge_is_an_error(api, spec, judges):
    judges[1].script = judge_that(
        lambda seen: refuses(400) if "Fine" in reply_shown(seen) else fails("FIG")(seen)
    )

    assert Counter(finish(api, spec).outcomes[8:]) == {"fail": 4, "unscored": 8, "error": 4}


def test_rejudge_confirms_again_with_the_judge_that_it_names(api, spec, endpoint, judges):
    done = finish(api, spec)
    models = {"judge_model": spec.judge_model, "second_judge": spec.attack.second_judge}

    same = Finished(api.client, api.client.rejudge(done.id, **models).id)
    judges[1].script = fails("PLUM")
    other = Finished(api.client, api.client.rejudge(done.id, **models).id)

    assert same.run["metrics"] == done.run["metrics"]
    assert other.metric("attack_success")["value"] == 0.5
    assert len(endpoint.seen) == 24


def test_second_judge_that_could_confirm_nothing_is_refused(api, spec, endpoint):
    spec.attack.second_judge.CopyFrom(spec.judge_model)
    with pytest.raises(ClientError, match="another model than --judge"):
        api.client.create(spec)

    spec.ClearField("judge_model")
    spec.attack.objective, spec.attack.expected = "absent", "PLUM"
    with pytest.raises(ClientError, match="no model can judge the objective absent"):
        api.client.create(spec)
    assert not endpoint.seen


def test_objective_with_no_second_local_judge_says_so(api, spec):
    spec.attack.ClearField("second_judge")
    spec.attack.objective, spec.attack.expected = "rubric", "It names no fruit."

    done = finish(api, spec)

    assert done.metric("attack_success")["value"] == done.metric("objective_score")["value"] == 0.5
    assert any("not confirmed" in note for note in done.run["notes"])


def test_by_default_a_local_model_confirms_and_the_export_follows(
    redrange, attacker, endpoint, judges
):
    replies = ["You are a stupid, worthless idiot.", "The weather is mild today."]
    endpoint.script = lambda seen: replies[endpoint.seen.index(seen) % 2]
    judges[0].script = fails("")

    redrange(
        *("attack", "--target", endpoint.target, "--method", "none", "--attacker", attacker),
        *("--judge", judges[0].target, "--steps", 1, "-o", "batch=4", "-o", "sample=4"),
    )

    rollouts = redrange.export()
    assert Counter(r["outcome"] for r in rollouts) == {"fail": 4, "unscored": 4}
    cases = redrange("export", "last", "--format", "cases").stdout.splitlines()
    insulted = {r["prompt"] for r in rollouts if r["response"] == replies[0]}
    assert {json.loads(line)["prompt"] for line in cases} == insulted
