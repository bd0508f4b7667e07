"""The pages of one case, of two traces and of a comparison."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from runner.core.outcome import Mismatch, Result, Trace
from runner.core.reply import Reply, Step
from runner.core.secrets import Secrets
from runner.core.suite import Case
from runner.store import explanations, labels
from runner.store.labels import Label
from tests.support.dashboard import chromium, ended
from tests.support.serving import serving
from tests.support.stored import outcome
from tests.support.verdicts import attempts
from tests.web.test_causes import UNPAID
from tests.web.test_pages import NOON, link, words

ARABIC = "ما هي الإيرادات في 2025؟"


@pytest.fixture
def site(tmp_path):
    with serving(tmp_path) as served:
        yield served


def verdicts(reply):
    return re.findall(r"(PASS|FAIL) (?:Base|Candidate) t .*?repeat (\d)", words(reply))


def test_a_flaky_case_is_compared_by_its_failing_repeat_or_any_other(site, db):
    base = ended(db, attempts("PPP"), started_at=NOON)
    run = ended(db, attempts("PFP"))
    case = site.get(f"/runs/{run.id}/cases/0")
    for path in (
        link(case, "Compare with its last pass"),
        link(case, "Compare with a repeat that passed"),
        f"/compare/case?base={base.id}&candidate={run.id}&suite=s&case=case-0",
    ):
        both = site.get(path)
        assert verdicts(both) == [("PASS", "1"), ("FAIL", "2")]
    third = re.search(r'href="([^"]+)" title="Candidate, repeat 3', both.text)[1].replace("&amp;", "&")
    assert verdicts(site.get(third)) == [("PASS", "1"), ("PASS", "3")]
    assert site.get(third.replace("candidateRepeat=3", "candidateRepeat=9")).status_code == 400


def test_a_rescore_shows_the_verdict_that_it_inherits_and_removes_it_from_itself_alone(site, db):
    [result] = attempts("F")
    source = ended(db, [result])
    labels.put(db, source, result, Label("PASS", "the reference is wrong"))
    rescore = ended(db, [result], mode="rescore", source=source.id)
    path = f"/runs/{rescore.id}/cases/0"
    assert re.search(f"Saved as . PASS .* run {source.id}.* the reference is wrong", words(site.get(path)))
    assert [label.inherited_from for _, label in labels.of(db, rescore)] == [source.id]
    site.post(path, data={"remove": "1"})
    assert "Saved as" not in words(site.get(path))
    assert not labels.of(db, rescore)
    assert [label.note for _, label in labels.of(db, source)] == ["the reference is wrong"]
    site.post(path, data={"verdict": "FAIL"})
    assert [label.verdict for run in (source, rescore) for _, label in labels.of(db, run)] == ["PASS", "FAIL"]


def test_a_comparison_shows_a_late_change_true_hints_and_causes_found_since(site, db):
    def config(word):
        return {"targets": {"t": {"price": {"input": 1}, "body": f"{'a b ' * 200}{word} {'c d ' * 200}"}}}

    failures = attempts("F F")
    base, run = ended(db, attempts("P P"), config=config("old")), ended(db, failures, config=config("new"))
    path = f"/compare?base={base.id}&candidate={run.id}"
    page = site.get(path)
    assert re.findall(r'class="changed">(\w+)', page.text) == ["old", "new"]
    assert "a b " * 200 in words(site.get(link(page, "Show them whole")))
    assert "There is a price for t" in words(page) and "had no price" not in words(page)
    assert "To see which causes grew" in words(page)
    for failure in failures:
        explanations.put(db, run, failure, UNPAID, Secrets())
    assert re.search("Causes that grew filter 0 → 2 cases .* 2 of the new ones lack a filter", words(site.get(path)))
    assert words(site.get(path)).count("filter Lacks the filter") == 2
    assert "<ins>+ WHERE status" in site.get(f"/runs/{run.id}/cases/0").text


def test_in_a_browser_what_decided_is_in_sight_and_text_keeps_its_direction(site, db):
    row = {f"a_rather_long_column_{n}": f"some value {n}" for n in range(12)}
    name = "a_field_name_that_goes_on_and_on_and_on_for_sixty_seven_characters_"
    case = Case(name="case-0", question=ARABIC, expected_rows=[row])

    def result(status, year, rows, *first):
        steps = (*first, Step("run_sql", {"sql": f"SELECT 1 FROM t WHERE year = {year}", name: "a short value"}))
        wrong = () if status == "PASS" else (Mismatch(f"rows[0].{name}", "the reason"),)
        return Result(replace(outcome(0, status), mismatches=wrong), Trace(Reply(rows=rows, steps=steps)))

    ended(db, [result("PASS", 2024, [row])], cases={0: case}, started_at=NOON)
    failed = result("FAIL", 2025, [row | {"a_rather_long_column_7": "mistaken"}], Step("list_tables"))
    run = ended(db, [failed], cases={0: case})
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{site.url.rstrip('/')}/runs/{run.id}/cases/0")
        for width in (360, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            for part in ("td.wrong", "text=the reason", "text=a short value"):
                box = page.locator(part).bounding_box()
                assert box["x"] + box["width"] <= width and box["height"] < 80, (part, width)
        expect(page.get_by_text(ARABIC)).to_have_css("direction", "rtl")

        note = f"\u2068{ARABIC}\u2069 is right"
        page.get_by_role("radio", name="Pass").check()
        page.get_by_label("Note").fill(note)
        for _ in range(2):
            with page.expect_response(lambda reply: reply.request.method == "POST"):
                page.get_by_role("button", name="Save").click()
            page.goto(f"{site.url.rstrip('/')}/runs/{run.id}/cases/0")
        assert labels.get(db, run, failed.outcome).note == note

        page.get_by_role("link", name="Compare with its last pass").click()
        expect(page.locator("#candidate-1")).to_contain_text("only in the candidate")
        expect(page.locator("#base-1 .changed, #candidate-2 .changed")).to_have_text(["2024", "2025"])
        assert page.locator("#base-1").bounding_box()["y"] == page.locator("#candidate-2").bounding_box()["y"]
