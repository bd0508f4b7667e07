"""People's own verdicts on results, which a judge is calibrated against."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from runner.core.clock import now_ms
from runner.core.outcome import Outcome
from runner.core.run import Run
from runner.store import rows
from runner.store.database import Database

_ONE = "run = ? AND target = ? AND case_id = ? AND repeat = ?"


@dataclass(frozen=True, slots=True)
class Label:
    verdict: Literal["PASS", "FAIL"]
    note: str | None = None
    labelled_at: int = field(default_factory=now_ms)


def get(db: Database, run: Run, outcome: Outcome) -> Label | None:
    row = db.execute(f"SELECT verdict, note, labelled_at FROM labels WHERE {_ONE}", _key(run, outcome)).fetchone()
    return Label(*row) if row else None


def put(db: Database, run: Run, outcome: Outcome, label: Label) -> None:
    """A result has one label, so this replaces any earlier one."""
    values = (*_key(run, outcome), label.verdict, label.note or None, label.labelled_at)
    db.execute("INSERT OR REPLACE INTO labels VALUES (?,?,?,?,?,?,?)", values)


def remove(db: Database, run: Run, outcome: Outcome) -> None:
    db.execute(f"DELETE FROM labels WHERE {_ONE}", _key(run, outcome))


def of(db: Database, run: Run) -> Iterator[tuple[Outcome, Label]]:
    """By case, target and repeat, read as they are taken."""
    found = db.execute(
        f"""SELECT verdict, note, labelled_at, {rows.OUTCOME_COLUMNS}
        FROM labels JOIN outcomes USING (run, target, case_id, repeat)
        WHERE run = ? ORDER BY case_id, target, repeat""",
        (run.key,),
    )
    return ((rows.decode_outcome(row[3:]), Label(*row[:3])) for row in found)


def _key(run: Run, outcome: Outcome) -> tuple[Any, ...]:
    return run.key, outcome.target, outcome.case_id, outcome.repeat
