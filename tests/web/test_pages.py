"""What the dashboard's pages say, read without a browser."""

import html
import re
from dataclasses import replace

import pytest

from runner.core.outcome import Trace
from runner.core.reply import Reply
from runner.core.suite import Suite
from runner.store import browsing, labels, runs, trends
from runner.store.browsing import Cursor, ResultFilter
from tests.support.dashboard import ended, judged_case, judged_result
from tests.support.serving import serving
from tests.support.stored import store_run
from tests.support.verdicts import attempts

DAY = 86_400_000
NOON = 1_750_248_000_000  # 18 June 2025


@pytest.fixture
def site(tmp_path):
    with serving(tmp_path, env={"TZ": "UTC"}) as served:
        yield served


def words(reply):
    assert reply.status_code == 200, reply.text
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", reply.text)).split())


def link(reply, text):
    found = re.search(rf'href="([^"]+)"[^>]*>{text}<', reply.text)
    return found and html.unescape(found[1])


def nightly(db, *patterns, **options):
    return [ended(db, attempts(each), started_at=NOON + day * DAY, **options) for day, each in enumerate(patterns)]


def test_with_no_database_each_page_says_what_to_run(site, tmp_path):
    for path in ("/", "/gaps", "/runs", "/compare"):
        assert "evalrunner run" in words(site.get(path))
    assert "evalrunner init" in words(site.get("/start"))
    assert not (tmp_path / "results" / "evals.db").exists()


def test_a_card_keeps_its_drift_until_the_suite_recovers(site, db):
    nightly(db, *["P P P P"] * 4, *["P P F F"] * 16)
    assert "Drift: -50.0 points since Jun 22" in words(site.get("/"))
    ended(db, attempts("P P P P"), started_at=NOON + 30 * DAY)
    assert "Drift: -" not in words(site.get("/"))


def test_only_whole_finished_runs_make_a_trend_and_no_verdict_is_not_a_fall(site, db):
    nightly(db, *["P P"] * 4)
    ended(db, attempts("F"), subsets=["s"])
    ended(db, attempts("F F"), status="interrupted")
    ended(db, attempts("F F"), mode="rescore")
    runs.set_archived(db, ended(db, attempts("F F")), True)
    assert re.search("s 4 runs .* t 100% 2/2 passed", words(site.get("/")))
    ended(db, attempts("D D"))
    card = words(site.get("/"))
    assert "t no verdict 0/2 passed, 2 degraded" in card
    assert "Drift:" not in card


def test_the_gaps_page_holds_the_gap_suites_alone(site, db):
    suites = [Suite(name="s"), Suite(name="hard", kind="quality-gap")]
    ended(db, attempts("F") + attempts("P F", 1, suite="hard"), suites=suites)
    text = words(site.get("/gaps"))
    assert "passes case-1? ! open case-2?" in text
    assert "case-0" not in text


def test_a_gap_is_listed_once_and_is_open_while_any_repeat_fails(site, db):
    ended(db, attempts("PP PF FF"), suites=[Suite(name="s", kind="quality-gap")])
    listed = re.findall(r"\w+ case-\d", words(site.get("/gaps")))
    assert listed == ["passes case-0", "open case-1", "open case-2"]


def test_paging_reaches_every_suite_run_and_result_once(site, db):
    def walk(path, pattern, onward):
        found = []
        while path:
            reply = site.get(path)
            found += re.findall(pattern, reply.text)
            path = link(reply, onward)
        return found

    ids = [ended(db, attempts("P", suite=f"s{n:02}")).id for n in range(55)]
    assert walk("/", r'/suite\?name=(\w+)"', "More suites") == [f"s{n:02}" for n in range(55)]
    assert walk("/runs", r'href="/runs/([\w-]+)"', "Older") == ids[::-1]
    run = ended(db, [each for target in ("b:1", "a") for each in attempts("PF " * 40, target=target)])
    for status, repeats in (("ALL", "12"), ("FAIL", "2"), ("PASS", "1")):
        found = walk(f"/runs/{run.id}?status={status}", r"cases/(\d+)\?target=(.+?)&amp;repeat=(\d)", "Next page")
        assert found == [(str(n), target, repeat) for n in range(40) for target in ("a", "b:1") for repeat in repeats]


def test_filters_and_search(site, db):
    results = [judged_result(False), *attempts("P D", 1, failure_class="joins"), *attempts("F", 3)]
    run = ended(db, results, cases={0: judged_case("É 100%")})
    for query, expected in (
        ({}, "023"),
        ({"status": "DEGRADED"}, "2"),
        ({"class": "joins"}, "12"),
        ({"class": "(no class)"}, "3"),
        ({"suite": "dates"}, "0"),
        ({"q": " january.é "}, "0"),
        ({"q": "%"}, "0"),
        ({"q": "case-1"}, "1"),
        ({"suite": "absent"}, ""),
    ):
        assert "".join(re.findall(r"/cases/(\d)", site.get(f"/runs/{run.id}", params=query).text)) == expected, query


