import anyio
import pytest
import structlog

import runner
from tests.support.project import echo, number, write_config, write_suite
from tests.support.server import HANG, Response, Server


@pytest.fixture
def agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Server(lambda request: echo(request, steps=[{"tool": "look"}]) if number(request) else {"answer": "no"}) as it:
        write_config(tmp_path, {"agent": it})
        write_suite(tmp_path, 3)
        yield it


def test_the_public_names():
    assert runner.__all__ == [
        *("Ask", "Breach", "Budget", "Case", "EvalError", "FailedGate", "Fault", "Gates", "Mismatch", "Options"),
        *("Outcome", "Reply", "Report", "Step", "TargetPlugin", "Totals", "Trace", "Usage"),
        *("compare_rows", "read", "run", "run_async"),
    ]
    assert all(getattr(runner, name).__name__ == name for name in runner.__all__ if name != "Breach")
    assert runner.Breach is runner.FailedGate


def test_compare_rows():
    expected, actual = [{"n": 1}, {"n": 2}], [{"N": 2.001, "x": 0}, {"N": 1, "x": 0}]
    loose = {"order_matters": False, "tolerance": {"absolute": 0.01}}
    assert runner.compare_rows(expected, iter(actual), **loose) == []
    assert [each.path for each in runner.compare_rows(expected, actual)] == ["rows[0].n", "rows[1].n"]
    assert [each.path for each in runner.compare_rows(expected, actual, extra_columns="fail", **loose)] == ["columns"]
    with pytest.raises(TypeError, match="choose from order_matters"):
        runner.compare_rows(expected, actual, ordered=False)


def test_run_and_read(agent, capsys):
    report = runner.run(runner.Options(targets="agent", repeats=2))
    assert (report.exit_code, report.totals.passed, report.totals.failed) == (1, 4, 2)
    assert [outcome.case for outcome in report.outcomes(status="FAIL")] == ["case-0", "case-0"]
    assert report.trace(next(report.outcomes(status="PASS"))).reply.steps == (runner.Step("look"),)
    assert report.json()["runId"] == report.id
    assert runner.read() == report
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("options", [{"targets": ["absent"]}, {"repeats": 0}, {"labels": ["a:b"]}, {"workers": 0}])
def test_what_the_user_can_mend_is_an_eval_error(agent, options):
    with pytest.raises(runner.EvalError):
        runner.run(runner.Options(**options))
    assert agent.requests == []


@pytest.mark.anyio
async def test_a_cancelled_task_keeps_its_results_and_can_be_resumed(agent, cli, tmp_path):
    agent.handler = lambda request: HANG if request.number == 3 else echo(request)
    write_config(tmp_path, {"agent": (agent, {"limits": {"concurrency": 1}})})
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(runner.run_async)
        await anyio.to_thread.run_sync(agent.wait_for, 3)
        tasks.cancel_scope.cancel()
    assert (runner.read().status, runner.read().totals.passed) == ("interrupted", 2)
    assert cli("resume", "latest").returncode == 0


def test_an_error_is_an_eval_error_from_however_deep(agent):
    with pytest.raises(runner.EvalError, match="label"):
        runner.run(runner.Options(labels="a:b", workers=1))


def test_secrets_are_masked_in_a_programs_own_logging(agent, tmp_path):
    agent.handler = lambda request: Response("bad key sk-very-secret", 401)
    write_config(tmp_path, {"agent": (agent, {"headers": {"Authorization": "Bearer sk-very-secret"}})})
    structlog.configure(processors=[captured := structlog.testing.LogCapture()])
    try:
        runner.run()
    finally:
        structlog.reset_defaults()
    assert "bad key ***" in str(captured.entries)
    assert "sk-very-secret" not in str(captured.entries)
