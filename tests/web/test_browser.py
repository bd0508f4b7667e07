"""The dashboard and the HTML report in Chromium, against the real server."""

import json
import re
import subprocess
from contextlib import closing

import pytest
from playwright.sync_api import expect

from runner.store import locks, runs
from runner.store.database import connect
from tests.support.dashboard import MARKUP, chromium, ended, judged_case, judged_result
from tests.support.forkserver import preloaded_command
from tests.support.project import slow_echo, write_config, write_suite
from tests.support.server import Server
from tests.support.serving import serving
from tests.support.stored import store_run
from tests.support.verdicts import attempts

expect.set_options(timeout=60_000)

# The page polls the real server, on a clock by which each poll takes the given milliseconds.
PAUSES_AFTER_POLLS = """async (durations) => {
  const pauses = [], realFetch = fetch;
  let now = 0;
  clearTimeout(timer);
  performance.now = () => now;
  window.setTimeout = (callback, pause) => void (callback === refresh && pauses.push(pause));
  for (const duration of durations) {
    window.fetch = (...request) => ((now += duration), realFetch(...request));
    await refresh();
  }
  return pauses;
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """It keeps the address of all that it asks for, and anything that the browser complains of."""
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        opened = context.new_page()
        opened.asked, opened.complaints = [], []
        opened.on("request", lambda request: opened.asked.append(request.url))
        opened.on("console", lambda message: opened.complaints.append(message.text))
        opened.on("pageerror", lambda error: opened.complaints.append(error))
        yield opened


def evalrunner(folder, *arguments):
    return subprocess.run([preloaded_command(), *arguments], cwd=folder, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    evalrunner(folder, "init")
    evalrunner(folder, "run", "-t", "demo", "-t", "demo-buggy")
    evalrunner(folder, "load", "suites/dates.eval.yaml", "-t", "demo", "--rate", "10,20", "--duration", "0.5")
    with serving(folder) as site:
        site.folder = folder
        yield site


def test_from_a_card_to_a_failing_trace_to_a_label_to_a_comparison(demo, page):
    page.goto(demo.url)
    card = page.get_by_role("article").filter(has=page.get_by_role("heading", name="dates"))
    expect(card).to_contain_text("2/7 passed, 5 failed")
    card.get_by_role("link", name="demo-buggy", exact=True).click()

    expect(page.locator("#results tbody tr")).to_have_count(5)
    page.get_by_label("Search").fill("REGION")
    page.keyboard.press("Enter")
    expect(page.locator("#results tbody tr")).to_have_count(1)
    page.get_by_role("link", name="last-quarter", exact=True).click()

    expect(page.get_by_role("heading", level=1)).to_contain_text("FAIL")
    expect(page.locator("td.wrong").first).to_contain_text("wrong: EMEA")
    expect(page.locator("#step-2 pre")).to_contain_text("day >= '2025-04-01'")
    page.get_by_role("radio", name="Fail").check()
    page.get_by_label("Note").fill("Took the running quarter.\nCafé ✓")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Saved as")
    [label] = json.loads(evalrunner(demo.folder, "label", "latest", "--format", "json"))["labels"]
    assert (label["caseName"], label["target"], label["verdict"]) == ("last-quarter", "demo-buggy", "FAIL")
    assert label["note"] == "Took the running quarter.\nCafé ✓"

    page.get_by_role("link", name="Side by side with demo").click()
    expect(page.locator("#base-2 pre .changed")).to_have_text(["'2025-01-01'", "'2025-04-01'"])
    page.get_by_role("link", name="The whole comparison").click()
    expect(page.locator(".verdict .badge").first).to_contain_text("WORSE")
    page.get_by_role("link", name="last-month", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_have_text("last-month side by side")

    assert not page.complaints
    assert all(url.startswith(demo.url) for url in page.asked)


def test_a_table_has_a_shadow_only_while_it_hides_columns(demo, page):
    for width, hides_columns in ((360, True), (1240, False)):
        page.set_viewport_size({"width": width, "height": 640})
        page.goto(f"{demo.url}/runs/latest")
        table = page.get_by_role("group", name="Targets", exact=True)
        drawn = table.screenshot()
        table.evaluate("table => table.style.backgroundImage = 'none'")
        assert (table.screenshot() != drawn) == hides_columns


def test_every_page_fits_a_phone_and_asks_no_other_host(demo, page):
    load, run = (each["runId"] for each in json.loads(evalrunner(demo.folder, "runs", "--format", "json"))["runs"])
    page.set_viewport_size({"width": 360, "height": 640})
    for path in (
        *("/", "/suite?name=dates", "/gaps", "/runs", "/start", "/compare", "/screening"),
        *(f"/runs/{run}", f"/runs/{load}", f"/runs/{run}/cases/7?target=demo-buggy", f"/compare?base={run}"),
        f"/compare/case?base={run}:demo&candidate={run}:demo-buggy&suite=dates&case=last-quarter",
    ):
        assert page.goto(demo.url.rstrip("/") + path).status == 200, path
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    assert not page.complaints
    assert all(url.startswith(demo.url) for url in page.asked)


def test_a_load_run_has_its_charts_on_its_page_and_in_its_report(demo, page):
    load = json.loads(evalrunner(demo.folder, "runs", "--format", "json"))["runs"][0]["runId"]
    report = demo.folder / "load.html"
    report.write_text(evalrunner(demo.folder, "report", load, "--format", "html"))
    for address in (f"{demo.url.rstrip('/')}/runs/{load}", report.as_uri()):
        page.goto(address)
        expect(page.get_by_role("rowheader")).to_have_text(["10/s", "20/s"])
        for name in ("Latency from", "Accuracy, with"):
            expect(page.get_by_role("img", name=name)).to_contain_text("Offered requests a second")


def test_the_names_of_crowded_targets_cover_neither_each_other_nor_a_mark(tmp_path, page):
    costs = [0.001, 0.001, 0.001, 0.0011, 0.0012, 0.003, 0.0031, 0.02]
    with closing(connect(tmp_path / "results" / "evals.db", create=True)) as db:
        ended(db, [judged_result(n % 4 > 0, target=f"some-model-{n}", cost=cost) for n, cost in enumerate(costs)])
    report = tmp_path / "report.html"
    report.write_text(evalrunner(tmp_path, "report", "latest", "--format", "html"))
    page.goto(report.as_uri())
    for width in (810, 1000, 1400):
        page.set_viewport_size({"width": width, "height": 800})
        names, marks = ([each.bounding_box() for each in page.locator(part).all()] for part in (".name", ".mark path"))
        assert len(names) == len(costs)
        assert not [(a, b) for n, a in enumerate(names) for b in names[:n] + marks if overlap(a, b)]
    swatches = {(each.get_attribute("class"), each.inner_html()) for each in page.locator(".legend .swatch").all()}
    assert len(swatches) == len(costs)


def overlap(a, b):
    return all(a[at] < b[at] + b[size] and b[at] < a[at] + a[size] for at, size in (("x", "width"), ("y", "height")))


def test_the_keyboard_skips_to_the_content_and_the_theme_follows_the_system(demo, page):
    page.goto(demo.url)
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    for key in ("Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text("Start a run")


def test_a_run_is_started_followed_cancelled_and_archived_behind_a_password(tmp_path, browser):
    with Server(slow_echo(0.2)) as agent:
        write_config(tmp_path, {"agent": (agent, {"limits": {"concurrency": 1}})})
        write_suite(tmp_path, 2000)
        with (
            serving(tmp_path, password="open sesame") as site,
            browser.new_context(http_credentials={"username": "admin", "password": "open sesame"}) as context,
        ):
            context.set_default_timeout(60_000)
            page = context.new_page()
            page.goto(site.url)
            page.get_by_role("link", name="Start a run").click()
            page.get_by_role("button", name="Start").dblclick()
            bar = page.get_by_role("progressbar")
            first = bar.get_attribute("value")
            page.get_by_label("Search").fill("half typed")
            expect(bar).not_to_have_attribute("value", first)
            expect(page.get_by_label("Search")).to_have_value("half typed")

            page.get_by_role("button", name="Cancel").click()
            expect(page.locator(".verdict")).to_contain_text(re.compile("CANCELLED.*evalrunner resume", re.DOTALL))
            page.get_by_role("navigation").get_by_role("link", name="Runs").click()
            page.get_by_role("button", name="Archive").click()
            expect(page.get_by_role("button", name="Archived")).to_be_disabled()
            page.get_by_role("link", name="Dismiss").click()
            expect(page.get_by_role("heading", name="Every run is archived")).to_be_visible()
            page.get_by_role("link", name="Archived runs").click()
            expect(page.get_by_role("button", name="Unarchive")).to_have_count(1)


def test_a_ring_opens_its_run_and_the_controls_do_what_they_show(tmp_path, page):
    with closing(connect(tmp_path / "results" / "evals.db", create=True)) as db, serving(tmp_path) as site:
        nights = [
            ended(db, attempts(each, target="a") + attempts("P P P P F F", target="b"))
            for each in ("P " * 6, "P " * 6, "P " * 6, "P " * 6, "P F F F F F")
        ]
        page.goto(site.url)
        page.locator(".flag").click(force=True)  # at its place on the screen, whatever lies there
        expect(page).to_have_url(re.compile(f"{nights[-1].id}.*target=a"))

        page.get_by_label("Status").select_option("PASS")
        page.get_by_role("button", name="Filter").click()
        expect(page.locator("#results tbody tr")).to_have_count(1)
        page.go_back()
        expect(page.locator("#results tbody tr")).to_have_count(5)
        expect(page.get_by_label("Status")).to_have_value("NOT_PASSED")
        page.get_by_label("Search").fill("s/case-0")
        page.keyboard.press("Enter")
        expect(page.locator("#results")).to_contain_text("1 result matches")

        page.get_by_role("link", name="Runs").click()
        page.get_by_role("button", name=f"Archive run {nights[3].id}").dblclick(delay=150)
        expect(page.get_by_role("status")).to_have_text(f"Run {nights[3].id} was archived.")
        assert [run.id for run in runs.recent(db, archived=True)] == [nights[3].id]
        page.get_by_role("button", name="Undo").click()
        expect(page.get_by_role("button", name="Archive run")).to_have_count(5)
        assert not page.complaints

        watched = store_run(db, attempts("P F"), status="running")
        with closing(locks.claim(db, watched.id)):
            page.goto(f"{site.url}/runs/latest")
            ended(db, attempts("P"))
            for _ in range(2):  # the first has been shown once the second is asked for
                page.wait_for_event("response")
            expect(page.get_by_role("heading", level=1)).to_contain_text(watched.id)
            site.process.terminate()
            expect(page.get_by_role("alert")).to_contain_text("not answering")
            expect(page.locator(".verdict")).not_to_contain_text("RUNNING")


def test_one_slow_poll_does_not_slow_a_live_page_and_two_do(tmp_path, page):
    with closing(connect(tmp_path / "results" / "evals.db", create=True)) as db, serving(tmp_path) as site:
        watched = store_run(db, attempts("P F"), status="running")
        with closing(locks.claim(db, watched.id)):
            page.goto(f"{site.url}/runs/{watched.id}")
            pauses = page.evaluate(PAUSES_AFTER_POLLS, [10, 3000, 10, 3000, 3000, 10])
    assert pauses == [1500, 1500, 1500, 1500, 15000, 1500]


def test_markup_from_suites_agents_and_judges_stays_text(tmp_path, page):
    target = f"t{MARKUP}"
    with closing(connect(tmp_path / "results" / "evals.db", create=True)) as db:
        for passed in (True, False):
            result = judged_result(passed, MARKUP, target=target, cost=0.01)
            ended(db, [result], cases={0: judged_case(MARKUP)}, labels=[MARKUP])
    report = tmp_path / "report.html"
    report.write_text(evalrunner(tmp_path, "report", "latest", "--format", "html"))

    def shows(*texts):
        for text in texts:
            expect(page.locator("main")).to_contain_text(text + MARKUP)
        assert page.locator("img, body script").count() == 0
        assert page.evaluate("window.ran") is None

    whole = ("Revenue by region last quarter", "APAC led the regions", "there is no step 9.", "no such column: revenu")
    with serving(tmp_path) as site:
        page.goto(site.url)
        shows("dates")
        page.get_by_role("heading", name="dates").get_by_role("link").click()
        shows("dates")
        page.locator(".standing a").first.click()
        shows("relative dates", "last-quarter")
        page.get_by_label("Search").fill(MARKUP)
        page.get_by_role("button", name="Filter").click()
        expect(page.get_by_label("Search")).to_have_value(MARKUP)
        page.locator("#results a").click()
        shows(*whole)
        page.get_by_role("radio", name="Pass").check()
        page.get_by_label("Note").fill(MARKUP)
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("status")).to_be_visible()
        expect(page.get_by_label("Note")).to_have_value(MARKUP)
        page.get_by_role("link", name="Compare with its last pass").click()
        shows(*whole)
        page.get_by_role("link", name="The whole comparison").click()
        shows("last-quarter")
        page.get_by_role("link", name="Runs").click()
        shows("on t")
        assert all(url.startswith(site.url) and not url.endswith("/planted") for url in page.asked)

    page.asked.clear()
    page.goto(report.as_uri())
    shows(*whole)
    page.locator(".collapsed-result > summary").click()
    page.get_by_role("link", name="step 2", exact=True).click()
    expect(page.locator(":target mark")).to_have_text("day >= '2025-04-01'")
    assert page.asked == [report.as_uri()]
    assert not page.complaints
