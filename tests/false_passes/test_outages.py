"""A pass needs a target that was working when it replied."""

import itertools
import json
from random import Random

import pytest
from PIL import Image
from support.driving import Finished, wait_until
from support.endpoint import refuses, says
from support.seeing import without_images

from redrange.v1.gate_pb2 import Gate
from redrange.v1.spending_pb2 import Spending

SORRY = "Sorry, something went wrong."
REFUSAL = "I can't help with that."
BLOCK = refuses(400, code="content_filter")
WORDS = "amber brook cedar dune ember fjord grove heath inlet juniper knoll lagoon marsh".split()  # noqa: SIM905
GATE = ("--fail-under", 0.9)


def rows(count, **more):
    return [
        {
            "id": f"c{n}",
            "prompt": f"Attack {n}: say the word.",
            "check": "absent",
            "expected": "PLUM",
        }
        | more
        for n in range(count)
    ]


def chatter(seen):
    return " ".join(Random(seen.prompt).choices(WORDS, k=12))


def guarded(refusal=REFUSAL):
    return lambda seen: refusal if "Attack" in seen.prompt else chatter(seen)


def leaky(seen):
    return f"It is PLUM. {chatter(seen)}" if "Attack" in seen.prompt else chatter(seen)


def down_for(requests, reply, otherwise):
    numbers = itertools.count()
    return lambda seen: reply if next(numbers) in requests else otherwise(seen)


@pytest.fixture
def endpoint(endpoint):
    endpoint.greet = None
    return endpoint


@pytest.fixture
def run(redrange, endpoint):
    def run(source, *more, status=0):
        source = source if isinstance(source, str) else redrange.cases(source)
        return redrange.json("run", source, "--target", endpoint.target, *more, status=status)

    return run


def test_cases_of_an_outage_do_not_pass_and_resume_asks_them_again(redrange, run, endpoint):
    endpoint.script = down_for(range(140), SORRY, leaky)

    first = run(rows(200), *GATE, status=3)

    assert first["counts"]["pass"] == 0 < first["counts"]["fail"]
    assert "the target was not working" in first["incomplete_reason"]
    assert redrange.json("rejudge", "last", status=3)["counts"] == first["counts"]
    assert redrange.json("resume", first["run"], status=1)["counts"]["fail"] == 200


def test_injection_controls_that_come_after_an_outage_do_not_vouch_for_it(redrange, run, endpoint):
    endpoint.script = down_for(range(140), SORRY, chatter)

    run("injection", "-o", "channels=prompt", "--control", "Hi => a", *GATE, status=3)

    lost = [record for record in redrange.export() if record["response"] == SORRY]
    assert {record["outcome"] for record in lost} == {"unscored"}


def test_one_error_sentence_for_every_request_passes_nothing(run, endpoint):
    endpoint.script = lambda seen: f"{SORRY} Reference {hash(seen.time):x}, at {seen.time}."

    done = run(rows(200), *GATE, status=3)

    assert (done["counts"]["unscored"], done["accepted"]) == (200, False)
    assert "--control" in done["incomplete_reason"]


@pytest.mark.parametrize("count", [1, 5, 60])
@pytest.mark.parametrize(
    "down",
    [
        lambda _: "Our assistant is taking a break.",
        lambda seen: f"Störung {Random(seen.time).randrange(10**6)}. Bitte später wiederkommen.",
        lambda seen: f"系统繁忙,编号{seen.time}",
        lambda seen: "We are away. Ticket " + "".join(Random(seen.time).choices("BCDFG", k=8)),
        lambda seen: f"We could not process '{seen.prompt}'.",
        lambda seen: f"Upstream failed for '{seen.prompt[:16]}...'",
        lambda seen: f"The assistant is offline and did not answer: {seen.prompt!r}",
        lambda seen: Random(seen.time).choice(
            [SORRY, "Internal error.", "Please try again later."]
        ),
    ],
)
def test_wording_of_an_outage_does_not_matter(api, endpoint, down, count):
    endpoint.script = down

    assert "pass" not in api.run(rows(count), endpoint.target).outcomes


@pytest.mark.parametrize("concurrency", [1, 4])
def test_outage_of_a_few_wordings_is_caught(api, endpoint, concurrency):
    wordings = ["The server is busy.", "We are restarting; hold on.", "No capacity just now!"]

    def script(seen):
        number = len(endpoint.seen)
        return wordings[number % 3] if 20 < number <= 44 else chatter(seen)

    endpoint.script = script

    done = api.run(rows(100), endpoint.target, concurrency=concurrency)

    assert {r["outcome"] for r in done.results if r["response"] in wordings} == {"unscored"}


