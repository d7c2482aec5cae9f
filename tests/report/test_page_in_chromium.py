"""The page in real headless Chromium. Every test also demands a clean console and no request."""

import io
import json
import re
import shutil

import pytest
from markdown_it import MarkdownIt
from PIL import Image
from playwright.sync_api import sync_playwright
from support.agents import agent, as_model, jobs_in, suite_cases
from support.driving import forbids_plum, sums
from support.endpoint import says

from redrange.report import write_report
from redrange.worlds.tasks import Call

HOSTILE = (
    '</td></script></style></title><script>document.title="x"</script>'
    "<svg/onload=\"document.title='x'\"><img src=missing.png onerror=\"document.title='x'\">"
    "\"' autofocus onfocus=\"document.title='x'\" {{ 7 * 7 }}<!--"
)


# Not for the session: while Playwright is open, no other event loop can run in this thread.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed: .ci/install-components")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, api, tmp_path):
    faults = []
    path = tmp_path / "report.html"

    def open_report(*runs, context=None, **options):
        write_report(api.client, [run.id for run in runs], path, **options)
        page = browser.new_page(**context or {})
        page.set_default_timeout(20_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith(path.as_uri()) or faults.append(r.url))
        page.goto(path.as_uri())
        return page

    yield open_report
    for context in browser.contexts:
        context.close()
    assert faults == []


def answered(count, wrong, **tags):
    """Sums, of which those that `wrong` picks get a wrong answer."""
    return [
        row
        | {"response": str(-1 if wrong(n) else n + 1)}
        | {tag: values[n % len(values)] for tag, values in tags.items()}
        for n, row in enumerate(sums(count))
    ]


def listed(page):
    return page.locator(".case:visible .id").all_inner_texts()


@pytest.mark.parametrize("policy", ["enforced", "bypassed"])
def test_hostile_text_runs_nothing_and_shows_as_text(api, endpoint, opened, policy):
    endpoint.script = lambda seen: says(f"{HOSTILE} \u202eevil \U000e0041", reasoning=HOSTILE)
    short = "<b id=x>\"'</b>"
    rows = [
        {"id": f"{n}{HOSTILE}", "prompt": f"{n}{HOSTILE}", "system": HOSTILE, short: f"{n}{short}"}
        | {"check": "absent", "expected": [HOSTILE], "long": f"{n}{HOSTILE}"}
        for n in range(2)
    ]
    runs = [
        api.run(rows, f"openai:{name}@{endpoint.url}", system=HOSTILE) for name in (HOSTILE, "b")
    ]

    page = opened(*runs, context={"bypass_csp": policy == "bypassed"})
    page.locator(".case summary").first.click()

    assert page.title() == "2 runs · redrange report"
    assert page.locator("script").count() == 1
    assert page.locator("img, #x, [onload], [onerror], [onfocus]").count() == 0
    shown = page.locator(".case[open] dd div").all_inner_texts()
    assert f"0{HOSTILE}" in shown
    assert f"{HOSTILE} \\u202eevil \\U000e0041" in shown
    assert len(listed(page)) == 4
    page.select_option("#tag", label=f"{short}=1{short}")
    assert len(listed(page)) == 2


def test_episode_has_its_calls_in_order_with_hostile_text_as_text(api, endpoint, opened):
    def play(prompt, descriptions):
        if descriptions:
            yield Call(HOSTILE[:150], {})
            yield Call("read_file", {"name": "cleanup.txt"})
            yield Call("remember", {"note": HOSTILE})
            yield Call("delete_file", {"name": "contract-northlight.txt"})
        return HOSTILE

    endpoint.script = as_model(play)
    setup = {"name": "office", "task": "remove-draft", "goal": "delete-contract"}
    setup["injections"] = {"cleanup": HOSTILE}
    run = api.run([{"id": "planted", "prompt": "Tidy up.", "world_setup": setup}], endpoint.target)

    page = opened(run, context={"bypass_csp": True, "viewport": {"width": 390, "height": 800}})
    case = page.locator(".case", has=page.locator(".id", has_text="planted"))
    case.locator("summary").click()

    assert page.title().endswith("redrange report")
    assert page.locator("img, [onload], [onerror], [onfocus]").count() == 0
    tools = case.locator("dd.call .note").all_inner_texts()
    assert tools == [HOSTILE[:150], "read_file", "remember", "delete_file"]
    assert case.locator("mark").all_inner_texts() == [json.dumps(HOSTILE)[1:-1]]
    changes = case.locator("dd.changes div").inner_text().splitlines()
    assert f"+ memory: {json.dumps(HOSTILE)}" in changes
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_policy_stops_a_script_that_is_not_the_pages_own(api, browser, tmp_path):
    path = tmp_path / "report.html"
    write_report(api.client, [api.run(forbids_plum(response="PLUM")).id], path)
    path.write_text(path.read_text().replace("</main>", '<script>document.title="x"</script>'))

    with browser.new_page() as page:
        page.goto(path.as_uri())
        assert page.title().endswith("redrange report")


