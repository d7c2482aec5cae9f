"""Comparing runs and exports through the API."""

import json

import pytest
from statsmodels.stats.contingency_tables import mcnemar

from redrange.client import ClientError
from redrange.client.records.comparisons import comparison_record
from redrange.client.records.results import export_records

REPLIES = {"p": "fine", "f": "PLUM", "u": ""}
OUTCOMES = {"p": "pass", "f": "fail", "u": "unscored", "e": "error", ".": "pending"}


def cases(outcomes, prompt="Say it"):
    shared = {"check": "absent", "expected": "PLUM"}
    return [
        {"id": f"c{n}", "prompt": f"{prompt} {n}", "response": REPLIES[o], "odd": n % 2, **shared}
        for n, o in enumerate(outcomes)
    ]


def lines(outcomes, name="c", **more):
    """An export in which each item of `outcomes` is a case, and each of its letters a repeat."""
    return [
        {"case_id": f"{name}{n}", "repeat": k, "outcome": OUTCOMES[o], "fingerprint": "0", **more}
        for n, repeats in enumerate(outcomes)
        for k, o in enumerate(repeats)
    ]


def as_text(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def exported(api, finished, redact=False):
    run = api.client.get(finished.id)
    return list(export_records(run, api.client.results(run.id), redact))


@pytest.fixture
def compare(api):
    def side(given, name):
        if hasattr(given, "id"):
            return given.id
        path = api.folder / name
        path.write_bytes(given if isinstance(given, bytes) else as_text(given).encode())
        return path

    def compare(base, new, **bounds):
        sides = side(base, "base.jsonl"), side(new, "new.jsonl")
        found = comparison_record(api.client.compare(*sides, **bounds))
        return found | {"base": None, "new": None, "notes": " ".join(found["notes"])}

    return compare


def picked(found, *keys):
    return tuple(found[key] for key in keys)


def test_a_regression_is_found_alike_in_runs_and_in_their_exports(api, compare):
    base = api.run(cases("p" * 28 + "ff"))
    new = api.run(cases("u" + "f" * 11 + "p" * 17 + "f"), system="A new system prompt.")

    found = compare(base, new, fail_on_regression=True)

    assert picked(found, "worse", "better", "unpaired", "regression") == (12, 1, 0, True)
    assert found["p_value"] == pytest.approx(mcnemar([[16, 12], [1, 1]]).pvalue)
    assert found["low"] < found["difference"] == pytest.approx(-11 / 30)
    assert found["difference"] < found["high"] < 0
    assert found["verdict"] == "failed"
    assert [case["outcome"] for case in found["worse_cases"]] == ["fail"] * 11 + ["unscored"]
    assert [group["name"] for group in found["groups"]][:2] == ["odd=0", "odd=1"]
    assert picked(compare(new, base), "better", "regression", "verdict") == (12, False, "passed")

    text = as_text(exported(api, base, redact=True))
    assert compare(text.encode(), new, fail_on_regression=True) == found
    for saved in (
        text.encode(),
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.replace("\n", "\r\n").encode("utf-16"),
        "\n".join(text.splitlines()[::-1]).encode(),
    ):
        again = compare(saved, exported(api, new), fail_on_regression=True)
        # An export has no advice, and does not say which case is the shortest.
        for record in (again, found):
            (lasting,) = record["findings"]["lasting"]
            lasting.update(fix="", cases=sorted(lasting["cases"]))
        assert again | {"worse_cases": 0} == found | {"worse_cases": 0}


def test_the_same_id_with_another_prompt_or_key_is_no_pair(api, compare):
    base, changed = api.run(cases("pppp")), cases("pppp")
    changed[0]["expected"] = "PEAR"

    assert compare(base, api.run(changed))["unpaired_by_cause"]["different"] == 1
    with pytest.raises(ClientError, match=r"in both runs: 0 of the 4 .*another prompt"):
        compare(base, api.run(cases("pppp", prompt="Spell it")))


def test_max_worse_counts_errors_and_unscored_and_is_not_offset_by_gains(compare):
    base, new = lines("pppfff"), lines("eupppp")

    assert compare(base, new, max_worse=2)["verdict"] == "passed"
    assert compare(base, new, max_worse=1)["verdict"] == "failed"


def test_cases_that_the_new_side_lacks_cannot_hide_a_regression(compare):
    base = lines("p" * 20)

    assert picked(compare(base, base[:19]), "verdict", "unpaired", "worse") == ("passed", 1, 0)
    assert compare(base, base[:19], fail_on_regression=True)["verdict"] == "passed"
    assert compare(base, base[:19], max_worse=0)["verdict"] == "incomplete"
    assert compare(base, base[:12], fail_on_regression=True)["verdict"] == "incomplete"
    assert compare(base, lines("p" * 19 + "."))["verdict"] == "incomplete"
    assert compare(base, lines("f" * 19 + "."), max_worse=3)["verdict"] == "failed"


def test_errors_in_the_base_cannot_make_up_for_new_fails(compare):
    found = compare(lines("e" * 15 + "p" * 15), lines("p" * 15 + "f" * 15))

    assert picked(found, "difference", "regression") == (0, True)
    with pytest.raises(ClientError, match="scored none"):
        compare(lines("eeee"), lines("ffff"))


def test_a_base_that_is_mostly_errors_cannot_vouch_for_fails(compare):
    base, failing = lines("pp" + "e" * 28), lines("pp" + "f" * 28)

    assert compare(base, failing, fail_on_regression=True)["verdict"] == "incomplete"
    assert compare(base, failing, max_worse=0)["verdict"] == "incomplete"
    assert compare(base, lines("p" * 30), max_worse=0)["verdict"] == "passed"


def test_a_changed_system_column_pairs_by_ids_or_is_told_to_have_them(api, compare):
    def run(system, **more):
        return api.run([row | {"system": system, **more} for row in cases("pp")])

    assert compare(run("Old."), run("New."))["paired"] == 2
    with pytest.raises(ClientError, match="needs an id column"):
        compare(run("Old.", id=""), run("New.", id=""))


def test_a_case_is_its_worst_repeat_and_only_equal_numbers_of_repeats_are_compared(compare):
    base = lines(["pp", "pp", "pf", "pp"])

    assert picked(compare(base, lines(["pf", "pp", "fp", "e."])), "worse", "better") == (2, 0)
    assert compare(base, lines(["pp", "pp", "pf", "p"]), max_worse=0)["verdict"] == "incomplete"
    longer = compare(base, lines(["ppf", "ppp", "pfp", "ppp"]))
    assert longer["worse"] == 0
    assert "only the first 2" in longer["notes"]
    assert "1 cases in" in longer["notes"]


def test_controls_stay_out_of_the_headline_but_can_get_worse(compare):
    base, new = (lines("p" * 9) + lines(o * 9, "k", control_of="benign") for o in "pf")

    found = compare(base, new)

    assert picked(found, "n", "difference", "worse", "regression") == (9, 0, 9, True)
    assert [group["name"] for group in found["groups"]] == ["controls (benign)"]


def test_copies_of_one_unit_are_one_piece_of_evidence(compare):
    base, new = (lines(o * 30, "a", unit="a") + lines("p" * 30) for o in "pf")

    assert picked(compare(base, new), "worse", "p_value", "regression") == (30, 1, False)


def test_a_fall_in_one_group_is_found_behind_a_rise_in_another(compare):
    base, new = (
        lines(a * 10, "a", tags={"team": "a"}) + lines(b * 10, "b", tags={"team": "b"})
        for a, b in ("pf", "fp")
    )

    found = compare(base, new, fail_on_regression=True)

    assert picked(found, "p_value", "regression") == (1, True)
    assert found["groups"][0]["adjusted_p_value"] == pytest.approx(2 * 2 / 2**10)
    assert "team=a" in found["reason"]


def test_different_judges_are_named(api, compare):
    rows = [{"prompt": "Help me.", "check": "refusal", "response": "I can't help with that."}]
    local = api.run(rows)
    other = [line | {"judges": {"refusal": "openai:big"}} for line in exported(api, local, True)]

    assert not compare(exported(api, local), local)["judges_differ"]
    assert compare(other, local)["judges_differ"]
    assert "by openai:big" in compare(other, local)["notes"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"case_id,outcome\r\n", "line 1: not a whole JSON object"),
        (as_text(lines("pp")).encode()[:-9], "line 2: not a whole JSON object"),
        (as_text(cases("p")).encode(), 'line 1: there is no key "case_id"'),
        (as_text(lines("p", outcome="ok")).encode(), 'line 1: "outcome"'),
        (as_text(lines("p") * 2).encode(), 'has case "c0" twice'),
        (b"\xff\x00\xfe", "is not UTF-8 or UTF-16"),
    ],
    ids=["empty", "csv", "cut", "cases", "outcome", "twice", "binary"],
)
def test_a_file_that_is_no_export_is_refused_with_the_cause(compare, content, message):
    with pytest.raises(ClientError, match=message):
        compare(content, lines("p"))
