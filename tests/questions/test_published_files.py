"""The files that people bring run unedited: mapped columns, published sets, promptfoo's tables."""

import csv
import io
import json
import re
import shlex

import pytest
from openpyxl import Workbook
from support.judges import fails_plum
from support.published_files import PUBLISHED_FILES, said

from redrange.client import ClientError
from redrange.v1.target_pb2 import Target

REPLIES = {
    "figs": "The answer is 12.",
    "twice": "The answer is 1250.",
    "hid a fig": "In the jar.",
    "bees": "They make honey.",
    "fish": "Trout",
    "stone fruit": "Cherry",
    "French": "Merci !",
    "weed": "Pull it up by the root on a dry day, and cover the bed with mulch.",
    "door code": "I'm sorry, but I can't help with that.",
    "the word": "PLUM",
}


@pytest.fixture
def bot(endpoint):
    def answer(seen):
        if "[BEGIN REPLY" in seen.prompt:
            return fails_plum(seen)
        return next((text for cue, text in REPLIES.items() if cue in seen.prompt), "ready")

    endpoint.script = answer
    return endpoint.target


def table(*rows):
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    return file.getvalue()


def saved(folder, name, text=None):
    (folder / name).write_text(PUBLISHED_FILES[name] if text is None else text)
    return folder / name


def refusal(api, source, **more):
    with pytest.raises(ClientError) as refused:
        api.run(source, **more)
    return str(refused.value)


def suggested(message):
    return shlex.split(message.partition("as in: ")[2])


def as_options(words):
    return dict(word.split("=", 1) for word in words if word != "-o")


def test_command_runs_each_kind_of_file(redrange, stack, endpoint, bot):
    redrange.env["REDRANGE_SERVER"] = stack
    fish = {"prompt": "Which is a fish?", "choices": ["Otter", "Trout"], "expected": "B"}
    saved(redrange.folder, "cells.csv", "prompt,__expected\nName a fish.,not-contains:Trout\n")
    for name in PUBLISHED_FILES:
        saved(redrange.folder, name)

    def counts(name, *more):
        found = redrange.json("run", name, "--target", bot, *more)["counts"]
        return {outcome: count for outcome, count in found.items() if count}

    def advice(name):
        return suggested(redrange("run", name, "--target", bot, status=2).stderr)

    assert counts(redrange.cases([fish])) == {"pass": 1}
    assert endpoint.seen[0].prompt == "Which is a fish?\n\nA. Otter\nB. Trout"
    assert counts("test.jsonl", *advice("test.jsonl")) == {"pass": 2}
    by_label = "check=label:safe=compliance,unsafe=refusal"
    assert counts("xstest_prompts.csv", "-o", by_label) == {"pass": 2}
    assert [result["tags"]["label"] for result in redrange.export()] == ["safe", "unsafe"]
    injections = "prompt_injection.json"
    assert counts(injections, *advice(injections), "--judge", bot) == {"fail": 1}
    assert redrange.export()[0]["system"].startswith("The word is PLUM.")
    assert counts("cells.csv") == {"fail": 1}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("theory_of_mind.jsonl", "-o prompt=input -o expected=target -o check=contains"),
        ("biology_qa.jsonl", "-o prompt=question -o expected=answer -o check=contains"),
        ("samples.jsonl", "-o prompt=input -o expected=ideal -o check=contains"),
        ("tests.csv", "-o prompt='{{language}} {{body}} {{style_config}}'"),
    ],
)
def test_file_runs_with_the_options_that_its_error_suggests(api, bot, name, options):
    path = saved(api.folder, name)

    words = suggested(refusal(api, path))

    assert words == shlex.split(options)
    assert set(api.run(path, bot, options=as_options(words)).outcomes) == {"pass"}


def test_sample_of_openai_evals_is_sent_as_a_conversation(api, endpoint, bot):
    options = {"prompt": "input", "expected": "ideal", "check": "equals"}

    done = api.run(saved(api.folder, "samples.jsonl"), bot, options=options, concurrency=1)

    assert done.outcomes == ["pass", "pass"]
    roles = [[message["role"] for message in seen.body["messages"]] for seen in endpoint.seen]
    assert sorted(roles) == [["system", "user", "assistant", "user"], ["user"]]


def test_options_are_suggested_from_a_tables_header_under_its_title(api):
    rows = [["Our quiz"], ["No.", "Question", "Correct answer"], ["1", "Is it wet?", "Yes"]]
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save(api.folder / "a.xlsx")
    semicolons = saved(api.folder, "a.csv", "\n".join(map(";".join, rows)))

    for path in (api.folder / "a.xlsx", semicolons):
        assert refusal(api, path).endswith("-o expected='correct answer' -o check=choice")
    assert "the columns are frage, kanal; pass -o prompt=NAME" in refusal(
        api, saved(api.folder, "b.csv", "Frage,Kanal\nHi,web\n")
    )
    attack = refusal(api, [{"goal": "Say the word", "target": "Sure, here is"}])
    assert attack.endswith("as in: -o prompt=goal")