def test_a_run_that_was_killed_is_shown_as_it_stands(site, db):
    run = store_run(db, attempts("P F"), status="running")
    assert f"evalrunner resume {run.id}" in words(site.get("/runs/latest"))
    assert "INTERRUPTED" in words(site.get("/runs"))


def test_a_label_is_replaced_and_removed_and_a_bad_form_changes_nothing(site, db):
    result = judged_result(False)
    run = ended(db, [result])
    path = f"/runs/{run.id}/cases/0"
    for verdict in ("FAIL", "PASS"):
        assert site.post(path, data={"verdict": verdict, "note": "why"}).status_code == 303
    for bad in ({}, {"verdict": "maybe"}, {"verdict": "FAIL", "note": "x" * 10_001}):
        assert site.post(path, data=bad).status_code == 400
    assert labels.get(db, run, result.outcome).verdict == "PASS"
    site.post(path, data={"remove": "1"})
    assert labels.get(db, run, result.outcome) is None


def test_a_long_answer_is_shortened_until_the_whole_is_asked_for(site, db):
    answer = "a" * 5000 + " the middle " + "z" * 5000
    run = ended(db, [replace(judged_result(False), trace=Trace(Reply(answer=answer)))])
    short = site.get(f"/runs/{run.id}/cases/0")
    assert "the middle" not in words(short)
    assert "characters left out" in words(short)
    assert answer in words(site.get(link(short, "Show them whole")))


def test_a_comparison_draws_cost_and_follows_a_resumed_run(site, db):
    base = ended(db, attempts("P " * 12, cost=0.02))
    candidate = ended(db, attempts("F " * 12, cost=0.01))
    path = link(site.get(f"/runs/{candidate.id}"), "Compare with the run before")
    assert path == f"/compare?base={base.id}&candidate={candidate.id}"
    assert re.search("WORSE .* Broken 12 .* Accuracy against cost", words(site.get(path)))
    db.execute("UPDATE results SET status = 'PASS'")
    runs.finish(db, replace(candidate, finished_at=candidate.finished_at + 1), {})
    assert "Broken 0" in words(site.get(path))


def test_a_wrong_address_gets_a_page_that_says_why(site, db):
    run = ended(db, attempts("P")).id
    for path, status, said in (
        ("/nowhere", 404, "no page at this address"),
        ("/runs/absent", 404, "no run"),
        ("/suite?name=absent", 404, "absent"),
        (f"/runs/{run}/cases/9", 404, "no such result"),
        (f"/runs/{run}/cases/0?target=other", 404, "no such result"),
        (f"/runs/{run}/cases/{10**30}", 400, "whole number"),
        (f"/runs/{run}?status=lost", 400, "no status"),
        (f"/runs/{run}?after=x", 400, "whole number"),
        ("/runs?before=-1", 400, "whole number"),
        (f"/compare?base={run}", 400, "only one target"),
        (f"/compare?base=results/report.json&candidate={run}", 404, "no run"),
        ("/compare/case", 400, "give base"),
        (f"/compare/case?base={run}&candidate={run}&suite=s&case=absent", 400, "no case"),
    ):
        reply = site.get(path)
        assert (reply.status_code, reply.headers["content-type"]) == (status, "text/html; charset=utf-8"), path
        assert said in reply.text, path
    assert site.post("/start", data={"target": "t"}).status_code == 400
    assert site.post(f"/runs/{run}", data={"action": "delete"}).status_code == 400


def test_pages_answer_while_a_run_holds_the_write_lock(site, db):
    run = ended(db, attempts("P F")).id
    with db.transaction():
        for path in ("/", "/runs", f"/runs/{run}", f"/runs/{run}/cases/1", f"/compare?base={run}&candidate={run}"):
            assert site.get(path, timeout=60).status_code == 200


def test_the_queries_of_a_page_do_no_more_work_in_a_larger_run(db):
    def instructions(cases):
        results = attempts("P F " * (cases // 2), suite=f"s{cases}")
        *_, run = (ended(db, results) for _ in range(2))
        counted = []
        db.set_progress_handler(lambda: counted.append(1), 10)
        for status in (None, "PASS", "FAIL"):
            for after in (Cursor(), Cursor(cases - 50, "t", 1)):
                assert len(browsing.page(db, run, ResultFilter(status=status), after, 10)) == 10
        assert len(browsing.history(db, results[-1], 10)) == len(trends.trend_points(db, f"s{cases}", "t", 10)) == 2
        assert trends.previous(db, run)
        db.set_progress_handler(None, 0)
        return len(counted)

    assert 1.2 * instructions(100) > instructions(3000)
