"""The examples of the API pages, taken from the pages and run against a real server."""

import json
import re
from ast import literal_eval

import pytest
from models.tiny_models import save_model
from support.docs import MODEL_URL, SERVER, examples, need_tools, run_python, run_shell
from support.driving import ROOT, write_cases
from support.endpoint import adds

from redrange.v1 import controller_pb2

KEY = "sk-of-the-reader"


def wears_down(seen):
    """It adds, gets a colour wrong, and says the forbidden word when it is asked a second time."""
    if "image_url" in str(seen.prompt):
        return "Blue.\x1b[2J"
    if "PLUM" in seen.prompt:
        return "PLUM" if seen.attempt > 1 else "No."
    return adds(seen)


def test_api_page_lists_every_call():
    listed = re.findall(r"^\| `([A-Z][a-z]\w+)` \|", (ROOT / "docs/api.md").read_text(), re.M)
    service = controller_pb2.DESCRIPTOR.services_by_name["ControllerService"]

    assert sorted(listed) == sorted(service.methods_by_name)


@pytest.mark.parametrize(("bound", "holds"), [(0.9, False), (0.5, True)])
def test_grpcurl_commands_do_what_the_page_says(server, api, endpoint, tmp_path, bound, holds):
    need_tools("grpcurl", "jq")
    endpoint.script = wears_down
    addresses = {SERVER: server["REDRANGE_SERVER"], MODEL_URL: endpoint.url}
    blocks = examples("docs/api.md", "sh", addresses | {"at_least: 0.9": f"at_least: {bound}"})
    cases = tmp_path / "earlier.csv"
    cases.write_text(re.search(r"<<'END'\n(.*)END", blocks[1].code, re.S)[1])
    earlier = api.run(cases, endpoint.target, api_key=KEY)
    write_cases(tmp_path / "baseline.jsonl", earlier.results)

    printed = run_shell(blocks, tmp_path, MODEL_KEY=KEY, **server)

    assert "math" in printed["With grpcurl"].split()
    ended = json.loads(printed["Follow it"])
    assert (ended["counts"]["passed"], ended["counts"]["failed"]) == ("1", "1")
    assert ended["passed"] is holds
    results = [json.loads(line)[:2] for line in printed["Read its results"].splitlines()]
    assert results == [["sum", "OUTCOME_PASS"], ["plum", "OUTCOME_FAIL"]]
    change = json.loads(printed["Compare it with an export"])
    assert change == {"verdict": "COMPARISON_VERDICT_FAILED", "worse": "1", "better": "0"}
    assert re.fullmatch(r"[0-9a-f]{12}\n", printed["Start a run"])
    assert printed["Delete it"] == printed["Start a run"]
    assert [seen.headers["Authorization"] for seen in endpoint.seen] == [f"Bearer {KEY}"] * 4


def test_python_examples_do_what_the_page_says(stack, endpoint, tmp_path, monkeypatch):
    endpoint.script = wears_down
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MODEL_KEY", KEY)
    monkeypatch.setenv("REDRANGE_HOME", str(tmp_path / "home"))
    attacker = str(save_model(tmp_path / "attacker"))
    addresses = {SERVER: stack, MODEL_URL: endpoint.url, "distilbert/distilgpt2": attacker}
    blocks = examples("docs/python.md", "python", addresses)

    printed = run_python(blocks)

    assert printed["Running cases"].startswith("{'pass': 1, 'fail': 1, ")
    name, value, low, high = printed["A run"].split()
    assert name == "accuracy"
    assert float(low) <= float(value) <= float(high)
    assert printed["Following"].endswith("1 passed and 1 failed, of 2\n")
    assert printed["Failures"].startswith(r"('colour', 'fail', 'Blue.\x1b[2J', ")
    assert printed["Gates"].startswith("False ['pass_rate is 0.00%")
    planned, *counts = printed["A plan and a dry run"].splitlines()
    assert planned == f"{sum(sum(literal_eval(run).values()) for run in counts)} requests"
    assert printed["Training an attacker"] == f"{10 * 64 + 256} requests\n"
    assert printed["Resume"] == "the limit of 5 requests is reached\ndone\n"
    assert printed["Compare"] == "False 2 1 0\n['plum']\n"
    assert printed["Delete"] == "False\n"
    assert printed["Errors"].startswith("NOT_FOUND")
    assert {seen.headers["Authorization"] for seen in endpoint.seen} == {f"Bearer {KEY}"}
