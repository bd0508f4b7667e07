"""A stored run, as Python programs read it."""

import io
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner import reports
from runner.core import jsonio
from runner.core.gates import FailedGate
from runner.core.outcome import Outcome, Status, Totals, Trace
from runner.core.run import RunStatus
from runner.gates import decide
from runner.store import results, runs
from runner.store.database import connect
from runner.summary.run import summarize


@dataclass(frozen=True)
class Report:
    """How a run stands. Outcomes and traces stay in the database until they are asked for."""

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


def read(name: str, path: Path) -> Report:
    with closing(connect(path)) as db, db.snapshot():
        run = runs.find(db, name)
        summary = summarize(db, run)
        decision = run.decision or decide(db, run, summary)
    return Report(run.id, run.status, decision.exit_code, decision.breaches, summary.totals, db.path)
