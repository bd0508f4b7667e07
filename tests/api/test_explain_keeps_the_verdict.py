"""However the explaining at the end of a run ends, the run's verdict stands."""

import json
from pathlib import Path

import anyio
import pytest

import runner
from runner.api import explaining, running
from runner.api.lifecycle import RunHooks
from runner.store import explanations
from tests.support.project import write_config, write_suite
from tests.support.server import Server


@pytest.fixture
def options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Server(lambda request: {"answer": "item 0."}) as agent:
        write_config(tmp_path, {"a": agent}, explain=True)
        write_suite(tmp_path, 3)
        yield runner.Options(out="out")


def assert_failed(options):
    assert json.loads(Path(options.out, "report.json").read_text())["exitCode"] == 1
    stored = runner.read()
    assert (stored.status, stored.exit_code) == ("completed", 1)


def test_an_interruption(options):
    hooks = RunHooks(on_explain=lambda progress: hooks.stop.request("interrupted"))
    assert anyio.run(running.run, options, hooks).run.decision.exit_code == 1
    assert_failed(options)


def test_a_crash(options, monkeypatch):
    monkeypatch.setattr(explanations, "put", lambda *_: 1 / 0)
    assert runner.run(options).exit_code == 1
    assert_failed(options)


def test_the_end_of_the_process(options, monkeypatch):
    async def killed(*_):
        raise SystemExit

    monkeypatch.setattr(explaining, "_explain_all", killed)
    with pytest.raises((SystemExit, BaseExceptionGroup)):
        runner.run(options)
    assert_failed(options)
