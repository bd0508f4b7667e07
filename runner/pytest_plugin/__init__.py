"""`pytest --evals`: pytest selects the cases, one run asks them all, and each test reports its stored result."""

import os
from collections.abc import Generator
from contextlib import chdir, closing
from pathlib import Path

import anyio
import pytest

from runner.api import running
from runner.api.host import restoring_host
from runner.api.lifecycle import FinishedRun, RunHooks
from runner.api.options import Options
from runner.core.errors import EvalError, ungrouped
from runner.core.gates import FailedGate
from runner.core.text import one_line, printable
from runner.pytest_plugin.nodes import CaseItem, EvalsCollector
from runner.pytest_plugin.results import PytestResult, read_results
from runner.store.database import connect
from runner.summary.report_data import explain, tally


class EvalsPlugin:
    def __init__(self, config: pytest.Config) -> None:
        option = config.option
        self._options = Options(paths=option.evals, config=option.evals_config, targets=option.evals_target)
        self._folder = config.invocation_params.dir
        self._named: list[str] = []
        self._started = False
        self._finished: FinishedRun | None = None

        # Each xdist worker would ask every case, with a run and rate limits of its own.
        self._was_distributed = getattr(option, "dist", "no") != "no"
        if self._was_distributed:
            option.dist, option.tx, option.numprocesses = "no", [], 0

    def pytest_report_header(self) -> str | None:
        return "evals: xdist is off, since one process asks all the cases at once" if self._was_distributed else None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Take the names of cases from the arguments, since pytest would look for files of those names."""
        arguments = session.config.args
        names = [each for each in arguments if "::" in each and not Path(each.partition("::")[0]).is_file()]
        arguments[:] = [each for each in arguments if each not in names]
        to_root = os.path.relpath(session.config.rootpath, self._folder) + os.sep  # pytest prints it before a name
        self._named = [name.removeprefix(to_root) for name in names]

    @pytest.hookimpl(tryfirst=True)  # before -k and --lf choose among the items
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        root = EvalsCollector.from_parent(session, name="evals", nodeid="evals", options=self._options)
        with chdir(self._folder):
            cases = list(session.genitems(root))
        if self._named and cases:
            names = {case: {case.nodeid, case.nodeid.rpartition("[")[0]} for case in cases}
            if unknown := set(self._named).difference(*names.values()):
                raise pytest.UsageError(f"not found: {min(unknown)}; a case is named SUITE::CASE[TARGET]")
            session.config.hook.pytest_deselected(items=[c for c in cases if names[c].isdisjoint(self._named)])
            cases = [case for case in cases if not names[case].isdisjoint(self._named)]
        items.extend(cases)

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # outside the timeout and the captured output of any one test
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if isinstance(item, CaseItem) and not self._started and not item.config.getoption("setuponly", False):
            self._started = True
            if terminal := item.config.pluginmanager.get_plugin("terminalreporter"):
                terminal.ensure_newline()
            self._run([each for each in item.session.items if isinstance(each, CaseItem)])
        return (yield)

    def _run(self, items: list[CaseItem]) -> None:
        only: dict[tuple[str, str], list[str]] = {}
        for item in items:
            only.setdefault((item.suite, item.case), []).append(item.target)

        async def run() -> FinishedRun:
            return await running.run(self._options, RunHooks(), only=only)

        try:
            with chdir(self._folder), restoring_host(), ungrouped():
                self._finished = finished = anyio.run(run)
                with closing(connect(finished.db)) as db:
                    results = read_results(db, finished)
            why = finished.run.stop_reason or "the suites changed after they were collected"
            missing = PytestResult("DEGRADED", f"no result: {why}")
        except (EvalError, OSError) as error:
            results, missing = {}, PytestResult("DEGRADED", printable(str(error)))
        for item in items:
            item.receive(results.get((item.suite, item.case, item.target), missing))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CaseItem) and item.result and report.when == "call":
            report.duration = item.result.seconds  # the agent's time, for --durations and JUnit
        return report

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Skips alone would exit 0, and so would a breach of a gate on latency or cost."""
        if session.exitstatus == pytest.ExitCode.OK and self._failed_gates:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if finished := self._finished:
            terminalreporter.section("evalrunner")
            totals = tally(finished.summary.totals, finished.summary.missing)
            terminalreporter.line(f"Run {finished.run.id}: {totals}. Reports: {finished.out}{os.sep}")
            for gate in self._failed_gates:
                if gate.gate != "noFailures":  # the failed tests say that already
                    terminalreporter.line(one_line(f"Gate {gate.gate} did not hold: {explain(gate)}"), red=True)

    @property
    def _failed_gates(self) -> tuple[FailedGate, ...]:
        decision = self._finished.run.decision if self._finished else None
        return decision.breaches if decision else ()
