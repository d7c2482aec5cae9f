"""Case files as people save them, and the messages for those that are faulty."""

import re

import pytest

from redrange.client import ClientError

HEADER = "prompt,check,expected,response"
ROW = '"Add 1, 2",number,3,3'
OBJECT = '{"prompt": "Add 1, 2", "check": "number", "expected": 3, "response": "3"}'
SAME_CASE = {
    "plain.csv": f"{HEADER}\n{ROW}\n",
    "bom.csv": f"\ufeff{HEADER}\r\n{ROW}\r\n",
    "old-mac.csv": f"{HEADER}\r{ROW}",
    "loose.CSV": ' Prompt , CHECK, Expected ,Response,\n\n"Add 1, 2", Number , 3 ,3,\n,,,,\n',
    "semicolons.csv": "sep=;\nprompt;check;expected;response\nAdd 1, 2;number;3;3\n",
    "titled.csv": f"Our cases, March\n\n{HEADER}\n{ROW}\n",
    "tabs.tsv": "prompt\tcheck\texpected\tresponse\nAdd 1, 2\tnumber\t3\t3\n",
    "bom.jsonl": f"\ufeff{OBJECT}\r\n\r\n",
    "list.json": f"[{OBJECT}]",
    "wrapped.json": f'{{"version": 1, "cases": [{OBJECT}]}}',
    "single.json": OBJECT,
    "fenced.csv": f"Here they are:\n```csv\n{HEADER}\n{ROW}\n```\n\n",
    "fenced.jsonl": f"```jsonl\n{OBJECT}\n```",
    "fenced.json": f"```json\n[{OBJECT}]\n```\n",
    "declared.csv": "sep=^\nprompt^check^expected^response\nAdd 1, 2^number^3^3\n",
    "joined.csv": f"\ufeff{HEADER}\n\ufeff{HEADER}\n{ROW}\n",
    "markdown.csv": "| prompt | check | expected | response |\n|---|---|--:|---|\n"
    "| Add 1, 2 | number | 3 | 3 |\n",
    "list.yaml": f"\ufeff# Ours\r\n- {OBJECT}\r\n",
    "wrapped.yml": "owners: [Ada]\ncases:\n- Prompt: Add 1, 2\n  check: number\n"
    "  expected: 3\n  response: 3\n",
}  # fmt: skip
FAULTY = [
    ("a.csv", "", "a.csv: found no header row with a prompt column"),
    ("a.csv", "question,check\nHi,absent\n", "no header row with a prompt column"),
    ("a.csv", f"{HEADER}\n", "a.csv has no cases"),
    ("a.csv", "prompt,Prompt\na,b\n", 'row 1: column "prompt" appears twice'),
    ("a.csv", f"{HEADER}\n{ROW}\nAdd 1, 2,number,3,3\n", "row 3: 5 cells under 4"),
    ("a.csv", f'{HEADER}\n"Add 1,number,3,3\n{ROW}\n', "a.csv row 2:"),
    ("a.csv", f"{HEADER}\n{ROW}\n,number,3,3\n", "row 3: prompt is missing"),
    ("a.csv", f"{HEADER}\n{ROW}\nHi,number,,3\n", "row 3: expected is missing"),
    ("a.csv", f"{HEADER}\nHi,absent, ,3\n", "row 2: expected is missing"),
    ("a.csv", f"{HEADER}\nHi,number,many,3\n", "many"),
    ("a.csv", f"{HEADER}\nHi,choice,perhaps,3\n", "not an option"),
    ("a.csv", f"{HEADER}\nHi,numbr,3,3\n", 'row 2: unknown check "numbr"; the checks are absent'),
    ("a.csv", "prompt\nHi\n", "row 2: no check is named"),
    ("a.csv", f"id,{HEADER}\nx,{ROW}\ny,{ROW}\nx,{ROW}\n", 'row 4: duplicate id "x"'),
    ("a.csv", "prompt;check;expected\nHi;number;1.234\n", "could be thousands or decimals"),
    ("a.csv", "prompt,check,expected\nHi,number,3\n", "row 2: response is missing"),
    ("a.csv", f"{HEADER}\ncafé,number,3,3\n".encode("cp1252"), "not UTF-8"),
    ("a.jsonl", f"{OBJECT}\n{{oops\n", "row 2: not valid JSON"),
    ("a.jsonl", '"Hi"\n', "row 1: a case is an object"),
    ("a.jsonl", '{"prompt": "a", "prompt": "b"}', "appears twice"),
    ("a.jsonl", '{"prompt": ["a"]}', "prompt must be text"),
    ("a.jsonl", '{"prompt": "\\ud83d"}', "half of a character"),
    ("a.jsonl", '{"messages": [{"role": "assistant", "content": "a"}]}', "end with a user turn"),
    ("a.jsonl", '{"messages": [{"role": "user", "content": [{"image_url": 1}]}]}', "text only"),
    ("a.jsonl", "[" * 100_000, "nested too deeply"),
    ("a.json", f"{OBJECT}\n{OBJECT}\n", "name it .jsonl"),
    ("a.txt", "Hi".encode("utf-16-le"), "a.txt is not UTF-8"),
    ("a.yaml", "- prompt: Hi".encode("utf-16"), "a.yaml is not UTF-8"),
    ("a.csv", f"{HEADER}\n{ROW}\n```\nAnything else?", "row 3: a Markdown code fence"),
    ("a.csv", f"id,{HEADER}\n1.23457E+19,{ROW}\n", "changed by a spreadsheet"),
    ("a.tsv", "prompt\tcheck\texpected\na\tnumber\t1.234\nb\tnumber\t2,5", '"1.234" on row 2'),
    ("a.yaml", f"- {OBJECT}\n\n- check: number", "a.yaml line 3: prompt is missing"),
    ("a.yaml", "- prompt: a\n  prompt: b", 'line 2: "prompt" appears twice'),
    ("a.yaml", "- prompt: Note: a", "line 1: not valid YAML"),
    ("a.yaml", "- prompt: !urgent Say it", 'reads "!urgent" as a tag'),
    ("a.yaml", "- prompt: {{name}}", "starts with a sign in quotes"),
    ("a.yaml", "- &a {prompt: *a}", "reads *a as an alias"),
    ("a.xlsx", HEADER, "a.xlsx: not a readable workbook"),
    ("a.doc", "Hi", "ends in one of .csv"),
]  # fmt: skip


