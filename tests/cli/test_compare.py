import itertools
import json
import re

import pytest
from markdown_it import MarkdownIt

from runner.core.outcome import Mismatch, Result, Trace
from runner.core.reply import Reply, Step
from tests.support.stored import outcome, store_run
from tests.support.tau_bench import TRIALS, write_project
from tests.support.verdicts import attempts, rendered


@pytest.fixture
def swap(db):
    patterns = {"old": "P " * 48 + "F F", "new": "F " * 5 + "P " * 45, "hangs": "D " + "P " * 49}
    return store_run(db, [each for target, pattern in patterns.items() for each in attempts(pattern, target=target)])


def test_json(cli, swap):
    done = cli("compare", "latest:old", "latest:new", "--format", "json")
    [found] = json.loads(done.stdout)["comparisons"]
    assert (done.returncode, found["paired"], found["unpaired"], found["verdict"]) == (0, 50, 0, "inconclusive")
    assert found["fixed"] == [{"suiteName": "s", "caseName": f"case-{n}"} for n in (48, 49)]
    figures = [found["difference"], *found["interval"], found["pValue"], found["detectableGap"]]
    assert figures == pytest.approx([-0.06, -0.18, 0.05, 0.45, 0.186], abs=0.005)


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_people_see_every_flip_and_the_verdict(cli, swap, format):
    text = cli("compare", "latest", "--format", format).stdout
    assert all(f"s/case-{n}" in text for n in (0, 1, 2, 3, 4, 48, 49))
    for said in (
        "-6.0 points",
        "inconclusive",
        "Holm's correction for 2",
        "Not paired, DEGRADED (1)",
        "detect is 18.6",
    ):
        assert said in text


@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [
        ("latest:new --baseline-rule broken", 1),
        ("latest:new --baseline-rule worse", 0),
        ("latest:new --baseline-rule margin", 1),
        ("latest:new --baseline-rule margin --margin 0.2", 0),
        ("latest:hangs --baseline-rule broken", 2),
        ("latest:hangs --baseline-rule broken --max-degraded 0.02", 0),
        ("latest:nwe", 2),
    ],
)
def test_gates(cli, swap, arguments, exit_code):
    done = cli("compare", "latest:old", *arguments.split())
    assert done.returncode == exit_code
    assert "Traceback" not in done.stderr


def test_two_reports_need_no_database(cli, db, swap, tmp_path):
    (tmp_path / "report.json").write_text(rendered(db, swap, "json"))
    stored = cli("compare", "latest:old", "latest:new", "--format", "json")
    files = cli("compare", "report.json:old", "report.json:new", "--format", "json", "--db", "absent.db")
    [expected], [found] = (json.loads(done.stdout)["comparisons"] for done in (stored, files))
    assert found == expected | {"configChanges": None, "promptChanges": None}


def test_markdown_fits_a_comment_and_text_stays_text(cli, db):
    said = (Mismatch("rows", "\x1b[2J" + "界" * 900),)
    failing = [each for target in "abcdef" for each in attempts("F " * 80, target=target, mismatches=said)]
    store_run(db, attempts("P " * 80, target="base") + failing)
    assert len(cli("compare", "latest", "--format", "markdown").stdout.encode()) < 60_000
    assert "\x1b" not in cli("compare", "latest").stdout


@pytest.fixture
def traces(db):
    def result(target, repeat, status, *queries):
        reply = Reply(answer="Done.", steps=tuple(Step("run_sql", sql) for sql in queries))
        return Result(outcome(0, status, target=target, repeat=repeat), Trace(reply))

    old = [result("old", repeat, "PASS", "SELECT 1") for repeat in (1, 2, 3)]
    new = [result("new", 1, "PASS", "SELECT 1")]
    new += [result("new", repeat, "FAIL", "SELECT 2", "</pre>\n\n# <img>\x1b[2J") for repeat in (2, 3)]
    store_run(db, old + new)


def test_one_case_side_by_side_shows_a_typical_repeat(cli, traces):
    text = cli("compare", "latest", "--case", "case-0").stdout
    assert any("SELECT 1" in line and "SELECT 2" in line for line in text.splitlines())
    assert "FAIL (100ms, repeat 2; 1/3 passed)" in text
    assert "\x1b" not in text
    [found] = json.loads(cli("compare", "latest", "--case", "s/case-0", "--format", "json").stdout)["comparisons"]
    assert [len(found[role]["steps"]) for role in ("base", "candidate")] == [2, 3]


def test_a_trace_stays_text_in_markdown(cli, traces):
    page = MarkdownIt().render(cli("compare", "latest", "--case", "case-0", "--format", "markdown").stdout)
    assert set(re.findall(r"<(\w+)", page)) == {"table", "tr", "td", "code", "pre"}


def test_a_case_must_be_one_and_only_one(cli, db):
    sides = [outcome(n, suite=suite, case="c", target=target) for n, suite in enumerate("ab") for target in "xy"]
    store_run(db, sides)
    assert "write a/c or b/c" in cli("compare", "latest", "--case", "c").stderr
    assert 'no case "d"' in cli("compare", "latest", "--case", "d").stderr


def test_no_replayed_trial_of_one_model_is_better_or_worse_than_another(cli, shared, tmp_path):
    write_project(shared, tmp_path)
    assert cli("run", *(f"--target={trial}" for trial in TRIALS), "--no-fail-on-regression").returncode == 0
    for base, candidate in itertools.combinations(TRIALS, 2):
        done = cli("compare", f"latest:{base}", f"latest:{candidate}", "--baseline-rule=worse", "--format=json")
        [found] = json.loads(done.stdout)["comparisons"]
        assert (done.returncode, found["paired"], found["verdict"]) == (0, 50, "inconclusive")
        assert 11 <= len(found["broken"]) + len(found["fixed"]) <= 19
        assert found["pValue"] >= 0.77


@pytest.mark.parametrize(("before", "status"), [("PASS", 2), ("SKIPPED", 0)])
def test_a_gate_does_not_hold_on_a_case_that_only_the_candidate_skipped(cli, tmp_path, before, status):
    for name, second in (("base", before), ("candidate", "SKIPPED")):
        outcomes = [{"caseName": "a", "status": "PASS"}, {"caseName": "b", "status": second}]
        suite = {"suiteName": "s", "target": "t", "kind": "regression", "outcomes": outcomes}
        report = {"schemaVersion": 1, "runId": name, "status": "completed", "suites": [suite]}
        (tmp_path / f"{name}.json").write_text(json.dumps(report))
    assert cli("compare", "base.json", "candidate.json", "--baseline-rule", "broken").returncode == status