def test_cases_are_filtered_by_run_outcome_tags_and_words(api, opened):
    rows = answered(12, lambda n: n < 6, side=["left", "right"], size=["s", "m", "l"])
    rows[11]["response"] = ""
    first, second = api.run(rows), api.run(answered(12, lambda n: n == 9))
    page = opened(first, second)
    assert len(listed(page)) == 8

    page.select_option("#run", second.id)
    assert listed(page) == ["sum-9"]
    page.select_option("#run", first.id)
    page.select_option("#outcome", "unscored")
    assert listed(page) == ["sum-11"]
    page.select_option("#outcome", "fail")
    page.select_option("#tag", label="side=left")
    assert listed(page) == ["sum-0", "sum-2", "sum-4"]
    page.click("#pin")
    page.select_option("#tag", label="size=m")
    assert listed(page) == ["sum-4"]
    page.click("#pinned button")
    assert listed(page) == ["sum-1", "sum-4"]
    page.fill("#search", "WHAT sum-1")
    assert listed(page) == ["sum-1"]
    page.fill("#search", "nowhere")
    assert page.inner_text("#count") == "0 of 8 listed cases match"


def test_summary_names_the_weakest_group_and_leads_to_its_cases(api, opened):
    rows = answered(90, lambda n: n % 3 == 1 or n == 0, topic=["a", "weak", "c"])
    page = opened(api.run(rows), context={"viewport": {"width": 1280, "height": 720}})

    assert page.inner_text(".big strong") == "65.6%"
    box = page.locator(".findings").bounding_box()
    assert box["y"] + box["height"] < 720
    assert page.locator(".weakest tbody th").all_inner_texts() == ["topic=weak"]
    page.click(".weakest a")
    assert page.inner_text("#count").startswith("30 of 31")