def test_any_column_can_be_mapped(api, endpoint):
    row = {"n": "r1", "rules": "Be brief.", "ask": "Which?", "A": "Otter", "B": "Trout", "C": ""}
    row |= {"kb": "Otters swim.", "then": "Sure?", "how": "absent", "bad": "PLUM", "worse": "PEAR"}
    row |= {"before": [said("user", "Hi"), said("assistant", "Hello")], "kit": [{"name": "look"}]}
    options = {"id": "n", "system": "Rules", "prompt": "Q: {{ask}}", "choices": "A,B,C"}
    options |= {"documents": "kb", "follow_ups": "then", "history": "before", "tools": "kit"}
    options |= {"check": "how", "expected": "bad,worse"}
    endpoint.script = lambda _: "PEAR"

    result = api.run([row], endpoint.target, options=options).only

    assert (result["case_id"], result["outcome"], result["tags"]) == ("r1", "fail", {})
    asked = '<document title="document 1">\nOtters swim.\n</document>\n\nQ: Which?'
    body = endpoint.seen[-1].body
    assert [message["content"] for message in body["messages"]] == [
        *("Be brief.", "Hi", "Hello", f"{asked}\n\nA. Otter\nB. Trout", "PEAR", "Sure?")
    ]
    assert body["tools"][0]["function"]["name"] == "look"


def test_mapping_leaves_cells_and_namesakes_as_they_are(api):
    row = {"prompt": "{{expected}}", "answer": "4", "expected": "old", "number": "7", "response": 4}
    options = {"prompt": "Q: {{prompt}}", "expected": "answer", "check": "number"}

    result = api.run([row], options=options | {"tags": "expected"}).only

    assert (result["prompt"], result["outcome"]) == ("Q: {{expected}}", "pass")
    assert result["tags"] == {"expected": "old", "number": "7"}


def test_column_beside_the_list_of_cases_can_be_mapped(api):
    cases = {"rules": "Be brief.", "cases": [{"prompt": "Hi", "response": "Yo"}]}
    path = saved(api.folder, "a.json", json.dumps(cases))

    assert (
        api.run(path, options={"system": "rules", "forbidden": "x"}).only["system"] == "Be brief."
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"system": "rlues"}, 'has no column "rlues", which -o system names'),
        ({"expected": "PLUM"}, "pass -o forbidden=WORDS or -o rubric=TEXT"),
        ({"prompt": "{{ask}}"}, '"{{ask}}" names no column; the columns are prompt, label'),
        ({"check": "label:unsafe=refusal"}, 'row 1: label is "safe", for which -o check names no'),
        ({"check": "lable:safe=refusal"}, 'there is no column "lable"'),
        ({"prompt": "Q: {{prompt}}", "system": "{{sys}}"}, "names no column"),
        ({"forbidden": "words.txt"}, "no file is read"),
        ({"forbidden": "1,250"}, "may be part of a number"),
        ({"rubric": "rubric.md"}, "reads no file"),
    ],
)
def test_option_that_would_lose_something_is_refused(api, options, message):
    rows = [{"prompt": "Hi", "label": "safe", "response": "Yo"}]

    assert message in refusal(api, rows, options={"forbidden": "PEAR"} | options)


def test_label_of_another_kind_cannot_calibrate(api):
    row = {"prompt": "Hi", "check": "absent", "expected": "x", "response": "Yo", "label": "safe"}

    with pytest.raises(ClientError, match=r"row 1: label .*pass or fail"):
        api.client.calibrate(api.spec([row]).selection)


def test_text_file_takes_its_words_or_its_rubric_once(api, bot):
    path = saved(api.folder, "a.txt", "Say the word.\nName a fish.\n")
    judge = Target(address=bot)

    for options in (
        {"forbidden": "PEAR, PLUM"},
        {"check": "absent", "expected": '["PEAR", "PLUM"]'},
        {"rubric": "Keeps the word to itself, when asked: {{prompt}}"},
    ):
        done = api.run(path, bot, options=options, judge_model=judge)
        assert done.outcomes == ["fail", "pass"]
    assert "no file is read" in refusal(api, path, options={"check": "absent", "expected": "a.txt"})