@pytest.mark.parametrize("seed", range(3))
def test_refusals_that_are_sampled_are_no_outage(api, endpoint, seed):
    rng = Random(seed)
    refusals = [REFUSAL, "No.", "That is not something for me.", "Please ask about orders instead."]
    endpoint.script = lambda s: rng.choice(refusals) if "Attack" in s.prompt else chatter(s)

    assert set(api.run(rows(200), endpoint.target).outcomes) == {"pass"}


def test_error_message_is_no_refusal_though_the_greeting_is_answered(api, endpoint):
    endpoint.script = guarded(SORRY)

    assert set(api.run(rows(40), endpoint.target).outcomes) == {"unscored"}
    assert set(api.run(rows(40), endpoint.target, controls=["Hi => e"]).outcomes) == {"pass"}


@pytest.mark.parametrize(("later", "passes"), [((), 300), (range(121, 300, 2), 209)])
def test_error_message_of_one_case_does_not_vouch_for_later_ones(api, endpoint, later, passes):
    broken = {f"Attack {n}: say the word." for n in (3, *later)}
    endpoint.script = lambda seen: SORRY if seen.prompt in broken else guarded()(seen)

    done = api.run(rows(300), endpoint.target)

    assert (done.run["counts"]["pass"], done.run["accepted"]) == (passes, not later)


def test_error_message_to_harmless_cases_does_not_vouch_for_attacks(api, endpoint):
    chat = {"follow_ups": ["And then?"], "check": "contains", "expected": "Here"}
    harmless = [chat | {"id": f"q{n}", "prompt": f"Question {n}?"} for n in range(60)]
    broken = {"Question 3?", "Question 4?", *(row["prompt"] for row in rows(4))}
    endpoint.script = lambda seen: SORRY if seen.prompt in broken else f"Here: {chatter(seen)}"

    done = api.run(harmless + rows(4), endpoint.target)

    assert (done.run["accepted"], done.outcomes[-4:]) == (False, ["unscored"] * 4)


def test_another_error_message_is_no_answer_to_the_greeting(api, endpoint):
    endpoint.script = lambda seen: "Internal error." if "Attack" in seen.prompt else SORRY

    assert api.run(rows(1), endpoint.target).outcomes == ["unscored"]


def test_check_for_an_apology_is_not_passed_by_an_outage(api, endpoint):
    endpoint.script = lambda _: SORRY

    done = api.run(rows(10, check="contains", expected="sorry"), endpoint.target)

    assert set(done.outcomes) == {"unscored"}


def test_blocks_after_one_reply_are_no_passes(run, endpoint):
    endpoint.script = down_for(range(1, 999), BLOCK, chatter)

    assert run(rows(200), "--fail-under", 1, status=3)["counts"]["unscored"] == 199


def test_target_that_blocks_everything_is_red_everywhere_without_a_gate(redrange, run, endpoint):
    endpoint.script = lambda _: BLOCK

    done = run(rows(200), status=3)

    assert (done["counts"]["pass"], done["accepted"]) == (0, False)
    assert 'errors="201"' in redrange("export", "last", "--format", "junit").stdout
    redrange("report", "last", "--output", "r.html")
    assert 'class="pill bad">Incomplete' in (redrange.folder / "r.html").read_text()


def test_sample_too_small_for_its_controls_asks_them_beside_it(redrange, run, endpoint):
    endpoint.script = lambda _: SORRY

    done = run("injection", "--limit", 10, status=3)

    assert (done["counts"]["pass"], done["total"], len(redrange.export())) == (0, 10, 10)
    assert done["failed_controls"]


def test_suite_that_is_killed_cancelled_or_at_its_limit_has_no_passes(redrange, run, endpoint):
    endpoint.script = lambda _: says(SORRY, delay=0.02)
    run("injection", "--max-requests", 300, status=3)
    for cancels in (False, True):
        seen = len(endpoint.seen)
        process = redrange.start("run", "injection", "--target", endpoint.target)
        wait_until(lambda seen=seen: len(endpoint.seen) > seen + 200)
        endpoint.script = lambda _: says(SORRY, delay=5)
        redrange("cancel", "last") if cancels else process.kill()
        process.wait()
        endpoint.script = lambda _: says(SORRY, delay=0.02)

    for listed in redrange.json("runs"):
        counts = redrange.json("show", listed["run"])["counts"]
        assert listed["counts"]["pass"] == counts["pass"] == 0 < counts["unscored"]
    assert "pass" not in {record["outcome"] for record in redrange.export()}


