"""Target types from another package, registered through a real entry point."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from runner.loading.target_types import BUILT_IN
from tests.test_contributing import apply_example

OTHERS = """
import time
from contextlib import asynccontextmanager

import runner


class Moody(runner.TargetPlugin):
    RUNS_QUERIES = True
    OPERATIONAL = runner.TargetPlugin.OPERATIONAL | {"verbose"}

    verbose: bool = False
    api_token: str = ""
    _rows = None

    @asynccontextmanager
    async def lifespan(self, folder):
        self._rows = [{"n": 1}]
        yield
        (folder / "closed").touch()

    def run_query(self, query, cube):
        return [{"n": query["n"]}]

    def ask(self, ask):
        if ask.case == "fault":
            raise runner.Fault(f"refused {self.api_token}", "server")
        if ask.case == "slow":
            time.sleep(60)
        return 1 / 0 if ask.case == "crash" else self._rows


class NoAsk(runner.TargetPlugin):
    pass
"""
ECHO_SUITE = "name: s\ncases:\n" + "".join(
    f"  - {{name: {name}, question: Why, expectedAnswerContains: [Hi Why]}}\n" for name in "ab"
)


@pytest.fixture
def command(tmp_path):
    """Run evalrunner with CONTRIBUTING.md's example, and some other plug-ins, installed."""
    site = tmp_path / "site"
    apply_example("Add a target type", site)
    (site / "others.py").write_text(OTHERS)
    (site / "raises.py").write_text("raise RuntimeError('no licence')")
    [(group, entries)] = tomllib.loads((site / "pyproject.toml").read_text())["project"]["entry-points"].items()
    entries |= {"moody": "others:Moody", "no-ask": "others:NoAsk", "raises": "raises:X"}
    info = site / "echo-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: echo\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in entries.items()))
    (tmp_path / "suites").mkdir()
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(site), *sys.path])}

    def run(*arguments, targets="{}", suite=ECHO_SUITE):
        (tmp_path / "evals.yaml").write_text(f"targets: {targets}\n")
        (tmp_path / "suites" / "s.yaml").write_text(suite)
        program = [sys.executable, "-m", "runner", *arguments]
        return subprocess.run(program, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)

    return run


def results(db):
    return [tuple(row) for row in db.execute("SELECT status, count(*) FROM results GROUP BY 1 ORDER BY 1")]


@pytest.mark.parametrize("flags", [(), ("--workers", "1")])
def test_the_example_runs_as_a_matrix_and_needs_no_price(command, db, flags):
    done = command("run", "--max-cost", "1", *flags, targets="{e: {type: echo, matrix: {openingWords: [Hi, Bye]}}}")
    assert done.returncode == 1, done.stderr
    assert results(db) == [("FAIL", 2), ("PASS", 2)]


def test_it_can_be_put_under_load_from_several_processes(command, db):
    targets = "{e: {type: echo, openingWords: Hi}}"
    done = command("load", "--rate", "4", "--duration", "1", "--processes", "2", targets=targets)
    assert results(db) == [("PASS", 4)], done.stderr


def test_validate_names_each_broken_plugin_and_wrong_setting(command):
    targets = "{a: {type: raises}, b: {type: no-ask}, c: {type: echo, openingWord: x}, d: {type: ecko}}"
    done = command("validate", targets=targets)
    said = done.stdout + done.stderr
    assert done.returncode != 0
    assert 'the plug-in "raises" (raises:X) cannot be loaded: RuntimeError: no licence (raises.py, line 1)' in said
    assert "(others:NoAsk) must be a subclass of runner.TargetPlugin that has an `ask` method" in said
    assert '"openingWords"' in said
    assert '"echo"' in said


def test_the_schema_has_the_plugins_that_work(command):
    done = command("schema", "config")
    assert "openingWords" in json.loads(done.stdout)["$defs"]["echo_plugin"]["properties"]
    assert "no licence" in done.stderr


def test_faults_are_degraded_and_a_resume_compares_settings(command, db, tmp_path):
    cases = {"right": 1, "wrong": 2, "fault": 1, "crash": 1, "slow": 1}
    suite = "name: s\ncases:\n" + "".join(
        f"  - {{name: {name}, question: Q {name}, referenceQuery: {{n: {n}}}}}\n" for name, n in cases.items()
    )
    targets = "{m: {type: moody, timeout: 2, retries: 1, apiToken: hunter2hunter2, %s}}"
    done = command("run", targets=targets % "verbose: false", suite=suite)
    assert results(db) == [("DEGRADED", 3), ("FAIL", 1), ("PASS", 1)], done.stderr
    for text in ("refused ***", "Moody.ask crashed: ZeroDivisionError", "Moody.ask gave no reply in 2 s"):
        assert text in done.stdout
    assert (tmp_path / "closed").exists()

    changed = command("resume", "latest", "--degraded", targets=targets % "runSql: false", suite=suite)
    assert "targets.m.runSql" in changed.stderr
    operational = command("resume", "latest", "--degraded", targets=targets % "verbose: true", suite=suite)
    assert "Moody.ask crashed" in operational.stdout, operational.stderr


def test_reading_a_config_imports_only_its_own_types(tmp_path):
    (tmp_path / "c.yaml").write_text("targets: {a: {type: http, url: 'http://localhost'}}")
    script = (
        "import pathlib, sys; from runner.loading import config, target_types; target_types._entry_points = None;"
        "config.read_config(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path / "c.yaml"], text=True).split()
    assert [name for name in BUILT_IN if f"runner.targets.{name}" in modules] == ["http"]
    assert not {"aiohttp", "httpx"} & set(modules)
