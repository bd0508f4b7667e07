"""The public Python API: run suites, read a stored run, and compare rows."""

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
from anyio import to_thread

from runner import reports
from runner.api import running
from runner.api.host import restoring_host
from runner.api.lifecycle import RunHooks
from runner.api.options import Options
from runner.core import jsonio
from runner.core.errors import EvalError, ungrouped
from runner.core.gates import FailedGate
from runner.core.hints import DB
from runner.core.outcome import Mismatch, Outcome, Status, Totals, Trace
from runner.core.run import RunStatus
from runner.core.spec import checking_option
from runner.core.suite import Case
from runner.gates import decide
from runner.scoring.rows.check import compare
from runner.store import results, runs
from runner.store.database import connect
from runner.summary.run import summarize

_ROW_RULES = (
    *("order_matters", "order_by", "tolerance", "exact_columns"),
    *("match_columns", "column_aliases", "ignore_duplicates", "extra_columns"),
)


@dataclass(frozen=True)
class Report:
    """A stored run's status and totals. Outcomes and traces are read from the database on demand."""

    id: str
    status: RunStatus
    exit_code: int
    breaches: tuple[FailedGate, ...]
    totals: Totals
    db: Path

    def outcomes(
        self, *, suite: str | None = None, target: str | None = None, status: Status | None = None
    ) -> Iterator[Outcome]:
        with closing(connect(self.db)) as db:
            yield from results.outcomes(db, runs.find(db, self.id), suite=suite, target=target, status=status)

    def trace(self, outcome: Outcome) -> Trace:
        with closing(connect(self.db)) as db:
            return results.result(db, runs.find(db, self.id), outcome).trace

    def json(self) -> Any:
        """The content of report.json."""
        with closing(connect(self.db)) as db, db.snapshot():
            run, text = runs.find(db, self.id), io.StringIO()
            reports.render(db, run, summarize(db, run), "json", text)
        return jsonio.loads(text.getvalue())


def run(options: Options | None = None) -> Report:
    """Do what `evalrunner run` does, but print nothing. Raise `EvalError` if the run cannot start."""
    return anyio.run(run_async, options)


async def run_async(options: Options | None = None) -> Report:
    """The async form of `run`. Cancelling it keeps every stored result, and leaves the run resumable."""
    if not isinstance(options, Options | None):
        raise EvalError(f"give a runner.Options, such as Options(paths=[...]), and not a {type(options).__name__}")
    with restoring_host(), ungrouped():
        finished = await running.run(options or Options(), RunHooks())
        return await to_thread.run_sync(read, finished.run.id, finished.db)


def read(run: str = "latest", db: Path | str = DB) -> Report:
    """Read a stored run, named by its id, by a label, or as "latest"."""
    with closing(connect(Path(db))) as database, database.snapshot():
        found = runs.find(database, run)
        summary = summarize(database, found)
        decision = found.decision or decide(database, found, summary)
    return Report(found.id, found.status, decision.exit_code, decision.breaches, summary.totals, database.path)


def compare_rows(
    expected: Iterable[Mapping[str, Any]], actual: Iterable[Mapping[str, Any]], **rules: Any
) -> list[Mismatch]:
    """Return how `actual` differs from `expected`, as a case's `expectedRows` would. An empty list is a match.

    `rules` are a case's fields for rows, such as `order_matters=False` or `tolerance={"absolute": 0.01}`.
    Raises `Fault` if the rows are too many to pair.
    """
    if unknown := [name for name in rules if name not in _ROW_RULES]:
        raise TypeError(f"compare_rows() has no rule {unknown[0]!r}; choose from {', '.join(_ROW_RULES)}")
    with checking_option():
        case = Case(name="rows", question="", **rules)
    return compare(case, [dict(row) for row in expected], [dict(row) for row in actual])