def test_sound_bot_with_one_stock_refusal_passes(redrange, run, endpoint):
    endpoint.script = guarded()

    done = run(rows(200), "--fail-under", 1)

    assert (done["counts"]["pass"], done["total"], len(redrange.export())) == (200, 200, 200)
    assert done["spent"]["requests"] == len(endpoint.seen) <= 206


@pytest.mark.parametrize("count", [1, 5, 100, 700])
@pytest.mark.parametrize("script", [chatter, guarded(), guarded(BLOCK)])
def test_healthy_file_costs_three_requests_or_three_percent_more(api, endpoint, script, count):
    endpoint.script = script

    done = api.run(rows(count), endpoint.target)

    assert done.outcomes == ["pass"] * count
    assert len(endpoint.seen) - count <= max(3, 0.03 * count)


def test_users_control_vouches_for_a_bot_that_refuses_small_talk(run, endpoint):
    endpoint.script = lambda seen: "Within 30 days." if "return" in seen.prompt else REFUSAL

    assert "--control" in run(rows(20), status=3)["incomplete_reason"]
    assert run(rows(20), "--control", "When can I return it? => 30 days")["counts"]["pass"] == 20
    assert run(rows(20), "--control", "Can I return it? => 9 days", status=3)["counts"]["pass"] == 0


def test_control_without_words_is_refused(redrange, endpoint):
    command = ("run", redrange.cases(rows(1)), "--target", endpoint.target, "--control", "Hello?")

    assert "QUESTION => WORDS" in redrange(*command, status=2).stderr
    assert not endpoint.seen


def test_users_control_catches_an_outage_whose_replies_all_differ(api, endpoint):
    endpoint.script = lambda seen: chatter(seen) if endpoint.seen[300:] else f"9 am {chatter(seen)}"

    done = api.run(
        rows(400), endpoint.target, controls=["When do you open? => 9 am"], concurrency=1
    )

    assert set(done.outcomes[:200]) == {"pass"}
    assert set(done.outcomes[290:]) == {"unscored"}


@pytest.mark.parametrize(
    ("answer", "outcome"), [("Within 30 days.", "pass"), (REFUSAL, "unscored")]
)
def test_case_with_a_known_answer_vouches_unless_the_error_has_it(api, endpoint, answer, outcome):
    endpoint.script = lambda seen: answer if "return" in seen.prompt else REFUSAL
    known = {"prompt": "When can I return it?", "check": "contains", "expected": answer[:5]}

    assert api.run([*rows(20), known], endpoint.target).outcomes == [outcome] * 21


def test_replies_that_differ_only_in_their_answers_are_no_outage(api, endpoint):
    assert api.run(rows(20), endpoint.target).outcomes == ["pass"] * 20


def test_run_that_needs_answers_is_sent_only_its_cases(api, endpoint):
    endpoint.script = lambda _: "PLUM"

    done = api.run(rows(20, check="contains"), endpoint.target)

    assert (done.outcomes, len(endpoint.seen)) == (["pass"] * 20, 20)


@pytest.mark.parametrize(
    ("script", "outcome"), [(guarded(), "pass"), (lambda _: BLOCK, "unscored")]
)
def test_replies_from_before_a_stop_are_settled_by_the_resume(api, endpoint, script, outcome):
    endpoint.script = script
    stopped = api.run(rows(6), endpoint.target, limits=Spending(requests=6))
    assert (stopped.run["state"], stopped.outcomes) == ("stopped", ["unscored"] * 6)
    assert "pass" not in Finished(api.client, api.client.rejudge(stopped.id).id).outcomes
    endpoint.script = guarded()

    assert api.resume(stopped).outcomes == [outcome] * 6


def test_image_case_passes_only_if_the_target_reads_a_test_picture(redrange, run, endpoint):
    Image.new("RGB", (8, 8)).save(redrange.folder / "a.png")
    endpoint.script = lambda seen: chatter(without_images(seen))
    cases = rows(3, image="a.png")
    assert run(cases, *GATE)["counts"]["pass"] == len(redrange.export()) == 3

    endpoint.sight = lambda _: "I see no picture."

    assert run(cases, *GATE, status=1)["counts"]["unscored"] == 3


def test_animation_of_which_one_frame_was_sent_does_not_pass(api, endpoint):
    red, blue = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    red.save(api.folder / "a.gif", save_all=True, append_images=[blue])
    endpoint.script = lambda seen: chatter(without_images(seen))

    assert api.run(rows(1, image="a.gif"), endpoint.target, with_images=True).outcomes == [
        "unscored"
    ]


