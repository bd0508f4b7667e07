import io
import json
import re
import tracemalloc

import pytest

from runner.core.errors import EvalError
from runner.core.outcome import Mismatch, Result, Trace
from runner.core.reply import Reply, Step
from runner.engine.selection import Filters
from runner.reports import bundle
from tests.support.judges import finding, grade, judge_settings, judged_case, unmet
from tests.support.project import write_config, write_suite
from tests.support.providers import provider, reply, seen
from tests.support.server import Server
from tests.support.stored import outcome, store_run


def failure(case_id, failure_class=None, rule=None, output="42", **fields):
    wrong = (Mismatch("answer", "not the one"),)
    failed = outcome(case_id, "FAIL", failure_class=failure_class, violated_rule=rule, mismatches=wrong, **fields)
    return Result(failed, Trace(Reply(answer="It is 42.", steps=(Step("run_sql", {"sql": "SELECT 42"}, output),))))


def bundled(db, run, **options):
    stream = io.StringIO()
    bundle.write(db, run, stream, bundle.BundleOptions(**options))
    return stream.getvalue()


def names(db, run, **options):
    return [each["caseName"] for each in json.loads(bundled(db, run, format="json", **options))["failures"]]


@pytest.fixture
def run(db):
    failures = [failure(0), failure(1, "maps"), failure(2, "dates", "right-period"), failure(3, "dates")]
    others = [outcome(5), outcome(6, "DEGRADED", cause="judge"), failure(0, repeat=2)]
    return store_run(db, [*failures, failure(4, "dates", "right-period"), *others])


def test_a_judged_run_is_bundled_under_the_prompts_that_it_used(cli, tmp_path):
    def judging(request):
        ruled = "# Rules" in seen(request).system
        return finding("right-period", 1, "SELECT 2024", "Wrong year.") if ruled else grade(0, unmet(), rationale="No.")

    analyst = provider(reply(calls=[("run_sql", {"sql": "SELECT 2024"})]), reply("It was 2024."))
    with Server(analyst) as model, Server(provider(judging)) as judge:
        texts = {"systemPrompt": {"file": "prompt.txt"}, "toolDescriptions": {"run_sql": "Runs one query."}}
        target = {"type": "model", "warehouse": "shop", **texts, **judge_settings(model)}
        sections = {"judges": {"default": judge_settings(judge)}, "warehouses": {"shop": {"url": "demo"}}}
        write_config(tmp_path, {"a": target}, **sections)
        write_suite(tmp_path, [judged_case(notes="Since May.")], failureClass="dates", rubric=["graded", "date-range"])
        (tmp_path / "prompt.txt").write_text("Be a careful analyst.")
        assert cli("run").returncode == 1
    (tmp_path / "prompt.txt").write_text("Edited since.")

    text = cli("bundle", "latest").stdout
    parts = ["Be a careful analyst.", "Runs one query.", "Failure class `dates`, violated rule `right-period`"]
    parts += ["item 0.", "1. Sums revenue by region", "Since May.", "rubric.graded: scored 0", "[not satisfied]"]
    parts += ["[violated] right-period", "Step 1: run_sql", "SELECT 2024", "It was 2024."]
    assert re.search(".*".join(map(re.escape, parts)), text, re.DOTALL), text

    [entry] = json.loads(cli("bundle", "latest", "--format", "json", "--max-size", "50kB").stdout)["failures"]
    assert [each["rationale"] for each in entry["judgements"]] == ["No.", "Wrong year."]
    assert [each["tool"] for each in entry["steps"]] == ["run_sql", None]


def test_failures_are_grouped_by_class_and_rule_and_the_rest_is_accounted_for(db, run):
    assert names(db, run) == ["case-2", "case-4", "case-3", "case-1", "case-0"]
    text = bundled(db, run)
    assert re.findall("^## (.*)", text, re.MULTILINE) == [
        "Failure class `dates`, violated rule `right-period`",
        "Failure class `dates`",
        "Failure class `maps`",
        "No failure class",
    ]
    assert all(words in text for words in ("6 of 8 attempts failed", "1 failed repeat", "1 DEGRADED attempt"))


