import csv
import io
import json
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from runner.reports.export import _cell

AGENT = """
def ask(request):
    if request["case"] == "crash":
        raise OSError("gone")
    return {
        "answer": "=1+1;@é", "rows": [{"id": 2**70 + request["repeat"]}], "chart": "bar", "model": "m1", "cost": 0.5,
        "steps": [{"tool": "sql", "input": {"sql": "x"}, "error": "no"}],
        "usage": {"inputTokens": 9, "outputTokens": 0, "cachedTokens": 2},
    }
"""
CONFIG = "targets: {live: {type: python, function: 'agent:ask'}, again: {type: replay, file: run.jsonl}}"


@pytest.fixture
def report(tmp_path, cli):
    cases = [{"name": name, "question": "?", "expectedRows": [{"id": 2**70 + 1}]} for name in ("id", "crash")]
    (tmp_path / "s.yaml").write_text(json.dumps({"name": "s", "cases": cases}))
    (tmp_path / "agent.py").write_text(AGENT, encoding="utf-8")
    (tmp_path / "evals.yaml").write_text(CONFIG)
    return lambda target: json.loads(cli("run", "s.yaml", "-t", target, "--repeats", 2, "--format", "json").stdout)


def test_an_export_replays_to_the_same_verdicts_and_traces(report, cli):
    [live] = report("live")["suites"]
    assert cli("export", "latest", "--out", "run.jsonl").returncode == 0
    first = json.loads(cli("export", "latest", "--format", "json").stdout)
    [again] = report("again")["suites"]
    second = json.loads(cli("export", "latest", "--format", "json").stdout)

    assert [each["status"] for each in second] == ["PASS", "FAIL", "DEGRADED", "DEGRADED"]
    assert [(each["status"], each["reply"]) for each in first] == [(each["status"], each["reply"]) for each in second]
    assert "gone" in second[2]["mismatches"][0]["message"]
    assert live["latencyMs"]["p50"] is not None
    assert (again["latencyMs"] or {}).get("p50") is None


def test_csv_and_filters(report, cli, tmp_path):
    report("live")
    cli("export", "latest", "--status", "fail", "--out", "out/run.csv")
    with (tmp_path / "out/run.csv").open(encoding="utf-8-sig", newline="") as stream:
        [row] = csv.DictReader(stream)
    assert (row["caseName"], row["repeat"], row["answer"], row["cost"]) == ("id", "2", "'=1+1;'@é", "0.5")
    assert row["mismatches"].startswith("rows[0].id: expected")

    for arguments, message in [(["-t", "liv"], 'did you mean "live"'), (["--out", "results/evals.db"], "database")]:
        done = cli("export", "latest", *arguments)
        assert (done.returncode, message in done.stderr) == (2, True)


@given(st.lists(st.text('=+-@ \t\r\n;,"a＝'), min_size=1, max_size=3), st.sampled_from(",;\t"))
@example([';" ='], ";")
def test_no_cell_is_a_formula_whatever_the_spreadsheet_splits_on(texts, separator):
    stream = io.StringIO(newline="")
    csv.writer(stream).writerow(["id", *map(_cell, texts)])
    stream.seek(0)
    assert not [cell for row in csv.reader(stream, delimiter=separator) for cell in row if re.match(" *[=+@＝-]", cell)]
