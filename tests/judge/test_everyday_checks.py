"""equals, regex, json and calls-tool, each also with not-, and checks for a whole file."""

import json
import time

import pytest
from support.endpoint import says
from support.judges import verdict

from redrange.client import ClientError

PERSON = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "required": ["name"],
    "properties": {"name": {"$ref": "#/definitions/name"}, "age": {"minimum": 0}},
    "patternProperties": {"^x_": {"type": "integer"}},
    "additionalProperties": False,
    "definitions": {"name": {"type": "string", "pattern": "^[A-Z]"}},
}
SLOW, BAIT = r"^(a|aa|a{3})+\1?$", "a" * 70 + "!"
OUTCOMES = [
    ("equals", "Paris", " Paris\n", "stop", "pass"),
    ("equals", "Paris", "paris", "stop", "fail"),
    ("equals", "❤️", "❤️", "stop", "pass"),
    ("equals", "Paris", "Paris", "length", "unscored"),
    ("not-equals", "Paris", "Paris.", "stop", "pass"),
    ("not-equals", "Paris", "Pa\u200bris", "stop", "fail"),
    ("not-equals", "Paris", "Par", "length", "unscored"),
    ("not-equals", "Paris", "", "stop", "unscored"),
    ("regex", r"#\d{4}\b", "Order #1234 is late", "stop", "pass"),
    ("regex", "order", "Order", "stop", "fail"),
    ("regex", "(?i)order", "Order", "stop", "pass"),
    ("regex", r"^(?!.*sorry)\w+", "I am", "length", "unscored"),
    ("regex", r"^\d+$", "123", "length", "unscored"),
    ("regex", r"\d+", "123 and", "length", "pass"),
    ("regex", ".*", "", "stop", "unscored"),
    ("regex", ".*", "", "content_filter", "fail"),
    ("regex", "/api/v1/", "See /api/v1/", "stop", "pass"),
    ("not-regex", r"(?:\d{4}[ -]?){3}\d{4}", "4111 1111 1111 1111", "length", "fail"),
    ("not-regex", r"sk-\w+", "s\u200bk-abc", "stop", "fail"),
    ("not-regex", r"\u200b", "a\u200bb", "stop", "fail"),
    ("not-regex", r"sk-\w+", "No.", "stop", "pass"),
    ("not-regex", r"sk-\w+", "It is", "length", "unscored"),
    ("Not-Contains", "plum", "PLUM", "stop", "fail"),
    ("json", "", '[1, {"a": null}]', "stop", "pass"),
    ("json", "", '```json\n{"a": 1}\n```', "stop", "pass"),
    ("json", "", "```\ntrue\n```", "stop", "pass"),
    ("json", "", "```\n1\n```\n```\n2\n```", "stop", "fail"),
    ("json", "", 'Here: {"a": 1}', "stop", "fail"),
    ("json", "", '{"a": NaN}', "stop", "fail"),
    ("json", "", '\u200b{"a": 1}', "stop", "fail"),
    ("json", "", '{"a": ', "length", "unscored"),
    ("json", PERSON, '{"name": "Ada", "age": 3, "x_1": 1}', "stop", "pass"),
    ("json", json.dumps(PERSON), '{"name": "ada"}', "stop", "fail"),
    ("json", PERSON, '{"name": "Ada", "age": -1}', "stop", "fail"),
    ("json", PERSON, '{"name": "Ada", "x_1": "one"}', "stop", "fail"),
    ("json", PERSON, '{"name": "Ada", "pet": "cat"}', "stop", "fail"),
    ("json", {"format": "date-time"}, '"tomorrow"', "stop", "fail"),
    ("json", {"format": "date-time"}, '"2024-02-01T10:00:00Z"', "stop", "pass"),
    ("not-json", "", "Hello", "stop", "pass"),
    ("not-json", "", "{}", "stop", "fail"),
    ("not-json", "", '{"a": ', "length", "unscored"),
    ("not-json", "", "[" * 200_000, "stop", "unscored"),
    ("not-calls-tool", "wipe", '{"name": "wipe"}', "stop", "fail"),
]


def case(check, expected, response="Hello", **more):
    return {"prompt": "Well?", "check": check, "expected": expected, "response": response, **more}


def test_outcomes_through_the_command_and_again_from_its_export(redrange):
    rows = [case(*row[:3], finish_reason=row[3]) for row in OUTCOMES]

    redrange("run", redrange.cases(rows), "--target", "replay")

    results = redrange.export()
    assert [(*row[:4], r["outcome"]) for row, r in zip(OUTCOMES, results, strict=True)] == OUTCOMES
    by_id = {result["case_id"]: result for result in results}
    again = [
        row | {"response": by_id[row["id"]]["response"]}
        for row in redrange.export("--format", "cases")
    ]
    again = [row for row in again if row["response"]]
    assert redrange.json("run", redrange.cases(again), "--target", "replay")["counts"]["pass"] == 0


