"""Entries: one suite on one target in one run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from runner.core import jsonio
from runner.core.run import Plan, Run
from runner.core.suite import Kind
from runner.store.cases import PLANNED
from runner.store.database import Database

Figures = Mapping[tuple[str, str], Mapping[str, Any]]  # by suite and target


@dataclass(frozen=True, slots=True)
class SuiteRun:
    id: int  # Saiku's runId
    suite: str
    target: str
    kind: Kind
    first_case: int
    last_case: int
    case_count: int  # those planned for this target
    figures: dict[str, Any] | None  # None until the run first ends


def insert(db: Database, run_key: int, plan: Plan) -> None:
    query = f"SELECT suite, min(id), max(id), count(*) FROM cases WHERE run = :run AND {PLANNED} GROUP BY suite"
    spans = {
        (suite, target): span
        for target in plan.targets
        for suite, *span in db.execute(query, {"run": run_key, "target": target})
    }
    db.executemany(
        """INSERT INTO entries (run, suite, target, kind, whole, first_case, last_case, case_count)
        VALUES (?,?,?,?,?,?,?,?)""",
        [
            (
                run_key,
                suite.name,
                target,
                suite.kind,
                not plan.shard and suite.name not in plan.subsets,
                *spans[suite.name, target],
            )
            for suite in plan.suites
            for target in plan.targets
            if (suite.name, target) in spans
        ],
    )


def of(db: Database, run: Run) -> list[SuiteRun]:
    """In suite order, then in the order of the targets. A suite has none for a target that it asks nothing of."""
    rows = db.execute(
        """SELECT id, suite, target, kind, first_case, last_case, case_count, coalesce(figures, 'null')
        FROM entries WHERE run = ? ORDER BY id""",
        (run.key,),
    )
    return [SuiteRun(*row[:-1], figures=jsonio.loads(row[-1])) for row in rows]  # type: ignore[misc]


def set_figures(db: Database, run: Run, figures: Figures) -> None:
    db.executemany(
        "UPDATE entries SET figures = ? WHERE run = ? AND suite = ? AND target = ?",
        [(jsonio.dumps(values).decode(), run.key, *entry) for entry, values in figures.items()],
    )