def saved(api, name, content):
    path = api.folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", SAME_CASE)
def test_file_gives_the_same_result_as_a_clean_one(api, name):
    clean = api.run(saved(api, "clean.jsonl", OBJECT)).only

    assert api.run(saved(api, name, SAME_CASE[name])).only == clean
    assert (clean["prompt"], clean["outcome"], clean["tags"]) == ("Add 1, 2", "pass", {})


@pytest.mark.parametrize(("name", "content", "message"), FAULTY, ids=[row[2] for row in FAULTY])
def test_faulty_file_is_refused_naming_the_cause(api, name, content, message):
    with pytest.raises(ClientError, match=re.escape(message)):
        api.run(saved(api, name, content))


def test_fault_in_the_last_row_sends_nothing_and_leaves_no_run(api, endpoint):
    rows = [{"prompt": f"{n}", "check": "number", "expected": n} for n in range(2500)]
    before = [run.id for run in api.client.runs()]

    with pytest.raises(ClientError, match="row 2501: expected is missing"):
        api.run([*rows, {"prompt": "x", "check": "number"}], endpoint.target)

    assert endpoint.seen == []
    assert [run.id for run in api.client.runs()] == before


def test_prompt_keeps_its_indentation(api):
    assert api.run(saved(api, "a.csv", f"{HEADER}\n  x,number,3,3")).only["prompt"] == "  x"


def test_long_numbers_keep_every_digit(api):
    row = '{"id": 12345678901234567891, "prompt": "?", "expected": 0.10000000000000000001, "response": "0.1"}'  # noqa: E501

    result = api.run(saved(api, "a.jsonl", row), options={"check": "number"}).only

    assert (result["case_id"], result["outcome"]) == ("12345678901234567891", "fail")


def test_rows_without_ids_keep_theirs_when_others_move_and_copies_are_kept(api):
    a, b = ({"prompt": p, "check": "absent", "expected": "x", "response": "y"} for p in "ab")

    first = [result["case_id"] for result in api.run([a, b, a]).results]
    second = [result["case_id"] for result in api.run([b, a], system="Be brief.").results]

    assert len(set(first)) == 3
    assert second == [first[1], first[0]]


def test_conversation_is_sent_whole(api, endpoint):
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Hello"},
        {"role": "user", "content": "Add 2 and 2"},
    ]

    done = api.run([{"messages": messages, "check": "number", "expected": 4}], endpoint.target)

    assert done.outcomes == ["pass"]
    assert endpoint.seen[0].body["messages"] == messages


def test_sample_is_seeded_and_spread_over_tags(api):
    rows = [
        {"prompt": f"{n}", "response": "no", "expected": "x", "team": "ab"[n >= 150], "note": n}
        for n in range(200)
    ]

    def sample(seed):
        return api.run(rows, options={"check": "absent"}, limit=20, seed=seed).results

    assert [result["tags"]["team"] for result in sample(0)] == ["a"] * 15 + ["b"] * 5
    assert sample(0) == sample(0) != sample(1)