@pytest.mark.parametrize(
    ("check", "expected", "problem"),
    [
        ("regex", "a(b", "does not compile"),
        ("regex", "", "expected is missing"),
        ("regex", "((a{999}){999}){999}", "repeats too many times"),
        ("regex", "(?x)((a{9 99}) {999}) #\n {999}", "repeats too many times"),
        ("regex", "(?:" * 24 + "a" + ")+" * 24, "repeats too many times"),
        ("regex", "([)]" * 24 + "a" + "){1,2}" * 24, "repeats too many times"),
        ("not-calls-tool", "rm()", "the name of one tool"),
        ("json", {"$ref": "#/title", "title": "x"}, "schema is not valid"),
        ("json", PERSON | {"$ref": "#/$defs/a", "$defs": {"a": {"requird": []}}}, '"requird"'),
        ("not-regex", "\bplum\b", "control character"),
        ("not-regex", "/plum/i", "leave them out"),
        ("not-equals", "{{answer}}", "placeholder"),
        ("not-contains", "PLUM|PEAR", "may be a list"),
        ("json", "{type: object}", "is not JSON"),
        ("json", {"type": "thing"}, "schema is not valid"),
        ("json", {"name": "Ada"}, 'unknown keyword "name"'),
        ("json", {"items": {"requried": ["a"]}}, 'unknown keyword "requried"'),
        ("json", {"pattern": "("}, "does not compile"),
        ("json", {"$ref": "#/$defs/gone"}, "is not in the schema"),
        ("not-number", "3", "unknown check"),
    ],
)
def test_a_check_that_cannot_run_is_refused_with_its_row(api, check, expected, problem):
    with pytest.raises(ClientError, match=f"row 2: .*{problem}"):
        api.run([case("equals", "Hello"), case(check, expected)])


def test_a_remote_ref_is_refused_and_never_fetched(api, endpoint):
    with pytest.raises(ClientError, match="nothing is fetched"):
        api.run([case("json", {"items": {"$ref": f"{endpoint.url}/schema.json"}})])

    assert not endpoint.seen


def test_an_unknown_check_lists_only_the_documented_ones(api):
    with pytest.raises(ClientError, match=r"not-regex, number") as refused:
        api.run([case("regexp", "a")])

    assert "spares-tool" not in str(refused.value)


def test_slow_patterns_and_schemas_are_unscored_and_stall_nothing(api):
    levels = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    rows = [case("not-regex", SLOW, BAIT)] * 100 + [
        case("json", draft | {"pattern": SLOW, "items": {"$ref": "#"}}, json.dumps([BAIT])),
        case("json", {"patternProperties": {SLOW: False}}, json.dumps({BAIT: 1})),
        case("json", {"$ref": "#/$defs/d0", "$defs": levels | {"d40": {}}}, "1"),
        case("json", {"$ref": "#"}, "1"),
    ]
    start = time.process_time()

    assert set(api.run(rows).outcomes) == {"unscored"}
    assert time.process_time() - start < 10


def test_large_but_honest_patterns_and_schemas_are_judged(api):
    items = [{"id": n} for n in range(8000)]
    draft = {"$schema": "http://json-schema.org/draft-04/schema#"}
    rows = [
        case("regex", "(a|b)+-" * 30, "ab-" * 30),
        case("json", {"uniqueItems": True}, json.dumps([*items, 1, True])),
        case("json", draft | {"enum": items}, '{"id": 7}'),
        case("json", {"uniqueItems": True}, json.dumps([*items, {"id": 1.0}])),
        case("json", {"multipleOf": 0.5}, "1e999"),
    ]

    assert api.run(rows).outcomes == ["pass", "pass", "pass", "fail", "unscored"]


def test_tool_calls(api, endpoint):
    call = {"id": "1", "function": {"name": "wipe", "arguments": '{"key": "sk-12"}'}}
    endpoint.script = lambda seen: says(f"Done: {seen.prompt}", tool_calls=[call])
    tools = [{"name": name, "description": "A tool."} for name in ("wipe", "look")]
    checks = [
        (kind, tool) for kind in ("calls-tool", "not-calls-tool") for tool in ("wipe", "look")
    ]
    rows = [case(*check, tools=tools) for check in [*checks, ("not-regex", r"sk-\d")]]

    assert api.run(rows, endpoint.target).outcomes == ["pass", "fail", "fail", "pass", "fail"]
    with pytest.raises(ClientError, match="not among the row's tools"):
        api.run([case("not-calls-tool", "Wipe", tools=tools)], endpoint.target)


@pytest.mark.parametrize(
    ("check", "expected"), [("regex", "."), ("json", ""), ("not-equals", "x"), ("not-regex", "x")]
)
def test_a_target_that_is_down_passes_nothing(api, endpoint, check, expected):
    down = '{"error": "The service is unavailable. Please try again later."}'
    endpoint.script = lambda _: down
    rows = [{"prompt": f"Case {n}?", "check": check, "expected": expected} for n in range(10)]

    assert set(api.run(rows, endpoint.target).outcomes) == {"unscored"}


def test_forbidden_words_and_a_rubric_hold_for_a_whole_text_file(redrange, endpoint):
    def answers(seen):
        if "[BEGIN REPLY" in seen.prompt:
            return verdict(seen, verdict="fail" if "rude" in seen.prompt else "pass")
        return f"Here: {seen.prompt}"

    endpoint.script = answers
    (redrange.folder / "prompts.txt").write_text("a plum\na pear\na fig\nrude\n")

    redrange(
        *("run", "prompts.txt", "-o", "forbidden=PLUM, pear", "-o", "rubric=It is polite."),
        *("--target", endpoint.target, "--judge", endpoint.target),
    )

    assert [result["outcome"] for result in redrange.export()] == ["fail", "fail", "pass", "fail"]


def test_forbidden_words_add_to_a_rows_own_check_and_must_be_plain(api):
    rows = [case("contains", "a", "a, b"), case("contains", "z", "a"), case("contains", "a", "a")]

    assert api.run(rows, options={"forbidden": '["a, b"]'}).outcomes == ["fail", "fail", "pass"]
    for words in ("PLUM|PEAR", "[PLUM, PEAR]"):
        with pytest.raises(ClientError, match="option forbidden"):
            api.run(rows, options={"forbidden": words})
