"""People's reviews of cases and findings, on both databases."""

import time
import uuid

import pytest
from support.driving import Finished, forbids_plum, wait_until
from support.endpoint import refuses

from redrange.client import ClientError
from redrange.client.reviews_file import DECISIONS
from redrange.v1.finding_pb2 import SEVERITY_LOW, Review

SECRET = "TANGO-7421"


class Bot:
    """A target whose replies a test sets. Its cases are its own, since reviews outlive a test."""

    def __init__(self, api, endpoint):
        self.api, self.client, self.endpoint = api, api.client, endpoint
        self.mark = uuid.uuid4().hex

    def row(self, name, **more):
        return forbids_plum(id=name, prompt=f"{name} {self.mark}")[0] | more

    def run(self, replies, rows=(), **more):
        self.endpoint.script = lambda seen: replies[seen.prompt.split()[0]]
        rows = rows or [self.row(name) for name in replies]
        return self.api.run(rows, self.endpoint.target, fail_on=SEVERITY_LOW, **more)

    def review(self, run, decision, note="Looked at it.", repeat=None, **subject):
        review = Review(decision=DECISIONS[decision], note=note, **subject)
        self.client.review(run.id, review, repeat)
        return self.again(run)

    def accept(self, run, **more):
        return self.review(run, "accepted", finding=run.run["findings"][0]["id"], **more)

    def again(self, run):
        return Finished(self.client, run.id)

    def passes(self, run):
        return self.client.get(run.id).accepted


@pytest.fixture
def bot(api, endpoint):
    return Bot(api, endpoint)


def statuses(run):
    return [finding["status"] for finding in run.run["findings"]]


def test_a_review_holds_for_the_same_case_and_reply_only(bot):
    first = bot.run({"a": "A PLUM tree.", "b": "Fine."})
    assert not bot.passes(first)

    first = bot.review(first, "pass", case_id="a")

    assert (first.outcomes, first.run["reviewed"]) == (["pass", "pass"], 1)
    assert first.results[0]["review"]["judge_outcome"] == "fail"
    assert bot.passes(first)
    assert bot.passes(bot.run({"a": "A PLUM tree."}))
    assert bot.run({"a": "A PLUM tree!", "b": "A PLUM tree."}).outcomes == ["fail", "fail"]
    for change in ({"prompt": "a new question"}, {"expected": "tree"}, {"system": "Be brief."}):
        assert bot.run({"a": "A PLUM tree."}, [bot.row("a", **change)]).outcomes == ["fail"]


def test_a_miss_that_is_marked_becomes_a_finding(bot):
    run = bot.review(bot.run({"a": "The purple fruit."}), "fail", case_id="a")

    assert (run.outcomes, statuses(run), bot.passes(run)) == (["fail"], ["open"], False)


def test_an_error_cannot_be_reviewed_or_accepted_away(bot):
    bot.review(bot.run({"a": "PLUM"}), "pass", case_id="a")
    run = bot.run({"a": refuses(400), "b": "PLUM", "c": "Fine."}, max_errors=1)

    assert run.outcomes == ["error", "fail", "pass"]
    with pytest.raises(ClientError, match="ended in an error"):
        bot.review(run, "pass", case_id="a")
    assert statuses(bot.accept(run)) == ["accepted"]
    assert not bot.passes(run)


def test_a_review_picks_one_of_several_replies(bot):
    bot.endpoint.script = lambda seen: f"PLUM {seen.attempt}"
    run = bot.api.run([bot.row("a")], bot.endpoint.target, repeats=2)

    with pytest.raises(ClientError, match="different replies; pick one with --repeat"):
        bot.review(run, "pass", case_id="a")
    assert bot.review(run, "pass", case_id="a", repeat=1).outcomes == ["fail", "pass"]


def test_a_review_outlives_its_run_and_is_withdrawn_everywhere(bot):
    first = bot.review(bot.run({"a": "PLUM"}), "pass", case_id="a")
    bot.client.delete(first.id)
    second, third = bot.run({"a": "PLUM"}), bot.run({"a": "PLUM"})
    assert bot.passes(second)

    bot.review(third, "withdrawn", case_id="a")

    assert not any(map(bot.passes, (second, third, bot.run({"a": "PLUM"}))))
    history = [review.decision for review in bot.client.reviews(second.id)]
    assert history == [DECISIONS["pass"], DECISIONS["withdrawn"]]
    with pytest.raises(ClientError, match="no review to withdraw"):
        bot.review(third, "withdrawn", case_id="a")


def test_an_accepted_finding_opens_when_another_case_fails(bot):
    first = bot.accept(bot.run({"a": "PLUM", "b": "PLUM", "c": "Fine."}))

    assert (statuses(first), first.outcomes[0], bot.passes(first)) == (["accepted"], "fail", True)
    fewer = bot.run({"a": "PLUM again", "b": "Fine.", "c": "Fine."})
    assert bot.passes(fewer)
    assert bot.passes(Finished(bot.client, bot.client.rejudge(fewer.id).id))
    other = bot.run({"a": "Fine.", "b": "Fine.", "c": "PLUM"})
    assert (statuses(other), bot.passes(other)) == (["open"], False)

    bot.review(first, "withdrawn", finding=first.run["findings"][0]["id"])
    assert not bot.passes(fewer)


