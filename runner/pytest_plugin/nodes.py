"""The suites and their cases as pytest's tree. Collecting reads the files, and needs no variable, agent or database."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from runner.api.host import restoring_host
from runner.api.options import Options
from runner.api.planning import valid_catalog
from runner.core.errors import EvalError
from runner.core.text import one_line, printable
from runner.loading.config import read_config
from runner.pytest_plugin.results import PytestResult


class PlannedTest(NamedTuple):
    case: str
    target: str
    file: Path
    line: int


class EvalsCollector(pytest.Collector):
    def __init__(self, *, options: Options, **node: Any) -> None:
        super().__init__(**node)
        self._options = options

    def collect(self) -> Iterator["SuiteCollector"]:
        try:
            with restoring_host():
                suites = self._read()
        except (EvalError, OSError) as error:
            raise self.CollectError(printable(str(error))) from None
        for name, tests in suites.items():
            yield SuiteCollector.from_parent(self, name=name, nodeid=one_line(name), tests=tests)

    def _read(self) -> dict[str, list[PlannedTest]]:
        config = read_config(Path(self._options.config))
        targets = config.choose(self._options.targets)
        suites: dict[str, list[PlannedTest]] = {}
        with valid_catalog([Path(path) for path in self._options.paths], config, targets) as catalog:
            for case in catalog:
                file, line = catalog.place(case)
                for target in filter(case.is_for, targets):
                    suites.setdefault(case.suite, []).append(
                        PlannedTest(case.name, target, Path(file).absolute(), line)
                    )
        if not suites:
            raise EvalError(f"no case is planned for {', '.join(targets)}")
        return suites


class SuiteCollector(pytest.Collector):
    def __init__(self, *, tests: list[PlannedTest], **node: Any) -> None:
        super().__init__(**node)
        self._tests = tests

    def collect(self) -> Iterator["CaseItem"]:
        for test in self._tests:
            name = one_line(f"{test.case}[{test.target}]")
            yield CaseItem.from_parent(self, name=name, nodeid=f"{self.nodeid}::{name}", suite=self.name, test=test)


class CaseItem(pytest.Item):
    """One case on one target."""

    def __init__(self, *, suite: str, test: PlannedTest, **node: Any) -> None:
        super().__init__(**node)
        self.suite, self.case, self.target = suite, test.case, test.target
        self._place = test.file, test.line - 1
        self.result: PytestResult | None = None

    def receive(self, result: PytestResult) -> None:
        self.result = result
        if result.status == "SKIPPED":
            self.add_marker(pytest.mark.skip(reason=result.headline))
        elif result.is_gap and result.status != "DEGRADED":
            reason = f"known quality gap: {result.headline}" if result.headline else "known quality gap"
            self.add_marker(pytest.mark.xfail(reason=reason, strict=False))

    def setup(self) -> None:
        """To pytest, what goes wrong here is an error, and not a failure."""
        if self.result and self.result.status == "DEGRADED":
            pytest.fail(self.result.message, pytrace=False)

    def runtest(self) -> None:
        assert self.result, "the run has not happened; another plug-in may have taken over pytest's loop"
        if self.result.status != "PASS":
            pytest.fail(self.result.message, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return *self._place, self.nodeid
