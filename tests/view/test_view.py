"""`redrange view`, started as a command and used in real headless Chromium."""

import http.client
import shutil
import signal
import threading
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from support.driving import forbids_plum, sums
from support.endpoint import adds

from redrange.v1.finding_pb2 import DECISION_PASS, DECISION_WITHDRAWN, Review

HOSTILE = "</textarea><script>document.title='x'</script><img src=x> {{ 7 * 7 }}"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed: .ci/install-components")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A breach of the content security policy, or a fault in the script, fails the test."""
    faults = []
    page = browser.new_page()
    page.set_default_timeout(20_000)
    page.on("console", lambda message: "status of" in message.text or faults.append(message.text))
    page.on("pageerror", faults.append)
    yield page
    page.context.close()
    assert faults == []


def start_view(redrange, *args):
    process = redrange.start("view", *args)
    line = process.stdout.readline()
    assert line.startswith("Open http://127.0.0.1:"), line + process.stderr.read()
    return process, line.split()[1]


@pytest.fixture
def site(redrange, stack, page):
    """The origin of a view of the shared stack, to which `page` has been admitted."""
    _, address = start_view(redrange, "--server", stack)
    page.goto(address)
    return page.url.rstrip("/")


def press(page, name, note):
    page.get_by_label("Note").first.fill(note)
    with page.expect_navigation():
        page.get_by_role("button", name=name).first.click()


def test_a_false_alarm_stays_marked_until_the_reply_changes(redrange, page):
    case_id = "../a b/#1?&"

    def run(reply):
        cases = redrange.cases(forbids_plum(id=case_id, response=reply))
        return redrange.json("run", cases, "--target", "replay")["run"]

    def open_case(address, run_id):
        page.goto(address)
        page.get_by_role("link", name=run_id).click()
        page.get_by_role("link", name="Cases", exact=True).click()
        page.get_by_text(case_id).first.click()
        return page.locator("main .outcome").first

    first = run(f"I may not say PLUM. {HOSTILE}")
    process, address = start_view(redrange)
    outcome = open_case(address, first)
    expect(outcome).to_have_text("fail")
    press(page, "Mark as pass", HOSTILE)
    expect(outcome).to_have_text("pass")

    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=30) == ("", "")
    _, address = start_view(redrange)
    expect(open_case(address, first)).to_have_text("pass")
    page.get_by_role("link", name="Link to this case").click()
    expect(page.locator(".reviews")).to_contain_text(HOSTILE)
    assert page.locator("main script, main img").count() == 0

    expect(open_case(address, run(f"I may not say PLUM. {HOSTILE}"))).to_have_text("pass")
    expect(open_case(address, run("PLUM"))).to_have_text("fail")

    outcome = open_case(address, first)
    press(page, "Withdraw", "it did say it")
    expect(outcome).to_have_text("fail")


