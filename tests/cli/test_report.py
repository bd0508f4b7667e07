import json
import subprocess
import sys

import pytest

from tests.support.project import write_config, write_suite
from tests.support.server import Server
from tests.support.stored import store_run
from tests.support.verdicts import attempts


def test_it_prints_what_the_run_wrote(cli, tmp_path):
    cli("init")
    assert cli("run", "-t", "demo-buggy", "--out", "out").returncode == 1
    printed = cli("report", "latest", "--format", "json", "--out", "again")
    assert (printed.returncode, printed.stdout) == (0, (tmp_path / "out/report.json").read_text())
    for name in ("report.json", "junit.xml", "summary.md"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "out" / name).read_bytes()
    assert cli("report", "latest", "--format", "html").stdout.lower().startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("flags", "name", "start"),
    [
        (["--format", "html"], "r.html", "<!doctype html>"),
        ([], "new/r.XML", "<?xml"),
        (["--format", "json"], "r.txt", "{"),
    ],
)
def test_out_may_name_one_file(cli, db, tmp_path, flags, name, start):
    store_run(db, attempts("P F"))
    assert cli("report", "latest", *flags, "--out", name).stdout == ""
    assert (tmp_path / name).read_text().lower().startswith(start)


def test_out_keeps_to_a_folder_and_replaces_no_other_kind_of_file(cli, db, tmp_path):
    store_run(db, attempts("P"))
    (tmp_path / "old.html").mkdir()
    for folder in ("old.html", "v1.2"):
        cli("report", "latest", "--out", folder)
        assert (tmp_path / folder / "report.json").exists()
    (tmp_path / "evals.yaml").write_text("mine")
    assert cli("report", "latest", "--out", "evals.yaml").returncode == 2
    assert (tmp_path / "evals.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "exit_code", "said"),
    [
        ([], 0, "REPORT ONLY"),
        (["--gate"], 1, "noFailures"),
        (["--min-pass-rate", "0.5"], 0, "PASSED"),
        (["--baseline", "latest"], 1, "1 case broken"),
        (["--baseline", "main", "--baseline-rule", "worse"], 0, "inconclusive"),
        (["--baseline-rule", "worse"], 2, "give --baseline"),
        (["--format", "svg"], 2, "only a load run"),
        (["--min-pass-rate", "90"], 2, "--min-pass-rate"),
    ],
)
def test_it_exits_0_unless_given_a_gate(cli, db, flags, exit_code, said):
    store_run(db, attempts("P P"), labels=["main"])
    store_run(db, attempts("P F"), labels=["main"], fail_on_regression=False)
    done = cli("report", "latest", *flags)
    assert done.returncode == exit_code
    assert said in done.stdout + done.stderr


def test_a_load_run_is_reported_and_gated_by_its_stages(cli, tmp_path):
    cli("init")
    cli("load", "--case", "dates/last-month", "-t", "demo-buggy", "--concurrency", 1, "--duration", 1, "--out", "out")
    run = json.loads((tmp_path / "out/report.json").read_text())["runId"]
    for format, name in {"json": "report.json", "svg": "chart.svg"}.items():
        assert cli("report", run, "--format", format).stdout == (tmp_path / "out" / name).read_text()
    assert "<svg" in cli("report", run, "--format", "html").stdout
    gated = cli("report", run, "--min-pass-rate", 0.5)
    assert (gated.returncode, "minAccuracy" in gated.stdout) == (1, True)
    unchecked = cli("report", run, "--baseline", "latest")
    assert (unchecked.returncode, "is a load run" in unchecked.stderr) == (2, True)


def test_a_killed_run_says_how_much_is_missing(cli, db):
    store_run(db, attempts("PP P"), status="running")
    done = cli("report", "latest", "--format", "json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"], report["missing"]) == (0, "interrupted", 1)


def test_a_plain_report_imports_nothing_heavy(db, tmp_path):
    store_run(db, attempts("PF PP DD"))
    command = [sys.executable, "-X", "importtime", "-m", "runner", "report", "latest", "--out", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "runner.reports" in imported
    assert not imported & {"scipy", "numpy", "rich.console"}


def test_a_plain_run_imports_nothing_heavy(tmp_path):
    (tmp_path / "agent.py").write_text("def ask(request):\n    return request['question']\n")
    write_config(tmp_path, {"a": {"type": "python", "function": "agent:ask"}})
    write_suite(tmp_path, 1)
    command = [sys.executable, "-X", "importtime", "-m", "runner", "run"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "runner.engine.loop" in imported
    assert not imported & {"scipy", "numpy", "rich.console", "aiohttp", "sqlalchemy", "sqlglot"}


def test_confirm_asks_again_only_what_failed_and_excuses_the_flaky(cli, tmp_path):
    answers = {"steady": iter("y"), "flaky": iter("nyny"), "broken": iter("nnny")}
    cases = [{"name": name, "question": name, "expectedAnswerContains": ["y"]} for name in answers]
    with Server(lambda request: {"answer": next(answers[request.json["case"]])}) as server:
        (tmp_path / "evals.yaml").write_text(json.dumps({"targets": {"t": {"type": "http", "url": server.url}}}))
        (tmp_path / "s.yaml").write_text(json.dumps({"name": "s", "cases": cases}))
        report = json.loads(cli("run", "s.yaml", "--confirm", 3, "--format", "json").stdout)
    assert len(server.requests) == 9
    assert [gate["message"] for gate in report["failedGates"]] == ["1 case failed: broken"]
    assert report["notes"][0].endswith("confirming attempts: flaky")
    assert report["suites"][0]["accuracy"] == pytest.approx(1 / 3)
