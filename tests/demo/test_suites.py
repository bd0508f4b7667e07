"""The example suites, through the real command."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support.server import Server

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def starter(tmp_path):
    shutil.copy(ROOT / "evals.yaml", tmp_path)
    shutil.copytree(ROOT / "suites", tmp_path / "suites")


def outcomes(report, kind):
    return [outcome for suite in report["suites"] if suite["kind"] == kind for outcome in suite["outcomes"]]


def test_the_demo_passes_every_regression_case_and_fails_every_gap(cli):
    done = cli("run", "--format", "json")
    report = json.loads(done.stdout)
    assert done.returncode == 0
    assert len(outcomes(report, "regression")) >= 40
    assert {outcome["status"] for outcome in outcomes(report, "regression")} == {"PASS"}
    assert {outcome["status"] for outcome in outcomes(report, "quality-gap")} == {"FAIL"}


def test_the_bugs_are_found_and_called_worse(cli):
    done = cli("run", "-t", "demo", "-t", "demo-buggy")
    assert done.returncode == 1
    assert 'rows[0].day: expected "2025-06-11", got "2025-06-12"' in done.stdout
    assert "rows[0].delivery_time: expected 65.5" in done.stdout
    assert "turns[1].rows" in done.stdout
    (comparison,) = json.loads(cli("compare", "latest:demo", "latest:demo-buggy", "--format", "json").stdout)[
        "comparisons"
    ]
    assert (comparison["verdict"], comparison["fixed"]) == ("worse", [])
    assert len(comparison["broken"]) >= 8


def test_an_agent_that_gives_one_answer_to_everything_passes_nothing(cli, monkeypatch):
    with Server(lambda request: {"answer": "It is 1.", "rows": [{"figure": 1}]}) as server:
        monkeypatch.setenv("STAGING_URL", server.url)
        totals = json.loads(cli("run", "-t", "staging", "--format", "json").stdout)["totals"]
    assert totals["failed"] == totals["total"] == len(server.requests)


def test_the_judge_in_the_comments_is_a_valid_one(cli, tmp_path, monkeypatch):
    config = tmp_path / "evals.yaml"
    head, _, judge = config.read_text().partition("noJudge: true\n")
    config.write_text(head + "".join(line.removeprefix("# ") for line in judge.splitlines(keepends=True)))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-real-key")
    assert "default" in yaml.safe_load(config.read_text())["judges"]
    assert cli("validate").returncode == 0