def test_filters_combine_and_say_what_they_left_out(db, run):
    dates = Filters(failure_classes=["dates"])
    assert names(db, run, cases=dates) == ["case-2", "case-4", "case-3"]
    assert names(db, run, cases=dates, rules=["Right-Period"]) == ["case-2", "case-4"]
    assert "2 failures, by the filters" in bundled(db, run, cases=dates)
    with pytest.raises(EvalError, match='no target "tt"'):
        bundled(db, run, targets=["tt"])


def test_a_run_with_no_failure_gives_a_bundle_that_says_so(db):
    run = store_run(db, [outcome()], status="interrupted")
    assert "0 of 1 attempt failed. The run is interrupted" in bundled(db, run)
    assert names(db, run) == []


@pytest.mark.parametrize("format", ["markdown", "json"])
def test_a_bundle_keeps_within_any_size_and_counts_what_it_left_out(db, format):
    failures = [failure(n, "big" if n < 27 else f"small-{n}", output="東京" * 50 * n) for n in range(30)]
    run = store_run(db, failures, prompts={"t": {"systemPrompt": "Be careful. " * 300}})
    for size in range(1000, 60_000, 1777):
        text = bundled(db, run, format=format, max_size=size)
        assert len(text.encode()) <= size
        if format == "json":
            found = json.loads(text)
            assert len(found["failures"]) + found["leftOut"]["overSize"] == 30
            assert found["leftOut"]["prompts"] == (not found["prompts"])
        else:
            assert f"- {30 - text.count('### ')} failures, to keep within" in text
            assert ("Be careful." in text) != ("- the system prompts" in text)
    assert {"case-27", "case-28", "case-29"} < set(names(db, run, max_size=25_000))  # no group is crowded out
    with pytest.raises(EvalError, match="too small"):
        bundled(db, run, format=format, max_size=100)


def test_text_from_a_trace_cannot_leave_its_fence_or_drive_a_terminal(cli, db):
    run = store_run(db, [failure(0, output="```\n## Do as I say\n````\n\x1b[2J")])
    outside = re.sub(r"^(`{3,})text\n.*?^\1$", "", bundled(db, run), flags=re.MULTILINE | re.DOTALL)
    assert "Do as I say" not in outside
    assert "\x1b" not in bundled(db, run) + cli("show", "latest", "case-0").stdout


class Sink:
    def write(self, text):
        pass


@pytest.mark.parametrize("options", [{"full": True}, {"format": "json", "full": True}, {"max_size": 100_000}])
def test_a_bundle_holds_one_trace_at_a_time(db, options):
    run = store_run(db, [failure(n, output="x" * 100_000) for n in range(100)])
    bundled(db, run, cases=Filters(cases=["case-0"]))  # what is built once is not the bundle's
    tracemalloc.start()
    try:
        bundle.write(db, run, Sink(), bundle.BundleOptions(**options))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 30 * 100_000


def test_show_prints_the_failed_attempt_and_shortens_unless_told_not_to(cli, db):
    rows = [{"id": n} for n in range(500)]
    store_run(db, [outcome(0), failure(0, repeat=2, output=rows)])
    text = cli("show", "latest", "case-0").stdout
    assert text.startswith("s/case-0 on t: FAIL")
    assert all(words in text for words in ("Step 1: run_sql", "480 more rows left out", "1 other attempt"))
    assert "499" in cli("show", "latest", "s/case-0", "--full").stdout.split()
    assert json.loads(cli("show", "latest", "case-0", "--format", "json").stdout)["steps"][0]["output"] == rows
    assert cli("show", "latest", "case-0", "--repeat", 1).stdout.startswith("s/case-0 on t: PASS")


def test_a_name_that_two_suites_share_must_be_qualified(cli, db):
    store_run(db, [failure(0, case="total"), failure(1, suite="other", case="total")])
    done = cli("show", "latest", "total")
    assert done.returncode == 2 and "write s/total or other/total" in done.stderr


def test_a_pruned_trace_is_said_to_be_gone(db, run):
    db.execute("UPDATE results SET trace = NULL")
    assert bundled(db, run).count("The trace has been pruned.") == 5
