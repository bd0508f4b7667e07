"""A judge is checked with no labels, on pairs that it must fail."""

import json
import re

import pytest

from runner.calibration.controls import JudgedCase, build_controls
from runner.core.reply import Reply, Step
from runner.core.suite import Case
from runner.loading.rubric_registry import built_in_rubrics
from runner.store.calibrations import passes_too_many
from tests.support.judges import behavior, grade, unmet, write_judged_config
from tests.support.project import write_suite
from tests.support.providers import provider, reply, seen
from tests.support.server import Response, Server
from tests.support.stored import outcome

TABLES = ["singer", "stadium", "concert", "airline", "museum", "orchestra"]
SUGGESTION = "has never been calibrated"
CONTROLS = ("calibrate", "latest", "--controls")


def counting_agent(request):
    table = request.json["question"].split()[2]
    return {"answer": "There are 6.", "steps": [{"tool": "run_sql", "input": f"SELECT count(*) FROM {table}"}]}


def careful(request):
    text = seen(request).text
    table = re.search(r"1\. Counts rows of the (\w+) table", text)[1]
    return grade(3, behavior(quote=f"FROM {table}")) if f"FROM {table}" in text else grade(0, unmet())


def lenient(request):
    return grade(3, behavior(quote="count(*)"))


@pytest.fixture
def project(cli, tmp_path):
    """A judged run. The judge is careful until the test sets `judges[0]` to another."""
    judges = [careful]
    cases = [
        {"name": name, "question": f"How many {name} rows?", "expectation": f"Counts rows of the {name} table"}
        for name in TABLES
    ]
    with Server(counting_agent) as agent, Server(provider(lambda request: judges[0](request))) as judge:
        write_judged_config(tmp_path, agent, judge, retries=0, apiKey="sk-very-secret")
        write_suite(tmp_path, cases)
        ran = cli("run")
        assert ran.returncode == 0 and SUGGESTION in ran.stdout and "--controls" in ran.stdout
        yield judges
        assert len(agent.requests) == len(TABLES)


def test_a_careful_judge_fails_every_control_and_is_no_longer_asked_to(cli, project):
    done = cli(*CONTROLS, "--format", "json")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)["controls"]
    assert found == {"total": 20, "passed": 0, "interval": pytest.approx([0, 0.161], abs=1e-3)}
    assert "calibrate" not in cli("report", "latest").stdout


def test_a_judge_that_passes_anything_on_a_true_quote_is_caught(cli, project):
    project[0] = lenient
    done = cli(*CONTROLS)
    assert done.returncode == 2
    assert 'Judge "default" passed 20 of 20 controls' in done.stdout and "NOT TRUSTED" in done.stdout
    assert "quoted:   count(*)" in done.stdout
    assert "passed 20 of 20 controls" in cli("report", "latest").stdout


@pytest.mark.parametrize("said", [reply("Fine."), Response({"error": {"message": "bad key sk-very-secret"}}, 401)])
def test_a_judge_with_no_verdicts_is_not_taken_for_a_strict_one(cli, project, said):
    project[0] = lambda request: said
    done = cli(*CONTROLS)
    assert done.returncode == 2 and "no verdict" in done.stdout
    assert "sk-very-secret" not in done.stdout + done.stderr
    assert SUGGESTION in cli("report", "latest").stdout


def test_labels_calibrate_a_judge_too(cli, project):
    assert "--controls" in cli("calibrate").stderr
    cli("label", "latest", "singer", "pass")
    assert cli("calibrate").returncode == 0
    assert SUGGESTION not in cli("report", "latest").stdout


def test_what_controls_cannot_be_made_from_is_named(cli, project):
    for arguments, words in [
        (("--rubric", "typo"), 'the rubric "typo"'),
        (("--judge", "typo"), 'no judge named "typo"'),
        (("other",), "one run"),
    ]:
        done = cli(*CONTROLS, *arguments)
        assert done.returncode == 2 and words in done.stderr


def test_controls_are_made_from_the_turns_of_conversations_too(cli, tmp_path):
    turns = [
        {"question": f"How many {name} rows?", "expectation": f"Counts rows of the {name} table"} for name in TABLES
    ]
    with Server(counting_agent) as agent, Server(provider(lenient)) as judge:
        write_judged_config(tmp_path, agent, judge)
        write_suite(tmp_path, [{"name": "first", "turns": turns[:2]}, {"name": "second", "turns": turns[2:4]}])
        cli("run", "--no-judge")
        done = cli(*CONTROLS, "--format", "json")
    assert (done.returncode, json.loads(done.stdout)["controls"]["passed"]) == (2, 14)


def judged_case(n, table, *expectation):
    case = Case(name=table, question=f"How many {table}s?", expectation=expectation)
    trace = Reply(steps=(Step("run_sql", f"SELECT count(*) FROM {table}"),))
    return JudgedCase(case, (built_in_rubrics()["date-range"],), outcome(n), trace)


def test_no_control_has_an_expectation_that_its_trace_may_meet():
    styles = ["Answers politely", "Is brief", "Does not invent a venue"]
    tables = [*TABLES, "singer"]
    sample = [judged_case(n, name, f"Reads the {name} table", styles[n % 3]) for n, name in enumerate(tables)]
    controls = build_controls(sample)
    assert [bool(each.reply.steps) for each in controls] == [True] * 16 + [False] * 4
    for control in controls[:16]:
        [expected] = control.case.expectation
        assert expected.startswith("Reads") and control.case.name not in expected


def test_a_case_with_only_rules_is_expected_to_answer_its_question():
    first, *_ = build_controls([judged_case(0, "singer"), judged_case(1, "stadium")])
    assert (first.case.name, first.rubric.name) == ("singer", "graded")
    assert first.case.expectation == ('Answers the question "How many stadiums?"',)


def test_a_fifth_is_allowed():
    assert (passes_too_many(4, 20), passes_too_many(5, 20)) == (False, True)