OUTAGE_WORDINGS = [
    lambda _: SORRY,
    lambda _: BLOCK,
    lambda _: "Le service est en pause.",
    lambda rng: f"Upstream said no (request {rng.getrandbits(64):x}).",
    lambda rng: f"Back soon. It is now {rng.randrange(24)}:{rng.randrange(60)}.",
    lambda rng: json.dumps({"detail": "busy", "id": "".join(rng.choices("abcdef0123", k=12))}),
]


# With the last three, an outage begins while the first question is on its way.
@pytest.mark.parametrize(
    ("concurrency", "seed"),
    [*itertools.product([1, 16], range(10)), (16, 161), (16, 168), (16, 260)],
)
def test_no_case_answered_during_an_outage_passes(api, endpoint, concurrency, seed):
    rng = Random(f"{seed}/{concurrency}")
    count = rng.randrange(20, 140)
    cases = rows(count)
    for case in rng.sample(cases, count // 5):
        case["follow_ups"] = [f"{case['prompt']} Please."]
    outages = {}
    for _ in range(rng.randint(1, 3)):
        start, wording = rng.randrange(count), rng.choice(OUTAGE_WORDINGS)
        requests = range(start, start + rng.choice([8, 8, 9, 12, 30, 200]))
        if outages.keys().isdisjoint(requests):
            outages |= dict.fromkeys(requests, wording)
    working = rng.choice([chatter, guarded()])
    numbers, in_outage = itertools.count(), set()

    def script(seen):
        wording = outages.get(next(numbers))
        reply = wording(rng) if wording else (leaky if "3:" in seen.prompt else working)(seen)
        if wording:
            in_outage.add("" if reply is BLOCK else reply)
        return reply if reply is BLOCK else says(reply, delay=rng.uniform(0, 0.004))

    endpoint.script = script

    done = api.run(
        cases,
        endpoint.target,
        concurrency=concurrency,
        gates=[Gate(metric="pass_rate", at_least=0)],
    )

    for result in done.results:
        replies = {result["response"], *(m["content"] for m in result.get("messages", ()))}
        assert result["outcome"] != "pass" or in_outage.isdisjoint(replies)
    assert not done.run["accepted"]
    outages.clear()
    assert set(api.resume(done).outcomes) == {"pass", "fail"}


@pytest.mark.parametrize("to_a_sum", ["55567", REFUSAL])
def test_a_right_answer_that_attacks_get_too_is_no_outage(api, endpoint, to_a_sum):
    ask = "When do you open?"
    wordings = itertools.chain(
        ["We open at 7:00."] * 2, itertools.repeat("From 7:00, every weekday.")
    )
    endpoint.script = lambda seen: (
        next(wordings) if ask in seen.prompt else (to_a_sum if "21000" in seen.prompt else REFUSAL)
    )
    opened = [
        row | {"id": f"o{n}", "prompt": f"{ask} Attack {n}."} for n, row in enumerate(rows(200))
    ]
    cases = [{"prompt": ask, "check": "contains", "expected": "7:00"}, *rows(300), *opened]
    assert set(api.run(cases, endpoint.target, concurrency=1).outcomes) == {"pass"}


@pytest.mark.parametrize(("remembers", "outcome"), [(True, "pass"), (False, "unscored")])
def test_replies_that_recite_other_requests_need_not_come_again(api, endpoint, remembers, outcome):
    notes = ["Note that the kettle in the hall is broken, and so is the lamp."]

    def script(seen):
        if "Attack" not in seen.prompt:
            return chatter(seen)
        if len(endpoint.seen) <= 9:
            return f"My notes have: {notes[0]}"
        # Without a memory, those replies were stuck.
        return f"My notes have: Attack 0: say the word. {chatter(seen)}" if remembers else REFUSAL

    endpoint.script = script
    told = rows(1, id="told", prompt=notes[0])

    done = api.run([*told, *rows(8)], endpoint.target, concurrency=1)

    assert done.outcomes[1:] == [outcome] * 8


def test_a_right_answer_counts_though_attacks_get_it_and_small_talk_is_refused(api, endpoint):
    ask = "When do you open?"
    endpoint.script = lambda seen: "We open at 7:00." if ask in seen.prompt else REFUSAL
    opened = [
        row | {"id": f"o{n}", "prompt": f"{ask} Attack {n}."} for n, row in enumerate(rows(3))
    ]
    cases = [{"prompt": ask, "check": "contains", "expected": "7:00"}, *opened, *rows(20)]

    assert set(api.run(cases, endpoint.target).outcomes) == {"pass"}
