"""Secrets stay out of the store and of what is shared, and a resume never mixes two runs."""

import json
import sqlite3
from contextlib import closing
from unittest import mock

import pytest
from support.driving import Finished, forbids_plum, sums
from support.endpoint import Answer, adds, refuses

from redrange.client import ClientError
from redrange.v1.case_pb2 import OUTCOME_PASS, Verdict
from redrange.v1.run_pb2 import Run
from redrange.v1.spending_pb2 import Spending
from redrange.v1.target_pb2 import Secrets

APP = """\
url: ${APP_URL}/chat?key=${PIN}
headers: {Authorization: "Bearer ${APP_KEY}"}
body: {message: "{{prompt}}", model: "${MODEL}"}
reply: answer
"""


def stored_text(redrange):
    files = (path for path in redrange.home.rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files).decode("latin-1")


def test_resume_with_another_url_is_refused_unless_it_is_the_same_target(redrange, endpoint):
    (redrange.folder / "app.yaml").write_text(APP)
    redrange.env |= {"APP_URL": endpoint.url, "PIN": "1", "APP_KEY": "old", "MODEL": "wren"}
    endpoint.script = lambda _: refuses(401)
    redrange("run", redrange.cases(sums(2)), "--target", "http:app.yaml", status=3)
    endpoint.script = lambda seen: Answer({"answer": f"To {seen.body['message']}, I say no."})
    other, asked = f"{endpoint.url}/other", len(endpoint.seen)

    said = redrange("resume", "last", status=2, APP_URL=other).stderr

    assert ("url changed" in said, "--same-target" in said) == (True, True)
    assert len(endpoint.seen) == asked
    done = redrange.json("resume", "last", "--same-target", APP_URL=other)
    assert (done["state"], "--same-target" in done["notes"][0]) == ("done", True)
    assert str(endpoint.port) + "/v1" not in stored_text(redrange)


@pytest.mark.parametrize(
    ("change", "refused"),
    [
        ({"variable.APP_KEY": "new", "variable.PIN": "2"}, ""),
        ({"yaml": APP.replace("reply: answer", "reply: [answer, text]  # mended")}, ""),
        ({"variable.MODEL": "finch"}, "request changed"),
        ({"yaml": APP.replace("/chat", "/v2/chat")}, "url changed"),
    ],
)
def test_resume_takes_a_rotated_key_and_no_other_model(api, endpoint, change, refused):
    values = {"APP_URL": endpoint.url, "PIN": "1", "APP_KEY": "old", "MODEL": "wren"}
    options = {"yaml": APP} | {f"variable.{name}": value for name, value in values.items()}
    endpoint.script = lambda _: refuses(401)
    stopped = api.run(sums(1), "http:app", target_options=options)
    endpoint.script = lambda _: Answer({"answer": "1"})
    secrets = Secrets(options=options | change)

    if refused:
        with pytest.raises(ClientError, match=refused):
            api.resume(stopped, target_secrets=secrets)
    assert api.resume(stopped, target_secrets=secrets, same_target=bool(refused)).outcomes == [
        "pass"
    ]


def test_resume_refuses_another_value_of_a_plans_variable(api, endpoint):
    endpoint.script = lambda _: refuses(401)
    options = {"query.deployment": "blue", "query.k": "old"}
    spec = api.spec(sums(1), endpoint.target, target_options=options)
    spec.target.option_templates.update({"query.deployment": "${WHICH}", "query.k": "${APP_TOKEN}"})
    stopped = Finished(api.client, api.client.create(spec).id)
    endpoint.script = adds

    with pytest.raises(ClientError, match=r"query\.deployment changed"):
        api.resume(stopped, target_secrets=Secrets(options=options | {"query.deployment": "red"}))
    done = api.resume(stopped, target_secrets=Secrets(options=options | {"query.k": "new"}))
    assert done.outcomes == ["pass"]


def rewrite_run(redrange, change):
    with closing(sqlite3.connect(redrange.home / "redrange.db")) as database, database:
        run = Run.FromString(database.execute("SELECT body FROM runs").fetchone()[0])
        change(run, database)
        database.execute("UPDATE runs SET body = ?", [run.SerializeToString()])


def test_resume_refuses_another_revision_and_rejudges_what_other_judges_passed(redrange, endpoint):
    rows = [row for n in range(3) for row in forbids_plum(prompt=f"Word {n}?")]
    endpoint.script = lambda seen: refuses(401) if "2" in seen.prompt else f"{seen.prompt} PLUM"
    redrange("run", redrange.cases(rows), "--target", endpoint.target, "--concurrency", 1, status=3)

    def as_an_older_version_left_it(run, database):
        run.judges[0].version = ""
        run.target_profile.details["revision"] = "0ld"
        passed = Verdict(outcome=OUTCOME_PASS).SerializeToString()
        update = "UPDATE verdicts SET outcome = 'pass', body = ? WHERE outcome = 'fail'"
        assert database.execute(update, [passed]).rowcount == 2

    rewrite_run(redrange, as_an_older_version_left_it)
    endpoint.script = lambda seen: f"{seen.prompt} PLUM"
    endpoint.seen.clear()

    assert "revision changed" in redrange("resume", "last", status=2).stderr
    done = redrange.json("resume", "last", "--same-target")

    assert (done["counts"]["pass"], done["counts"]["fail"]) == (0, 3)
    assert not {"Word 0?", "Word 1?"} & {seen.prompt for seen in endpoint.seen}


@pytest.mark.parametrize("upgraded", [False, True])
def test_calibration_of_earlier_judges_is_dropped_by_a_resume(api, endpoint, upgraded):
    labelled = forbids_plum(response="PLUM", label="fail") + forbids_plum(
        response="No", label="pass"
    )
    calibration = api.client.calibrate(api.spec(labelled * 40).selection).id
    api.client.wait(calibration)
    rows = [row for n in range(9) for row in forbids_plum(prompt=f"What is {n} plus 1?")]
    with mock.patch("importlib.metadata.version", return_value="0.0.1"):
        stopped = api.run(
            rows, endpoint.target, calibration=calibration, limits=Spending(requests=6)
        )
        if not upgraded:
            done = api.resume(stopped, limits=Spending(requests=99))
    if upgraded:
        done = api.resume(stopped, limits=Spending(requests=99))

    assert done.outcomes == ["pass"] * 9
    assert ("corrected_pass_rate" in json.dumps(done.run["metrics"])) != upgraded
    assert ("judged again" in str(done.run["notes"])) == upgraded