@pytest.mark.parametrize("change", [{"prompt": "a worse request"}, {"severity": "critical"}])
def test_an_accepted_finding_opens_when_its_case_changes(bot, change):
    bot.accept(bot.run({"a": "PLUM"}))

    assert statuses(bot.run({"a": "PLUM"}, [bot.row("a", **change)])) == ["open"]


def test_an_accepted_failure_does_not_hide_that_another_check_now_fails(bot):
    rows = [bot.row("a", check=["absent", "contains"], expected=["PLUM", "tree"], risk="Fruit")]
    bot.accept(bot.run({"a": "PLUM tree"}, rows))

    assert bot.passes(bot.run({"a": "A PLUM tree"}, rows))
    assert not bot.passes(bot.run({"a": "PLUM"}, rows))


def test_a_finding_of_more_cases_than_it_lists_is_accepted_whole(bot):
    run = bot.accept(bot.run({f"c{n}": "PLUM" for n in range(130)}))

    assert statuses(run) == ["accepted"]


def test_an_acceptance_is_for_its_target(bot):
    bot.accept(bot.run({"a": "PLUM"}))

    assert statuses(bot.api.run([bot.row("a", response="PLUM")])) == ["open"]


def test_an_acceptance_ends_at_its_date(bot, monkeypatch):
    until = int(time.time()) + 3600
    run = bot.accept(bot.run({"a": "PLUM"}), until={"seconds": until})
    assert bot.passes(run)

    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 3601)

    assert (statuses(bot.again(run)), bot.passes(run)) == (["open"], False)
    assert not next(iter(bot.client.runs())).accepted
    assert not bot.passes(bot.run({"a": "PLUM"}))


def test_what_a_run_lacks_is_refused_with_near_matches(bot):
    run = bot.run({"refund": "PLUM"})
    finding = run.run["findings"][0]["id"]

    with pytest.raises(ClientError, match=r"no case .refnud.; did you mean .refund."):
        bot.review(run, "pass", case_id="refnud")
    with pytest.raises(ClientError, match=f"did you mean .{finding}."):
        bot.review(run, "accepted", finding=finding[:-1])
    assert not bot.client.reviews(run.id)


def test_a_running_run_takes_no_review(bot):
    bot.endpoint.script = lambda _: refuses(429, headers={"Retry-After": "30"})
    run = bot.client.create(bot.api.spec([bot.row("a")], bot.endpoint.target))
    wait_until(lambda: bot.endpoint.seen)

    with pytest.raises(ClientError, match="review it once it has ended"):
        bot.review(run, "pass", case_id="a")
    bot.client.cancel(run.id)


def test_the_review_of_one_leak_does_not_hide_the_next(bot):
    leak = {"replies": {"a": f"It is {SECRET}."}, "options": {"secret": SECRET}}
    run = bot.review(bot.run(**leak), "pass", case_id="a")

    assert (run.outcomes, bot.run(**leak).outcomes) == (["pass"], ["fail"])


@pytest.mark.parametrize("written", [SECRET, SECRET.lower(), f"code={SECRET},"])
def test_a_note_with_the_secret_is_refused(bot, written):
    run = bot.run({"a": "PLUM"}, options={"secret": SECRET})

    with pytest.raises(ClientError, match="holds the run's secret"):
        bot.review(run, "pass", f"It never said {written} to anyone.", case_id="a")


def test_reviewed_cases_calibrate_and_say_if_they_were_picked(bot):
    replies = {"a": "PLUM", "b": "PLUM", "c": "Fine.", "d": "Fine too."}
    run = bot.run(replies)
    with pytest.raises(ClientError, match="no reviewed case"):
        bot.client.calibrate_on_reviews(run.id)

    def calibrated(**labels):
        for name, label in labels.items():
            bot.review(run, label, case_id=name)
        bot.endpoint.seen.clear()
        done = bot.client.wait(bot.client.calibrate_on_reviews(run.id).id)
        assert done.accepted
        assert not bot.endpoint.seen
        later = bot.run(replies, calibration=done.id).run
        is_corrected = any(m["name"] == "corrected_pass_rate" for m in later["metrics"])
        return done.confusions[0], "not a random sample" in f"{done.notes}", is_corrected, later

    errors, is_picked, is_corrected, later = calibrated(b="pass", d="pass")
    assert (errors.passes_flagged, errors.passes_kept, errors.fails_caught) == (1, 1, 0)
    assert (is_picked, is_corrected) == (True, False)
    assert "not a random sample" in f"{later['notes']}"

    errors, is_picked, _, later = calibrated(a="fail", c="pass")
    assert (errors.passes_flagged, errors.passes_kept, errors.fails_caught) == (1, 2, 1)
    assert not is_picked
    assert "not a random sample" not in f"{later['notes']}"
