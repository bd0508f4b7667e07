"""`runner.run` inside another program."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
import structlog

import runner
from tests.support.project import write_config, write_suite

PROGRAM = """
import csv, gc, logging, signal, sys, structlog

def state():
    loggers = [logging.getLogger(name) for name in (None, "sqlglot", "mcp", "httpx")]
    return (
        list(sys.path), [name for name, module in sys.modules.items() if module is None],
        [(each.level, list(each.handlers)) for each in loggers], structlog.is_configured(), csv.field_size_limit(),
        gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), sys.getswitchinterval(),
        signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM),
    )

before = state()
import runner
assert runner.run(runner.Options(paths="project/csv.yaml", config="project/evals.yaml")).exit_code == 0
assert state() == before, (state(), before)
assert not {"agent", "helper"} & set(sys.modules)
import httpx
assert httpx.main.name == "main"  # the real command, and not the stand-in that says how to install it
"""


def project(folder, answer):
    folder.mkdir(exist_ok=True)
    (folder / "agent.py").write_text("def ask(request):\n    import helper\n    return helper.ANSWER")
    (folder / "helper.py").write_text(f"ANSWER = {answer!r}")
    target = {"type": "python", "function": "agent:ask", "runSql": answer.startswith("SELECT")}
    write_config(folder, {"mine": target}, warehouses={"shop": {"url": "demo"}})
    write_suite(folder, 1)
    return runner.Options(paths=folder / "suites", config=folder / "evals.yaml", db=folder / "db", out=folder / "out")


def test_the_process_is_left_as_it_was_found(tmp_path):
    project(tmp_path / "project", "SELECT 1 AS n")
    (tmp_path / "project/csv.yaml").write_text("name: csv\ncases: cases.csv")
    (tmp_path / "project/cases.csv").write_text("name,question,referenceSql\none,One?,SELECT 1 AS n ORDER BY 1\n")
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_one_projects_modules_do_not_answer_for_the_next(tmp_path):
    assert runner.run(project(tmp_path / "right", "item 0.")).exit_code == 0
    assert runner.run(project(tmp_path / "wrong", "no")).exit_code == 1


def test_the_programs_own_module_path_and_processors_survive_overlapping_runs(tmp_path, monkeypatch):
    options = project(tmp_path, "item 0.")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    path, agent, theirs = list(sys.path), __import__("agent"), [structlog.testing.LogCapture()]
    structlog.configure(processors=theirs)

    async def both():
        return await asyncio.gather(runner.run_async(options), runner.run_async(options))

    try:
        assert [report.exit_code for report in asyncio.run(both())] == [0, 0]
        assert (sys.path, sys.modules["agent"], structlog.get_config()["processors"]) == (path, agent, theirs)
    finally:
        structlog.reset_defaults()
        del sys.modules["agent"], sys.modules["helper"]


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: runner.Options(baseline_rule="worst"), "baseline_rule: must be 'broken', 'worse' or 'margin'"),
        (lambda: runner.Options(repeats=1.5), "repeats: must be a valid integer"),
        (lambda: runner.Options(margin="wide"), "margin"),
        (lambda: runner.Options(shard="1/3"), "shard"),
        (lambda: runner.Options(kinds=["gap"]), "kinds"),
        (lambda: runner.Options(paths=[3]), "paths: "),
        (lambda: runner.Options(gates={"min_pass_rate": 2}), "gates.min_pass_rate"),
        (lambda: runner.Gates(min_pass_rate=90), "min_pass_rate: must be less than or equal to 1"),
        (lambda: runner.Gates(pass_rate=1), "no option pass_rate"),
        (lambda: runner.Budget(max_time="soon"), "max_time: 'soon' is not a duration"),
        (lambda: runner.compare_rows([], [], order_matters="perhaps"), "order_matters"),
        (lambda: runner.run("suites"), "runner.Options"),
    ],
)
def test_a_bad_option_is_an_eval_error(call, text):
    with pytest.raises(runner.EvalError, match=text):
        call()


def test_options_take_any_collection():
    options = runner.Options(paths=Path("a"), tags={"x"}, targets=None, cases=["c"], gates={"min_pass_rate": 0.5})
    assert (options.paths, options.tags, options.targets, options.cases) == ((Path("a"),), ("x",), (), ["c"])
    assert options.gates == runner.Gates(min_pass_rate=0.5)
