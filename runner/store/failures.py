"""A run's failures, in the order in which a bundle groups them."""

from collections.abc import Iterator
from typing import NamedTuple

from runner.core import jsonio
from runner.core.outcome import Result
from runner.core.run import CaseRecord, Run
from runner.store import rows
from runner.store.aggregates import COUNTED
from runner.store.database import Database


class Failure(NamedTuple):
    """The attempts at one case, on one target, that failed by one rule or by none."""

    case: CaseRecord  # without its body
    target: str
    violated_rule: str | None
    repeat: int  # the first of them
    attempts: int


def of(db: Database, run: Run) -> Iterator[Failure]:
    """By failure class and violated rule, and then in suite order."""
    found = db.execute(
        f"""SELECT cases.id, cases.suite, name, cases.failure_class, tags, target, violated_rule, min(repeat), count(*)
        FROM outcomes JOIN cases ON (cases.run, cases.id) = (outcomes.run, case_id)
        WHERE {COUNTED} AND status = 'FAIL' GROUP BY case_id, target, violated_rule
        ORDER BY cases.failure_class NULLS LAST, violated_rule NULLS LAST, case_id, target""",
        {"run": run.key},
    )
    for case_id, suite, name, failure_class, tags, *attempts in found:
        yield Failure(CaseRecord(case_id, suite, name, failure_class, tuple(jsonio.loads(tags)), 0, b""), *attempts)


def result(db: Database, run: Run, failure: Failure) -> Result:
    query = f"SELECT {rows.COLUMNS} FROM results WHERE run = ? AND target = ? AND case_id = ? AND repeat = ?"
    return rows.decode(db.execute(query, (run.key, failure.target, failure.case.id, failure.repeat)).fetchone())
