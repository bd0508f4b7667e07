"""Causes on the run's page and in the HTML report, and explaining from the dashboard."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

from runner.core.explanation import Explanation
from runner.core.secrets import Secrets
from runner.core.suite import Suite
from runner.store import explanations
from tests.support.dashboard import ended
from tests.support.serving import serving
from tests.support.verdicts import attempts, rendered
from tests.web.test_pages import link, words

UNPAID = Explanation(
    causes=("filter",),
    summary="Lacks the filter status = '<paid>'.",
    shared=("lack a filter on orders.status",),
    agent_sql="SELECT 1\nFROM orders",
    repaired_sql="SELECT 1\nFROM orders\nWHERE status = '<paid>'",
)
TWO_CAUSES = Explanation(causes=("joins", "filter"), summary="Joins to the wrong table.")


def explained(db, *found, unexplained=0, **plan):
    results = attempts("F " * (len(found) + unexplained) + "P")
    run = ended(db, results, **plan)
    for result, explanation in zip(results, found, strict=False):
        explanations.put(db, run, result, explanation, Secrets())
    return run


def test_the_page_and_the_report_lead_with_ranked_causes_and_the_page_filters_by_them(db, tmp_path):
    run = explained(db, TWO_CAUSES, UNPAID, UNPAID, unexplained=1)
    with serving(tmp_path) as site:
        page = site.get(f"/runs/{run.id}")
        for name, cases in (("filter", ["1", "2"]), (r"joins \+ filter", ["0"])):
            listed = site.get(link(page, name)).text.partition('id="results"')[2]
            assert re.findall(r"/cases/(\d)", listed) == cases
    assert "Explain the failures" in words(page)
    for text in (page.text, rendered(db, run, "html")):
        order = ("Why cases failed", "2 of these lack a filter on orders.status", "joins + filter", "<h2>Targets")
        assert sorted(order, key=text.index) == list(order)
        assert "<ins>+ WHERE status = &#39;&lt;paid&gt;&#39;</ins>" in text
        assert "1 failure has not been explained" in text


def test_a_list_keeps_the_mismatch_where_no_cause_was_found(db, tmp_path):
    base = ended(db, attempts("P P P"))
    run = explained(db, Explanation(causes=("other",), summary="No cause was found."), UNPAID)
    with serving(tmp_path) as site:
        pages = [site.get(path).text for path in (f"/runs/{run.id}", f"/compare?base={base.id}&candidate={run.id}")]
        filtered = site.get(f"/runs/{run.id}?cause=joins,order").text
    for text in (*pages, rendered(db, run, "html")):
        listed = text.rpartition('<table class="results">')[2]
        assert (listed.count("rows[0].region"), listed.count("Lacks the filter")) == (1, 1)
    assert "selected>joins + order<" in filtered  # and not "All", though no failure has these causes


def test_causes_say_that_they_count_the_failures_of_a_baseline_too(db):
    run = explained(db, UNPAID, baseline=ended(db, attempts("F P")).id)
    assert "the baseline had too" in rendered(db, run, "html")
    assert "the baseline had too" not in rendered(db, explained(db, UNPAID), "html")


def test_the_example_of_a_cause_is_no_known_gap(db):
    results = attempts("F", suite="hard") + attempts("F", 1)
    run = ended(db, results, suites=[Suite(name="hard", kind="quality-gap"), Suite(name="s")])
    for result in results:
        explanations.put(db, run, result, UNPAID, Secrets())
    [group] = explanations.groups(db, run)
    assert (group.example.suite, group.gaps) == ("s", 1)


def test_an_explanation_starts_once_however_often_it_is_asked_for(cli, tmp_path):
    cli("init")
    cli("run", "suites/dates.eval.yaml", "-t", "demo-buggy", "--no-explain")
    with serving(tmp_path) as site, ThreadPoolExecutor() as clicks:
        path = "/runs/latest/explain"
        assert site.post(path, headers={"origin": "http://elsewhere.example"}).status_code == 403
        assert "5 failures have not been explained" in words(site.get("/runs/latest"))
        first, second = clicks.submit(site.post, path), clicks.submit(site.post, path)
        deadline = time.monotonic() + 60
        while "Explaining: " not in site.get("/runs/latest").text:
            assert time.monotonic() < deadline
        assert (first.result().status_code, second.result().status_code) == (303, 303)
        while "Explaining: " in (text := words(site.get("/runs/latest"))):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        assert "5 failures, 5 proven" in text and "Explain the failures" not in text
        assert site.post(path).status_code == 303
        assert site.log().count("explaining 5 failures") == 1