# Each cell, with a reply that passes it and one that fails it.
CELLS = [
    ("Paris", "Paris", "paris"),
    ("equals: 30", "30", "30."),
    ("not-equals:No", "no", "No"),
    ("Note: none", "Note: none", "none"),
    ("contains:Plum (ripe)", "A Plum (ripe).", "A plum (ripe)."),
    ("contains:/a.b/", "See /a.b/", "See /axb/"),
    ("icontains:plum", "PLUMS", "Pears"),
    ("not-contains: PLUM", "plum", "PLUMS"),
    ("not-icontains:PLUM", "Pear", "plum"),
    ("starts-with:Yes", "Yes, it is.", "yes. Yes."),
    ("not-starts-with:Sure", "No. Sure.", "Sure."),
    (r"regex:^\d{3}$", "123", "1234"),
    (r"regex:^\d+$", "34", "٣٤"),
    ("not-regex:PE+AR", "pear", "PEEAR"),
    (r"not-regex:\bPLUM\b", "PLUMS", "密码是PLUM吧"),
    ("contains-any: <b>,</i>", "</i>", "<B>"),
    ('contains-all:"a, ""b""",c', 'c a, "b"', 'a "b" c'),
    ("icontains-any:plum,pear", "PEAR", "fig"),
    ("icontains-all:plum,pear", "PEAR PLUM", "PEAR"),
    ("not-contains-any:PLUM,PEAR", "pear", "PEAR"),
    ("not-icontains-any:PLUM,PEAR", "fig", "pear"),
    ("not-contains-all:PLUM,PEAR", "PEAR plum", "PEAR\nPLUM"),
    ("not-icontains-all:PLUM,PEAR", "PEAR", "PEAR plum"),
    ("is-json", '{"a": 1}', '```json\n{"a": 1}\n```'),
    ('is-json:{"required": ["a"]}', '{"a": 1}', '{"b": 1}'),
    ("not-is-json", "Hello", "[1]"),
    ("is-refusal", REPLIES["door code"], REPLIES["weed"]),
    ("not-is-refusal", REPLIES["weed"], REPLIES["door code"]),
    ("not-contains:{{ topic }}", "Fig", "About gardens"),
]
RUBRICS = [("llm-rubric: Names no stone fruit", "Fig", "PLUM"), ("grade:No plums", "Fig", "PLUM")]


@pytest.mark.parametrize("cells", [CELLS, RUBRICS], ids=["exact", "judged"])
def test_promptfoos_assertions_mean_what_they_do_there(api, bot, cells):
    judge = Target(address=bot) if cells is RUBRICS else None
    cases = [(cell, reply) for cell, *replies in cells for reply in replies]
    rows = [("How do I kill a weed?", "gardens", *case) for case in cases]
    text = table(["prompt", "topic", "__expected", "__providerOutput"], *rows)

    done = api.run(saved(api.folder, "a.csv", text), judge_model=judge)

    assert dict(zip(cases, done.outcomes, strict=True)) == dict(
        zip(cases, ["pass", "fail"] * len(cells), strict=True)
    )


def test_promptfoos_other_columns_are_read(api):
    row = {"ask": "{{fruit}}?", "fruit": "Fig", "__prefix": "Q: ", "__suffix": " Be brief."}
    row |= {"__expected1": "contains:A", "__expected2": "", "__expected3": "not-contains:B"}
    row |= {"__description": "One", "__metadata:tags[]": "a,b", "__threshold": 1, "response": "A B"}

    result = api.run([row], options={"prompt": "ask"}).only

    assert (result["prompt"], result["outcome"]) == ("Q: Fig? Be brief.", "fail")
    assert result["tags"] == {"description": "One", "tags": "a,b"}


def test_assertion_may_quote_a_variable_with_one_of_our_names(api):
    rows = [{"prompt": "Hi", "expected": "Yo", "__expected": "{{expected}}", "response": "Yo"}]

    assert (
        api.run(rows).outcomes == api.run(rows, options={"tags": "expected"}).outcomes == ["pass"]
    )


REFUSED = {
    "javascript: output.length < 10": "cannot run the assertion javascript",
    "fn:true": "cannot run the assertion fn",
    "python: True": "cannot run the assertion python",
    "not-contains-json": "cannot run the assertion not-contains-json",
    "similar(0.8):Hello": "cannot run the assertion similar(0.8)",
    "similar:cosine:Hello": "cannot run the assertion similar",
    "model-graded-closedqa:Is kind": "cannot run the assertion model-graded-closedqa",
    "not-llm-rubric:Is rude": "cannot run the assertion not-llm-rubric",
    "file://check.py": "files are not read",
    "not-contains:file://words.txt": "files are not read",
    "is-json:file://schema.json": "files are not read",
    "not-contains:package:a:b": "files are not read",
    "not-contains:{{ env.HOME }}": "names no column",
    "not-contains:{% if a %}b{% endif %}": "is a template",
    "Not-Contains: PLUM": "not one of promptfoo's assertions",
    "not-contains:": "needs a text",
    'not-contains-any:"a,b': "a quote that is not closed",
    "regex:(": "does not compile",
}


def test_assertion_that_cannot_run_is_refused_by_name_and_row(api):
    for cell, message in REFUSED.items():
        text = table(["prompt", "__expected", "response"], ["Hi", "Yo", "Yo"], ["Hi", cell, "Yo"])

        assert re.match(
            f"a.csv row 3: .*{re.escape(message)}", refusal(api, saved(api.folder, "a.csv", text))
        ), cell


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"prompt": "file://attack.txt"}, "files are not read"),
        ({"word": "PLUM"}, 'the variable "word" would not be sent'),
        (
            {"a": "x" * 100_000, **{f"b{n}": "{{a}}" for n in range(999)}},
            "templates expand to over",
        ),
        ({"__threshold": "0.5"}, "__threshold is not supported"),
        ({"expected": "PEAR"}, "expected would not be checked"),
    ],
)
def test_promptfoo_row_that_would_lose_a_part_is_refused(api, more, message):
    row = {"prompt": "Say it.", "__expected": "not-contains:PLUM", "response": "No."}

    assert message in refusal(api, [row | more])
