"""The usual first mistakes, and what is said about them."""

import json

import pytest

from runner.core.errors import InvalidFiles
from runner.loading.config import read_config
from runner.loading.suites import read_suites


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ("targets: {a: {type: openai}}", 'did you mean "model"?'),
        ("targets: {a: {type: demo, concurrency: 3}}", 'it goes under "limits"'),
        ("targets: {a: {type: http, url: 'http://a', extract: {text: b}}}", 'did you mean "answer"?'),
        ("minPassRate: 0.9", 'it goes under "gates"'),
        ("warehouses: {shop: 'sqlite:///shop.db'}", "such as {url: ...}"),
    ],
)
def test_a_misplaced_setting_is_shown_its_place(tmp_path, config, advice):
    (tmp_path / "evals.yaml").write_text(config)
    with pytest.raises(InvalidFiles) as raised:
        read_config(tmp_path / "evals.yaml")
    assert advice in str(raised.value)


def test_a_slip_in_indentation_is_not_reported_as_a_missing_check(tmp_path):
    (tmp_path / "s.yaml").write_text("name: s\ncases:\n  - name: a\n    question: q\n   expectedIntent: QUERY\n")
    assert [(each.code, each.line) for each in read_suites([tmp_path], None).problems] == [("MALFORMED_YAML", 5)]


def test_a_sheet_of_questions_alone_runs_once_it_has_a_suite(cli, tmp_path):
    (tmp_path / "evals.yaml").write_text("targets: {demo: {type: demo}}")
    (tmp_path / "q.csv").write_text('Question,Expected Intent\n"Will it\nrain?",refused\nRevenue by region,query\n')
    assert "`name: q` and `cases: q.csv`" in cli("run", "q.csv").stderr
    (tmp_path / "q.yaml").write_text("name: q\ncases: q.csv\n")
    (suite,) = json.loads(cli("run", "q.yaml", "--format", "json").stdout)["suites"]
    outcomes = [(each["caseName"], each["status"]) for each in suite["outcomes"]]
    assert outcomes == [("Will it rain?", "PASS"), ("Revenue by region", "PASS")]


@pytest.mark.parametrize(("cell", "share"), [("1%", 0.01), ("0,7 %", 0.007), ("0.01", 0.01)])
def test_a_relative_tolerance_may_be_a_percentage(tmp_path, cell, share):
    (tmp_path / "s.yaml").write_text("name: s\ncases: s.csv\n")
    (tmp_path / "s.csv").write_text(f"question;expectedRows;tolerance.relative\nq;[];{cell}\n")
    with read_suites([tmp_path], None) as catalog:
        assert [json.loads(record.body)["tolerance"]["relative"] for record in catalog] == [share]
