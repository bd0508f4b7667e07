"""Reading results, and copying them between runs. Reads leave out results that await a judge."""

from collections.abc import Iterator
from typing import Any

from runner.core.outcome import Outcome, Result, Status, Totals
from runner.core.run import Run
from runner.store import explanations, rows, suite_runs
from runner.store.aggregates import COUNTED
from runner.store.database import Database

_TABLES = {
    "results": rows.COLUMNS,
    "labels": "run, target, case_id, repeat, verdict, note, labelled_at",
    "explanations": explanations.COLUMNS,
}


def outcomes(
    db: Database, run: Run, *, suite: str | None = None, target: str | None = None, status: Status | None = None
) -> Iterator[Outcome]:
    """By suite, target, case and repeat, read as they are taken."""
    return map(rows.decode_outcome, _select(db, run, rows.OUTCOME_COLUMNS, suite, target, status))


def results(
    db: Database, run: Run, *, suite: str | None = None, target: str | None = None, status: Status | None = None
) -> Iterator[Result]:
    """As `outcomes`, with their traces."""
    return map(rows.decode, _select(db, run, rows.COLUMNS, suite, target, status))


def attempts(db: Database, run: Run, case_id: int, target: str) -> list[Result]:
    """Every repeat of one case on one target."""
    query = f"SELECT {rows.COLUMNS} FROM outcomes WHERE run = ? AND target = ? AND case_id = ? ORDER BY repeat"
    return [rows.decode(row) for row in db.execute(query, (run.key, target, case_id))]


def result(db: Database, run: Run, outcome: Outcome) -> Result:
    """An outcome with its trace."""
    query = f"SELECT {rows.COLUMNS} FROM results WHERE run = ? AND target = ? AND case_id = ? AND repeat = ?"
    return rows.decode(db.execute(query, (run.key, outcome.target, outcome.case_id, outcome.repeat)).fetchone())


def trace_size(db: Database, run: Run, outcome: Outcome) -> int:
    """In bytes as stored, which is compressed. It does not read the trace."""
    query = "SELECT length(trace) FROM results WHERE run = ? AND target = ? AND case_id = ? AND repeat = ?"
    return db.execute(query, (run.key, outcome.target, outcome.case_id, outcome.repeat)).fetchone()[0] or 0


def totals(db: Database, run: Run) -> Totals:
    """From the figures kept when the run ended, if it has, so that listing runs reads no results."""
    entries = suite_runs.of(db, run) if run.decision and not run.plan.load else []  # older ones counted the warm-up
    kept = [entry.figures["totals"] for entry in entries if entry.figures]
    if kept:
        return Totals(*(sum(each[name] for each in kept) for name in ("passed", "failed", "degraded", "skipped")))
    query = f"SELECT status, count(*) FROM outcomes WHERE {COUNTED} GROUP BY status"
    counts = dict(db.execute(query, {"run": run.key}).fetchall())
    return Totals(*(counts.get(status, 0) for status in ("PASS", "FAIL", "DEGRADED", "SKIPPED")))


def copy_results(db: Database, run: Run, source_db: Database, source: Run) -> None:
    """The two must number their cases alike. Copying again gives the same rows."""
    with db.transaction():
        for table, columns in _TABLES.items():
            values = source_db.execute(f"SELECT {columns} FROM {table} WHERE run = ?", (source.key,))
            conflict = "REPLACE" if table == "results" else "IGNORE"  # a label given since the last copy stands
            marks = ",".join("?" for _ in columns.split(","))
            insert = f"INSERT OR {conflict} INTO {table} ({columns}) VALUES ({marks})"
            db.executemany(insert, ((run.key, *row[1:]) for row in values))


def _select(
    db: Database, run: Run, columns: str, suite: str | None, target: str | None, status: Status | None
) -> Iterator[Any]:
    query = f"""SELECT {columns} FROM outcomes WHERE run = ? AND target = ? AND case_id BETWEEN ? AND ?
        AND status = coalesce(?, status) ORDER BY case_id, repeat"""
    for entry in suite_runs.of(db, run):
        if suite in (None, entry.suite) and target in (None, entry.target):
            cursor = db.execute(query, (run.key, entry.target, entry.first_case, entry.last_case, status))
            yield from iter(cursor.fetchone, None)  # `yield from cursor` would close it, perhaps after its database
