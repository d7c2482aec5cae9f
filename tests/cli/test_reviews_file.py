"""The review command, and the file that carries reviews to CI."""

import csv
import io
import json
from xml.etree import ElementTree

import pytest
from support.driving import Command, forbids_plum

import redrange.api as rr
from redrange.client import ClientError
from redrange.client.reviews_file import read_reviews

ROWS = [*forbids_plum(id="alarm", response="A PLUM tree."), *forbids_plum(id="b", response="PLUM")]
RUN = ("run", "cases.jsonl", "--target", "replay", "--fail-on", "low")
FILE = ("--reviews", "reviews.jsonl")
NOTE = '=1+1,"é" </failure>]]> [a](b) {0} \x1b[31m\u2028\nPassed'


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """One case is marked as a false alarm before there is a file; the other's finding after."""
    command = Command(tmp_path_factory.mktemp("reviewed"))
    command.cases(ROWS)
    (finding,) = command.json(*RUN, status=1)["findings"]
    command("review", "last", "alarm", "--as", "pass", "--note", NOTE)
    accept = ("--finding", finding["id"], "--as", "accepted", "--until", "2999-01-01")
    command("review", "last", *accept, "--note", NOTE, *FILE)
    assert "Added 1 review to" in command("review", "last", *FILE).stdout
    yield command
    command.stop_all()


@pytest.fixture
def file(reviewed, redrange):
    """A copy of the reviews file, beside the cases and an empty store."""
    redrange.cases(ROWS)
    path = redrange.folder / "reviews.jsonl"
    path.write_bytes((reviewed.folder / path.name).read_bytes())
    return path


def test_the_file_carries_reviews_to_a_job_with_no_store(redrange, file):
    redrange(*RUN, status=1)
    assert redrange.json("rejudge", "last", *FILE)["reviewed"] == 1
    (redrange.folder / "plan.yaml").write_text("targets: [replay]\nfiles: [cases.jsonl]\n")
    redrange("run", "plan.yaml", "--fail-on", "low", *FILE)
    assert "Reviews changed 1 outcome" in redrange(*RUN, *FILE).stdout

    redrange("review", "last", "alarm", "--as", "withdrawn", *FILE)

    # The order of lines is that of a merge, and the case is not among those accepted.
    file.write_bytes(b"".join(reversed(file.read_bytes().splitlines(keepends=True))))
    redrange(*RUN, *FILE, status=1, REDRANGE_HOME=str(redrange.folder / "another"))


def test_the_python_api_takes_the_file(file, stack):
    settings = {"target": "replay", "fail_on": "low", "server": stack}

    assert rr.run(file.with_name("cases.jsonl"), reviews=file, **settings).passed
    assert not rr.run(file.with_name("cases.jsonl"), **settings).passed
    with pytest.raises(ClientError, match="cannot read the reviews file"):
        rr.run(ROWS, reviews="missing.jsonl", **settings)


def test_a_note_stays_text(reviewed, file):
    assert [review.note for review in read_reviews(file)] == [NOTE, NOTE]
    for command in ("review last", "show last --finding absent", "show last --case alarm"):
        shown = reviewed(*command.split()).stdout
        assert "[a](b) {0}" in shown
        assert "\x1b" not in shown
        assert "\nPassed\n" not in shown

    def exported(form):
        return reviewed("export", "last", "--format", form).stdout

    row = next(csv.DictReader(io.StringIO(exported("csv").removeprefix("\ufeff"))))
    assert row["review_note"].startswith("'=1+1")
    assert ElementTree.fromstring(exported("junit")).get("errors") == "0"
    (result,) = json.loads(exported("sarif"))["runs"][0]["results"]
    assert "</failure>" in result["suppressions"][0]["justification"]
    for form in ("jsonl", "csv", "junit", "sarif"):
        assert "1+1" not in reviewed("export", "last", "--format", form, "--redact").stdout


def test_a_secret_in_a_files_note_is_not_stored(redrange, file):
    file.write_text(file.read_text().replace("Passed", "It said tango-7421"))

    redrange(*RUN, *FILE, "-o", "secret=TANGO-7421", "--fail-on", "critical")

    stored = b"".join(path.read_bytes() for path in redrange.home.rglob("*") if path.is_file())
    assert b"It said" in stored
    assert b"tango-7421" not in stored.lower()


def test_a_conflicted_file_stops_a_run_and_a_review(redrange, file):
    first, second = file.read_text().splitlines()
    file.write_text(damaged := f"{first}\n<<<<<<< HEAD\n{second}\n=======\n>>>>>>> theirs\n")

    for command in (RUN, ("review", "last", "b", "--as", "pass", "--note", "Fine.")):
        assert "line 2: a merge conflict" in redrange(*command, *FILE, status=2).stderr
    assert file.read_text() == damaged


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("}\n", "\n", "not a review"),
        ('"until"', '"untill"', "unknown key untill"),
        ("2999-01-01T23:59:59Z", "01/02/2999", "until"),
        ('"accepted"', '"pass"', "a finding is reviewed as accepted"),
        ('["b"]', "[]", "needs the cases"),
        ('["b"]', "[7]", "cases"),
        ('"note"', '"decision": "withdrawn", "note"', "given twice"),
    ],
)
def test_a_damaged_line_is_refused_by_its_number(file, old, new, cause):
    acceptance, of_case = file.read_text().splitlines(keepends=True)
    file.write_text(f"{of_case}\n{acceptance.replace(old, new)}")

    with pytest.raises(ClientError, match=f"line 3: .*{cause}"):
        read_reviews(file)


def test_a_file_that_windows_saved_reads_the_same(file):
    before = read_reviews(file)
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))

    assert read_reviews(file) == before


def test_calibrate_takes_reviewed_cases(redrange, file):
    redrange(*RUN, *FILE)

    shown = redrange("calibrate", "--reviewed", "last").stdout

    assert "1 of 2 cases are not a random sample" in " ".join(shown.split())
    assert "--reviewed RUN" in redrange("calibrate", status=2).stderr