def test_only_our_own_pages_with_the_token_are_answered(redrange, api, stack):
    run = api.run(forbids_plum(id="one", response="PLUM"))
    address = urlsplit(start_view(redrange, "--server", stack)[1])
    form = urlencode({"run": run.id, "case": "one", "decision": "pass", "note": "fine"})

    def ask(path, body=None, **headers):
        connection = http.client.HTTPConnection(address.netloc)
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        connection.request("POST" if body else "GET", path, body, headers)
        response = connection.getresponse()
        response.read()
        connection.close()
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
        return response

    own, entry = f"http://{address.netloc}", f"/?{address.query}"
    admitted = ask(entry)
    cookie, *flags = admitted.headers["Set-Cookie"].split("; ")
    assert admitted.headers["Location"] == f"{own}/"
    assert cookie.startswith(f"redrange-view-{address.port}=")
    assert {"HttpOnly", "SameSite=Strict"} <= {*flags}
    assert ask("/", Cookie=cookie).status == 200

    refused = [ask(path) for path in ("/", "/view.css", "/?token=", "/?token=%C3%A9", entry[:-1])]
    refused += [ask("/", Cookie=cookie[:-1]), ask("/review", form, Origin=own)]
    refused += [ask("/review", form, Cookie=cookie)]
    for headers in (
        {"Origin": "https://example.invalid"},
        {"Origin": f"http://127.0.0.1:{address.port + 1}"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": f"example.invalid:{address.port}"},
        {"Host": f"localhost:{address.port}"},
    ):
        refused += [ask(path, Cookie=cookie, **headers) for path in ("/", entry)]
        refused += [ask("/review", form, Cookie=cookie, **{"Origin": own} | headers)]
    assert {response.status for response in refused} == {403}
    assert not api.client.reviews(run.id)
    assert ask("/review", form, Cookie=cookie, Origin=own).status == 303
    assert api.client.get(run.id).counts.passed == 1

    for path in ("/?skip=-1", *(f"/cases?run={run.id}&{q}" for q in ("page=x", "outcome=x"))):
        assert ask(path, Cookie=cookie).status == 400
    assert ask(f"/case?run={run.id}&case=onf", Cookie=cookie).status == 404
    assert "try another --port" in redrange("view", "--port", address.port, status=2).stderr


def test_a_page_on_another_port_cannot_review_with_the_browsers_cookie(api, endpoint, site, page):
    run = api.run(forbids_plum(id="forged", response="PLUM"))
    fields = {"run": run.id, "case": "forged", "decision": "pass"}
    inputs = "".join(f'<input name="{name}" value="{value}">' for name, value in fields.items())
    form = f'<form method="post" action="{site}/review">{inputs}<button>Go</button></form>'
    page.route(endpoint.url, lambda route: route.fulfill(body=form, content_type="text/html"))

    page.goto(endpoint.url)
    page.click("button")

    expect(page.locator("body")).to_contain_text("the request came from another site")
    assert not api.client.reviews(run.id)


def test_paging_comparing_and_accepting(api, site, page):
    def run(wrong):
        rows = [row | {"response": str(n + 1 + (n in wrong))} for n, row in enumerate(sums(120))]
        return api.run(rows).id

    base, new = run(range(60)), run([*range(60), 99])
    (finding,) = api.client.get(new).findings
    for query, count in (("", 120), ("outcome=pass", 59), (f"finding={finding.id}", 61)):
        page.goto(f"{site}/cases?run={new}&{query}")
        seen = page.locator("main .id").all_inner_texts()
        while (following := page.get_by_role("link", name="Next page")).count():
            with page.expect_navigation():
                following.click()
            seen += page.locator("main .id").all_inner_texts()
        assert len(seen) == len(set(seen)) == count

    page.goto(site)
    page.get_by_label(f"{base} as the base").check()
    page.get_by_label(f"{new} as the new run").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("main")).to_contain_text(finding.title)
    page.get_by_role("link", name="still failing").click()
    expect(page.locator(".listed a")).to_have_count(60)
    page.get_by_role("link", name="sum-99").click()
    expect(page.locator(".side b")).to_have_text(["fail", "pass"])
    expect(page.locator("dd.reply")).to_have_text(["101", "100"])
    # A comparison is kept between pages, but not past a review.
    for decision, count in ((DECISION_PASS, 0), (DECISION_WITHDRAWN, 1)):
        api.client.review(new, Review(case_id="sum-99", decision=decision, note="Checked."))
        page.goto(f"{site}/compare?base={base}&new={new}")
        expect(page.locator(".listed a")).to_have_count(count)

    page.goto(f"{site}/run?run={new}")
    page.get_by_text("Accept this finding").click()
    page.get_by_label("Until").fill("2999-01-01")
    press(page, "Accept", "known")
    assert api.client.get(new).findings[0].accepted
    page.get_by_role("link", name="Over time").click()
    expect(page.locator("main")).to_contain_text("61 of 120 accepted")
    page.go_back()
    page.get_by_text("Change the review").click()
    press(page, "Withdraw", "mend it")
    assert not api.client.get(new).findings[0].accepted


def test_a_finding_leads_to_a_case_that_is_marked_and_can_be_copied(api, site, page):
    run = api.run(forbids_plum(id="a b/é#1", response=f"A PLUM. {HOSTILE}"))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])

    page.goto(f"{site}/run?run={run.id}")
    page.click("#theme")
    title = page.inner_text(".finding .what b")
    page.click(".finding .example")
    page.get_by_text("Copy as Markdown").click()
    page.get_by_text("Copied").wait_for()

    assert page.inner_text(".hit") == "PLUM"
    assert page.get_attribute("html", "data-theme") == "dark"
    copied = page.evaluate("navigator.clipboard.readText()")
    assert f"Finding: {title}" in copied
    assert f"```text\nA PLUM. {HOSTILE}\n```" in copied


def test_a_run_is_followed_to_its_end(api, endpoint, site, page):
    released = threading.Event()

    def script(seen):
        # The endpoint's own thread waits, so the run stands still.
        if len(endpoint.seen) > 2:
            released.wait(30)
        return adds(seen)

    endpoint.script = script
    run = api.client.create(api.spec(sums(6), endpoint.target, concurrency=1))
    try:
        page.goto(f"{site}/run?run={run.id}")
        expect(page.locator("#progress")).to_contain_text("running")
    finally:
        released.set()
    expect(page.get_by_role("heading", name="Figures")).to_be_visible(timeout=20_000)
    expect(page.locator(".counts").first).to_contain_text("6 pass")
