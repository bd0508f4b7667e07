"""Falls, gaps, controls and hints on the pages about suites and runs, read without a browser."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from runner.core.clock import now_ms
from runner.core.load import LoadPlan, Stage
from runner.core.suite import Case, Suite
from runner.store import locks, runs
from tests.support.dashboard import ended
from tests.support.project import slow_echo, write_config, write_suite
from tests.support.server import Server
from tests.support.serving import serving
from tests.support.stored import store_run
from tests.support.verdicts import attempts
from tests.web.test_pages import DAY, NOON, link, nightly, words

BROWSER = {"accept": "text/html,application/xhtml+xml"}


@pytest.fixture
def site(tmp_path):
    with serving(tmp_path, env={"TZ": "UTC"}) as served:
        yield served


def passing(*counts, of=20):
    return ["P " * count + "F " * (of - count) for count in counts]


def test_cards_date_each_fall_and_put_the_largest_first_however_many_there_are(site, db):
    ended(db, [each for n in range(50) for each in attempts("P", n, suite=f"a{n:02}")], started_at=now_ms())
    began = {}
    for suite, night, patterns in (
        ("slide", 2, passing(20, 20, 19, 17, 15, 12, 8)),
        ("step", 4, passing(19, 20, 18, 19, 14, 14, 13)),
        ("twice", 10, passing(*[80] * 8, 75, 75, 5, of=100)),
        ("outage", 0, [*passing(16, 16, 16, 16), "D " * 12 + "P P P P F F F F"]),
        ("recovered", 0, passing(20, 20, 20, 5, 20)),
    ):
        stored = [ended(db, attempts(each, suite=suite), started_at=NOON + n * DAY) for n, each in enumerate(patterns)]
        began[suite] = stored[night].id
    reply = site.get("/")
    text = words(reply)
    assert re.findall(r"Drift: (\S+) points since (\w+ \d+)", text) == [
        ("-70.0", "Jun 28"),
        ("-60.0", "Jun 20"),
        ("-30.0", "Jun 22"),
    ]
    assert re.findall(r'badge bad" href="/runs/([\w-]+)', reply.text) == [began[s] for s in ("twice", "slide", "step")]
    assert "t partly scored 4/20 passed, 4 failed, 12 degraded" in text
    assert "Of 55 suites, worst first: ✕ 3 fell ! 4 did not pass in full ! 5 stopped running" in text
    assert text.count("Stopped: not run since") == 5


def test_a_gap_passes_only_if_every_repeat_did_and_the_rest_are_counted(site, db):
    ended(db, attempts("PFP " * 11 + "PDD PPP"), suites=[Suite(name="s", kind="quality-gap")])
    reply = site.get("/gaps")
    assert re.findall(r"(passes|unsettled) (case-\d+)", words(reply)) == [
        ("passes", "case-12"),
        ("unsettled", "case-11"),
    ]
    assert link(reply, r"case-0\?").endswith("repeat=2")
    assert words(site.get(link(reply, "and 3 more open"))).count("open case-") == 11


def test_a_start_form_that_is_sent_again_starts_nothing_more(tmp_path):
    with Server(slow_echo(0)) as agent:
        write_config(tmp_path, {"agent": (agent, {})})
        write_suite(tmp_path, 1)
        with serving(tmp_path) as site, ThreadPoolExecutor() as threads:
            fields = dict(re.findall(r'<input [^>]*name="(\w+)" value="([^"]*)"', site.get("/start").text))
            sent = [
                *threads.map(lambda _: site.post("/start", data=fields), range(2)),
                site.post("/start", data=fields),
            ]
            [run] = site.get("/api/runs").json()["runs"]
            assert {each.headers["location"] for each in sent} == {f"/runs/{run['runId']}"}
            refused = site.post("/start", data={"target": "agent"})
            assert (refused.status_code, 'value="agent" checked' in refused.text) == (400, True)


def test_archiving_keeps_the_page_and_the_row(site, db):
    old, new = nightly(db, "P", "P")
    view = f"/runs?before={new.key}"
    back = site.post(f"/runs/{old.id}", data={"action": "archive", "view": view}).headers["location"]
    assert re.search(f"{old.id} archived .* 12:00 UTC .* Archived .*Run {old.id} was archived", words(site.get(back)))
    assert site.post(f"/runs/{old.id}", data={"action": "unarchive", "view": back}).headers["location"] == view
    assert "was archived" not in words(site.get(back))
    for run in (old, new):
        runs.set_archived(db, run, True)
    for path in ("/", "/runs"):
        assert "Every run is archived" in words(site.get(path))


def test_a_search_finds_and_counts(site, db):
    run = ended(db, attempts("P F F"), cases={0: Case(name="case-0", question="Sales\nby region", expected_rows=[])})
    for q in ("case-0", "s/case-0", "sales by region", "Salesby region"):
        found = site.get(f"/runs/{run.id}", params={"q": q, "status": "NOT_PASSED", "opened": "NOT_PASSED"})
        assert "1 result matches" in words(found), q
    assert "2 results match. The other filters hide 1 more" in words(site.get(f"/runs/{run.id}?q=case&status=FAIL"))


def test_a_watched_run_is_asked_for_again_with_the_filter_that_it_shows(site, db):
    run = store_run(db, attempts("P F"), status="running")
    with closing(locks.claim(db, run.id)):
        reply = site.get("/runs/latest")
    assert '<option value="ALL" selected>' in reply.text
    assert f'<link rel="canonical" href="/runs/{run.id}?status=ALL">' in reply.text


def test_the_cases_of_a_load_run_name_their_stage(site, db):
    load = LoadPlan(rate=(5,), duration=1, stages=(Stage(number=1, rate=5, seconds=1),))
    sent = attempts("P", stage=0, lag_ms=0) + attempts("P", 1, stage=1, lag_ms=0)
    run = store_run(db, sent, mode="load", load=load)
    assert re.search("case-0 s, warm-up .* case-1 s, stage 5/s", words(site.get(f"/runs/{run.id}")))
    assert "Sent in stage 5/s" in words(site.get(f"/runs/{run.id}/cases/1"))


def test_a_label_may_hold_a_slash(site, db):
    run = ended(db, attempts("P"), labels=["feature/x"])
    for label in ("feature/x", "feature%2Fx"):
        for path in ("/runs/{}", "/runs/{}/cases/0", "/api/runs/{}", "/api/runs/{}/results"):
            assert run.id in site.get(path.format(label)).text, path


def test_a_cancelled_run_shows_what_is_missing_and_a_command_that_finishes_it(tmp_path, db):
    run = store_run(db, attempts("P " * 11), status="cancelled", repeats=2)
    (tmp_path / "elsewhere").mkdir()
    with serving(tmp_path / "elsewhere", "--db", db.path) as site:
        assert "11/22 passed 11 missing" in words(site.get("/runs"))
        text = words(site.get(f"/runs/{run.id}"))
        assert f"evalrunner resume {run.id} --db {db.path}" in text
        assert "11/22 50.0%" in text
        assert "evalrunner init --tracker" in words(site.get("/screening"))


def test_a_verdict_on_reused_replies_says_so_and_links_to_its_baseline(site, db):
    base = ended(db, attempts("P P"))
    run = ended(db, attempts("P P", reused=True), baseline=f"{base.id}:t")
    page = site.get(f"/runs/{run.id}")
    assert re.search("PASSED Every gate held 2 of 2 replies were reused", words(page))
    assert "The candidate reused 2 of its replies" in words(site.get(link(page, "Compare with its baseline")))


def test_a_browser_gets_a_page_for_every_error_and_a_program_gets_json(site):
    for path, headers in (("/api/runs/absent", {}), ("/", {"host": "elsewhere.example"})):
        assert site.get(path, headers=headers).json()["error"]
        assert link(site.get(path, headers=headers | BROWSER), "See all runs")
    assert link(site.get("/runs/absent", headers={"referer": f"{site.url}/gaps"}), "Go back") == f"{site.url}/gaps"
    assert not link(site.get("/runs/absent", headers={"referer": "http://elsewhere.example/"}), "Go back")
