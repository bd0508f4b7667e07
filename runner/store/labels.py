"""People's own verdicts on results, which a judge is calibrated against.

A rescore has the replies of its source, so the labels on those hold for it too, unless it has its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from runner.core.clock import now_ms
from runner.core.outcome import Outcome
from runner.core.run import Run
from runner.store import browsing, cases, runs
from runner.store.browsing import Cursor
from runner.store.database import Database

_ONE = "run = ? AND target = ? AND case_id = ? AND repeat = ?"
_REMOVED = ""  # as a verdict, it hides an inherited label, which stays in the run that it was given in


@dataclass(frozen=True, slots=True)
class Label:
    verdict: Literal["PASS", "FAIL"]
    note: str | None = None
    labelled_at: int = field(default_factory=now_ms)
    inherited_from: str | None = None  # the run that it was given in, if that is another


def get(db: Database, run: Run, outcome: Outcome) -> Label | None:
    for holder, key in _places(db, run, outcome):
        if row := db.execute(f"SELECT verdict, note, labelled_at FROM labels WHERE {_ONE}", key).fetchone():
            return _label(row, holder, run)
    return None


def put(db: Database, run: Run, outcome: Outcome, label: Label) -> None:
    """A result has one label, so this replaces any earlier one."""
    values = (*_key(run, outcome), label.verdict, label.note or None, label.labelled_at)
    db.execute("INSERT OR REPLACE INTO labels VALUES (?,?,?,?,?,?,?)", values)


def remove(db: Database, run: Run, outcome: Outcome) -> None:
    """The run that this one rescored keeps its label."""
    with db.transaction():
        db.execute(f"DELETE FROM labels WHERE {_ONE}", _key(run, outcome))
        if get(db, run, outcome):
            db.execute("INSERT INTO labels VALUES (?,?,?,?,?,NULL,?)", (*_key(run, outcome), _REMOVED, now_ms()))


def of(db: Database, run: Run) -> list[tuple[Outcome, Label]]:
    """By case, target and repeat."""
    query = """SELECT suite, name, target, repeat, verdict, note, labelled_at
        FROM labels JOIN cases ON (cases.run, id) = (labels.run, case_id) WHERE labels.run = ?"""
    found: dict[Cursor, Label | None] = {}
    for holder in _lineage(db, run):
        for suite, case, target, repeat, *values in db.execute(query, (holder.key,)).fetchall():
            if (case_id := cases.id_of(db, run, suite, case)) is not None:
                found.setdefault(Cursor(case_id, target, repeat), _label(values, holder, run))
    held = ((place, label) for place in sorted(found) if (label := found[place]))
    return [(outcome, label) for place, label in held if (outcome := browsing.outcome_at(db, run, place))]


def _label(values: Sequence[Any], holder: Run, run: Run) -> Label | None:
    if values[0] == _REMOVED:
        return None
    return replace(Label(*values), inherited_from=None if holder is run else holder.id)


def _lineage(db: Database, run: Run) -> Iterator[Run]:
    """The run, the one that it rescored, and so on."""
    yield run
    while run.plan.source and runs.exists(db, run.plan.source):
        yield (run := runs.find(db, run.plan.source))


def _places(db: Database, run: Run, outcome: Outcome) -> Iterator[tuple[Run, tuple[Any, ...]]]:
    for each in _lineage(db, run):
        case_id = outcome.case_id if each is run else cases.id_of(db, each, outcome.suite, outcome.case)
        yield each, (each.key, outcome.target, case_id, outcome.repeat)


def _key(run: Run, outcome: Outcome) -> tuple[Any, ...]:
    return run.key, outcome.target, outcome.case_id, outcome.repeat
