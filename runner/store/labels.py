"""People's own verdicts on results, which a judge is calibrated against.

A rescore has the replies of its source, so the labels on those hold for it too, unless it has its own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from runner.core.clock import now_ms
from runner.core.outcome import Outcome
from runner.core.run import Run
from runner.store import cases, rows, runs
from runner.store.database import Database

_ONE = "run = ? AND target = ? AND case_id = ? AND repeat = ?"


@dataclass(frozen=True, slots=True)
class Label:
    verdict: Literal["PASS", "FAIL"]
    note: str | None = None
    labelled_at: int = field(default_factory=now_ms)
    inherited_from: str | None = None  # the run that it was given in, if that is another


def get(db: Database, run: Run, outcome: Outcome) -> Label | None:
    for holder, key in _places(db, run, outcome):
        if row := db.execute(f"SELECT verdict, note, labelled_at FROM labels WHERE {_ONE}", key).fetchone():
            return replace(Label(*row), inherited_from=None if holder is run else holder.id)
    return None


def put(db: Database, run: Run, outcome: Outcome, label: Label) -> None:
    """A result has one label, so this replaces any earlier one."""
    values = (*_key(run, outcome), label.verdict, label.note or None, label.labelled_at)
    db.execute("INSERT OR REPLACE INTO labels VALUES (?,?,?,?,?,?,?)", values)


def remove(db: Database, run: Run, outcome: Outcome) -> None:
    """Wherever this reply has one, since an inherited label would otherwise take its place."""
    db.executemany(f"DELETE FROM labels WHERE {_ONE}", [key for _, key in _places(db, run, outcome)])


def of(db: Database, run: Run) -> Iterator[tuple[Outcome, Label]]:
    """Those given in this run itself. By case, target and repeat, read as they are taken."""
    found = db.execute(
        f"""SELECT verdict, note, labelled_at, {rows.OUTCOME_COLUMNS}
        FROM labels JOIN outcomes USING (run, target, case_id, repeat)
        WHERE run = ? ORDER BY case_id, target, repeat""",
        (run.key,),
    )
    return ((rows.decode_outcome(row[3:]), Label(*row[:3])) for row in found)


def lineage(db: Database, run: Run) -> Iterator[Run]:
    """The run, the one that it rescored, and so on."""
    yield run
    while run.plan.source and runs.exists(db, run.plan.source):
        yield (run := runs.find(db, run.plan.source))


def _places(db: Database, run: Run, outcome: Outcome) -> Iterator[tuple[Run, tuple[Any, ...]]]:
    for each in lineage(db, run):
        case_id = outcome.case_id if each is run else cases.id_of(db, each, outcome.suite, outcome.case)
        yield each, (each.key, outcome.target, case_id, outcome.repeat)


def _key(run: Run, outcome: Outcome) -> tuple[Any, ...]:
    return run.key, outcome.target, outcome.case_id, outcome.repeat
