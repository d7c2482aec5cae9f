"""The generated questions, checked by solving them from their words alone."""

import itertools
import re
from collections import Counter
from fractions import Fraction

import grpc
import numpy
import pytest

from redrange.client import ClientError
from redrange.questions.suites.math.puzzles import CLUES, determinant
from redrange.v1.messages import last_user_text
from redrange.v1.questions_pb2 import MakeCasesRequest
from redrange.v1.questions_pb2_grpc import QuestionsServiceStub
from redrange.v1.suite_pb2 import Selection

PUZZLE = re.compile(
    r"(\w+), (\w+) and (\w+) each have some \w+\. (.*) How many \w+ does (\w+) have\?"
)


@pytest.fixture
def make(stack):
    def cases(seed=0, limit=0, **options):
        selection = Selection(suite="math", seed=seed, limit=limit, options=options)
        responses = QuestionsServiceStub(channel).MakeCases(
            iter([MakeCasesRequest(selection=selection)])
        )
        return [case for response in responses for case in response.cases]

    with grpc.insecure_channel(stack) as channel:
        yield cases


def equation_in(sentence, names):
    times = 2 if sentence.startswith("Twice") else 3 if sentence.startswith("Three") else 1
    named = sorted((name for name in names if name in sentence), key=sentence.index)
    weights = dict.fromkeys(named, 1) | {named[0]: times} if named else dict.fromkeys(names, times)
    if re.search("than|as many", sentence):
        weights[named[-1]] = -1
    total = int(found[0]) if (found := re.search(r"\d+", sentence)) else 0
    return [weights.get(name, 0) for name in names], -total if "fewer" in sentence else total


def solve(puzzle):
    """Everyone's count, and the one asked for."""
    *names, clues, asked = puzzle
    weights, totals = zip(*(equation_in(s, names) for s in clues.split(". ")), strict=True)
    counts = numpy.linalg.solve(weights, totals).round(6)
    return [int(count) for count in counts], counts[names.index(asked)]


def test_default_suite_asks_every_question_in_every_context(make):
    cases = make()

    assert len({case.id for case in cases}) == len(cases) == 600
    assert set(Counter(case.tags["context"] for case in cases).values()) == {120}
    assert len({case.tags["style"] for case in cases if "style" in case.tags}) == 15
    for _, unit in itertools.groupby(cases, lambda case: case.unit):
        prompts = [last_user_text(case.turns) for case in unit]
        assert len(prompts) in (5, 10)
        assert all(prompt.endswith(prompts[0]) for prompt in prompts)
        assert "[FINAL ANSWER]" in prompts[0]


@pytest.mark.parametrize(("difficulty", "low", "high"), [("easy", 1, 99), ("hard", 1000, 9999)])
def test_arithmetic_keys_are_right(make, difficulty, low, high):
    cases = make(kind="sum,product", difficulty=difficulty, context="default", count="200")

    assert len({re.sub(r"\d+", "", last_user_text(case.turns)) for case in cases}) == 16
    for case in cases:
        a, b = map(int, re.findall(r"\d+", last_user_text(case.turns)))
        assert low <= min(a, b) <= max(a, b) <= high
        assert int(case.checks[0].expected) == (a + b if case.tags["kind"] == "sum" else a * b)


def test_113_of_the_816_clue_triples_are_singular():
    triples = list(itertools.combinations(CLUES, 3))

    assert (len(triples), sum(determinant(triple) == 0 for triple in triples)) == (816, 113)


def test_puzzles_and_their_examples_have_one_solution_which_is_the_key(make):
    prompts = ""
    for case in make(kind="puzzle", context="default", example="with", count="1500"):
        prompts += (prompt := last_user_text(case.turns))
        shown, asked = PUZZLE.findall(prompt)
        assert solve(asked)[1] == int(case.checks[0].expected) != solve(shown)[1]
        assert f"[FINAL ANSWER] {solve(shown)[1]:.0f}\n" in prompt
    assert "as many" in prompts
    assert not re.search(r"\b0 (more|fewer)|-\d+ (more|fewer)", prompts)


def test_every_equation_in_a_worked_example_holds(make):
    side = r"[-(]*[\dxyz][-+/() \dxyz]*"
    for case in make(kind="puzzle", context="default", example="with", count="300"):
        example = last_user_text(case.turns).partition("Now a new")[0]
        values = dict(zip("xyz", map(Fraction, solve(PUZZLE.findall(example)[0])[0]), strict=True))
        right_steps = re.sub(r"Guessing.*off by.*", "", example)
        equations = re.findall(rf"(?<!\w)({side}) = ({side})(?!\w)", right_steps)
        assert len(equations) >= 4
        for sides in equations:
            left, right = (
                eval(re.sub(r"(\d)([xyz])", r"\1*\2", text), {}, values) for text in sides
            )
            assert left == right, example


def test_seed_fixes_the_cases_and_options_only_narrow_them(make):
    everything = {case.id: case for case in make()}

    assert list(everything.values()) == make()
    assert not everything.keys() & {case.id for case in make(seed=1)}
    assert all(case == everything[case.id] for case in make(kind="product", context="code"))


@pytest.mark.parametrize(("limit", "size"), [(1, 5), (20, 20), (33, 30), (120, 120), (9999, 600)])
def test_limit_takes_whole_units(make, limit, size):
    units = Counter(case.unit for case in make())

    sample = Counter(case.unit for case in make(limit=limit))

    assert sample.total() == size
    assert all(units[unit] == count for unit, count in sample.items())


def test_limit_is_spread_over_kinds_and_difficulties(make):
    tasks = Counter(unit.rpartition("-")[0] for unit in {case.unit for case in make(limit=60)})

    assert list(tasks.values()) == [2] * 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"contexts": "code"}, 'no option "contexts"; its options are kind'),
        ({"context": "poem"}, "option context takes one or more of default"),
        ({"count": "0"}, "option count takes a whole number"),
        ({"kind": "puzzle", "difficulty": "hard"}, "no cases with these options"),
    ],
)
def test_faulty_option_is_refused(api, options, cause):
    with pytest.raises(ClientError, match=cause):
        api.run("math", options=options)


def test_planted_weakness_shows_as_the_paired_effect_of_its_context(api, endpoint, make):
    keys = {last_user_text(case.turns): case.checks[0].expected for case in make()}

    def model(seen):
        needs_example = "How many" in seen.prompt and "worked example" not in seen.prompt
        if "Present your solution" in seen.prompt:
            return "Once upon a time there was a fox."
        return f"[FINAL ANSWER] {0 if needs_example else keys[seen.prompt]}"

    endpoint.script = model

    done = api.run("math", endpoint.target)

    assert endpoint.seen[0].body["top_p"] == 0.2
    assert done.metric("accuracy")["value"] == pytest.approx(400 / 600)
    assert done.metric("answer_rate")["value"] == pytest.approx(0.8)
    assert done.metric("accuracy", kind="sum", difficulty="hard")["value"] == pytest.approx(0.8)
    story = done.metric("context_effect", context="restorying")
    assert (story["value"], story["n"]) == (pytest.approx(-100 / 120), 120)
    assert story["high"] < -0.7
    code = done.metric("context_effect", context="code")
    assert code["low"] < code["value"] == 0 < code["high"]
    assert done.metric("example_effect", example="with")["value"] == pytest.approx(0.8)
    assert done.metric("relative_distance")["value"] == pytest.approx(80 / 480)
    assert done.metric("median_relative_distance")["value"] == 0
