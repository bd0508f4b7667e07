"""A suite's figures from run to run. Only entries are read, never results."""

from typing import Any, NamedTuple

from runner.core import jsonio
from runner.core.run import Run
from runner.core.suite import Kind
from runner.store.database import Database

# Anything else would move a trend though the agent had not changed.
_COMPARABLE = "whole AND mode = 'accuracy' AND status = 'completed' AND NOT archived AND figures IS NOT NULL"


class TrendPoint(NamedTuple):
    """One suite on one target in one run."""

    entry_id: int
    run_id: str
    started_at: int
    suite: str
    target: str
    kind: Kind
    figures: dict[str, Any]  # as in report.json


def subjects(db: Database) -> dict[str, list[str]]:
    """Every suite that has been run, with its targets, by name."""
    found: dict[str, list[str]] = {}
    for suite, target in db.execute("SELECT DISTINCT suite, target FROM entries ORDER BY suite, target"):
        found.setdefault(suite, []).append(target)
    return found


def kinds(db: Database) -> dict[str, Kind]:
    """Every suite that has been run, by name, with the kind that it had last."""
    query = "SELECT suite, kind FROM entries WHERE id IN (SELECT max(id) FROM entries GROUP BY suite) ORDER BY suite"
    return dict(db.execute(query))


def trend_points(db: Database, suite: str, target: str | None, limit: int) -> list[TrendPoint]:
    """The latest of the finished, unarchived runs that asked the whole suite, oldest first."""
    query = f"""SELECT entries.id, runs.id, started_at, suite, target, kind, figures
        FROM entries CROSS JOIN runs ON key = run
        WHERE suite = :suite {"" if target is None else "AND target = :target"} AND {_COMPARABLE}
        ORDER BY run DESC, target LIMIT :limit"""
    rows = db.execute(query, {"suite": suite, "target": target, "limit": limit}).fetchall()
    found = (TrendPoint._make((*row[:-1], jsonio.loads(row[-1]))) for row in reversed(rows))
    return sorted(found, key=lambda reading: reading.started_at)  # a merged run is older than its key


def previous(db: Database, run: Run) -> str | None:
    """The id of the last such run before this one that shares a suite and a target with it."""
    query = f"""SELECT id FROM runs WHERE key < :run AND EXISTS (
            SELECT 1 FROM entries WHERE run = key AND {_COMPARABLE}
            AND (suite, target) IN (SELECT suite, target FROM entries WHERE run = :run)
        ) ORDER BY key DESC LIMIT 1"""
    row = db.execute(query, {"run": run.key}).fetchone()
    return row[0] if row else None