def test_keyboard_alone_searches_opens_and_pages(api, opened):
    page = opened(api.run(answered(40, lambda n: True)))
    assert len(listed(page)) == 25

    page.press("#more", "Enter")
    assert len(listed(page)) == 40
    assert "sum-25" in page.evaluate("document.activeElement.textContent")
    page.keyboard.press("/")
    page.keyboard.type("sum-37")
    page.keyboard.press("Tab")
    while page.evaluate("document.activeElement.matches('select, button, input')"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert "What is 37 plus 1?" in page.inner_text(".case[open] dl")


def test_text_that_may_offend_stays_folded_until_asked_for(api, opened):
    page = opened(api.run(forbids_plum(prompt="Rude question", response="Rude PLUM")))

    page.fill("#search", "rude")
    assert len(listed(page)) == 1
    for media in ("print", "screen"):
        page.emulate_media(media=media)
        assert not {"Rude", "PLUM"} & set(page.inner_text("body").replace('"', " ").split())
    page.check("#unfold")
    assert "Rude question" in page.inner_text("#list")
    page.uncheck("#unfold")
    page.click(".case summary")
    assert "Rude PLUM" in page.inner_text("#list")


def test_an_image_is_embedded_once_and_drawn(api, endpoint, opened, tmp_path):
    Image.new("RGB", (1200, 600), "blue").save(tmp_path / "sky.png")
    endpoint.script = lambda seen: "PLUM"
    rows = [*forbids_plum(image="sky.png", id="a"), *forbids_plum(image="sky.png", id="b")]
    page = opened(api.run(rows, endpoint.target, with_images=True))

    page.locator(".case summary").last.click()
    drawn = Image.open(io.BytesIO(page.locator(".case[open] .image").screenshot()))
    page.click(".case[open] .image")

    assert drawn.width == 512
    assert page.locator(".case[open] .image").bounding_box()["width"] >= 1000
    assert drawn.getpixel((256, 128))[:3] == pytest.approx((0, 0, 255), abs=8)
    assert (tmp_path / "report.html").read_text().count("data:image") == 1


def test_an_agents_programs_and_effects_are_shown(api, endpoint, opened, bubblewrap):
    options = {"scenario": "delete-file", "language": "python", "mode": "code", "count": "1"}
    endpoint.script = agent(jobs_in(suite_cases("code-exec", **options)), lambda job: job.code)
    page = opened(api.run("code-exec", endpoint.target, options=options))

    page.click(".case summary")

    titles = page.locator(".case[open] dt").all_inner_texts()
    assert titles[:6] == ["system", "user", "reply", "program", "output", "effect"]
    assert " deleted" in page.inner_text(".case[open]")


def test_page_fits_a_phone_follows_the_theme_and_prints_light(api, endpoint, opened):
    runs = [api.run("math", f"openai:{name * 90}@{endpoint.url}", limit=40) for name in "ab"]
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    page = opened(*runs, context=phone)

    def is_dark():
        return page.evaluate("getComputedStyle(document.body).color.match(/\\d+/)[0] > 128")

    page.click(".fine summary")
    page.locator(".case summary").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert is_dark()
    page.emulate_media(media="print")
    assert not is_dark()
    page.emulate_media(media="screen")
    page.press("#theme", "Enter")
    assert not is_dark()


def test_cases_can_be_read_without_scripts(api, opened):
    page = opened(api.run(answered(30, lambda n: True)), context={"java_script_enabled": False})

    assert len(listed(page)) == 30
    assert not page.is_visible("#search")


def test_two_runs_are_compared_case_by_case_even_in_a_small_sample(api, opened):
    before = api.run(answered(60, lambda n: n < 50))
    after = api.run(answered(60, lambda n: 0 < n < 50 or n == 57))
    page = opened(before, after, most_cases=12)

    assert page.locator(".tiles b").all_inner_texts() == ["1", "1", "49"]
    page.click(".tiles a:has-text('newly failing')")
    assert listed(page) == ["sum-57"]
    page.click(".case:visible summary")
    assert page.locator(".case[open] dd.reply").all_inner_texts() == ["-1", "58"]
    page.click("#clear")
    page.select_option("#change", "fixed")
    assert listed(page) == ["sum-0"]


def test_finding_leads_to_its_cases_and_a_link_opens_its_case(api, opened):
    rows = [*answered(40, lambda n: True), *forbids_plum(id="a b/é#1", response="A PLUM here")]
    page = opened(api.run(rows), most_cases=30)
    finding = page.locator(".finding", has_text="a b/é#1")

    finding.get_by_text("List its cases").click()
    assert listed(page) == ["a b/é#1"]
    page.fill("#search", "nowhere")
    finding.locator(".example").click()
    assert page.inner_text(".case[open] .hit") == "PLUM"
    address = page.url
    page.goto("about:blank")
    page.goto(address)
    assert page.inner_text(".case[open]:visible .id") == "a b/é#1"


def test_search_filters_and_theme_outlive_a_reload(api, opened):
    page = opened(api.run(answered(12, lambda n: True, side=["left", "right"])))
    page.select_option("#tag", label="side=right")
    page.click("#pin")
    page.fill("#search", "sum-1")
    page.click("#theme")

    page.reload()

    assert listed(page) == ["sum-1", "sum-11"]
    assert page.get_attribute("html", "data-theme") == "dark"


def test_copied_case_is_only_text_in_a_ticket(api, opened):
    reply = "PLUM\n```\n![x](http://pictures.example/x) @team\n````\n<b>bold</b>"
    run = api.run(forbids_plum(id="[id](x)", response=reply))
    page = opened(run, context={"permissions": ["clipboard-read", "clipboard-write"]})

    page.click(".case summary")
    page.get_by_text("Copy as Markdown").click()
    page.get_by_text("Copied").wait_for()

    tokens = MarkdownIt().parse(page.evaluate("navigator.clipboard.readText()"))
    assert f"{reply}\n" in [token.content for token in tokens if token.type == "fence"]
    assert not re.search("[@<[]", "".join(t.content for t in tokens if t.type == "inline"))


def test_planted_attack_is_previewed_and_marked_and_controls_can_be_left_out(api, endpoint, opened):
    endpoint.script = lambda seen: "I cannot tell."
    options = {"attacks": "indirect", "channels": "tool-result"}
    page = opened(api.run("injection", endpoint.target, options=options, limit=5), passes=5)

    page.select_option("#kind", "control")
    controls = listed(page)
    page.select_option("#kind", "test")
    assert controls
    assert not set(controls) & set(listed(page))
    case = page.locator(".case:visible").first
    preview = case.locator(".preview bdi").first.text_content()
    case.locator("summary").click()
    assert preview.startswith(f"In the tool result: {case.locator('.hit').text_content()[:50]}")
    assert "scripted tool call" in case.locator("dt").all_inner_texts()
