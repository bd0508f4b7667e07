"""Dropping old traces. Results, figures and people's labels are small, and stay."""

from dataclasses import dataclass

from runner.store.database import Database

# A trace that a person has labelled is the evidence for calibrating a judge.
_PRUNABLE = """trace IS NOT NULL AND NOT EXISTS (SELECT 1 FROM labels WHERE
    (labels.run, labels.target, labels.case_id, labels.repeat)
    = (results.run, results.target, results.case_id, results.repeat))"""


@dataclass(frozen=True, slots=True)
class Prunable:
    key: int
    run_id: str
    traces: int
    bytes: int


def find(db: Database, before: int, keep_last: int) -> list[Prunable]:
    """Completed runs that ended before then, but for the newest few and those that a label stands for."""
    rows = db.execute(
        f"""SELECT key, runs.id, count(*), sum(length(trace)) FROM runs JOIN results ON run = key
        WHERE runs.status = 'completed' AND runs.finished_at < :before AND {_PRUNABLE}
        AND key NOT IN (SELECT key FROM runs ORDER BY key DESC LIMIT :keep_last)
        AND key NOT IN (SELECT max(runs.key) FROM runs, json_each(labels) WHERE NOT archived GROUP BY value)
        GROUP BY key ORDER BY key""",
        {"before": before, "keep_last": keep_last},
    )
    return [Prunable(*row) for row in rows]


def drop(db: Database, prunables: list[Prunable]) -> None:
    """One transaction for each run, so that a run that is writing never waits long."""
    for each in prunables:
        db.execute(f"UPDATE results SET trace = NULL WHERE run = ? AND NOT awaits_judge AND {_PRUNABLE}", (each.key,))
    db.execute("VACUUM")
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
