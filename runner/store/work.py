"""What a run has left to do. It is always worked out from the stored results, which is what makes resuming exact."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

from runner.core.outcome import Result
from runner.core.run import Run
from runner.store import cases, rows
from runner.store.database import Database

PAGE_ROWS = 250
PAGE_BYTES = 2**20

_RESULT = "SELECT 1 FROM results WHERE run = :run AND target = :target AND case_id = cases.id"
_UNANSWERED = (
    f"NOT EXISTS ({_RESULT} AND repeat = :repeat AND NOT (:retry AND status = 'DEGRADED' AND cause != 'judge'))"
)
_FAILING = f"""EXISTS ({_RESULT} AND status = 'FAIL' AND NOT confirming)
    AND suite IN (SELECT suite FROM entries WHERE run = :run AND kind = 'regression')"""


@dataclass(frozen=True, slots=True)
class Round:
    """One pass through the cases for one target."""

    target: str
    repeat: int
    retry: bool = False  # DEGRADED results are not done
    confirming: bool = False  # only the regression cases that failed
    unplanned: bool = False  # also the cases that are only for other targets


class Task(NamedTuple):
    turn: float
    case_id: int
    suite: str
    body: bytes


def page(db: Database, run: Run, of: Round, after: Task | None = None) -> list[Task]:
    """The next cases with no result yet, taking the suites in turn."""
    cursor = db.execute(
        f"""SELECT turn, id, suite, body FROM cases WHERE run = :run AND (turn, id) > (:turn, :id)
        AND (:unplanned OR {cases.PLANNED})
        AND {_UNANSWERED} {f"AND {_FAILING}" if of.confirming else ""} ORDER BY turn, id""",
        {"run": run.key, "target": of.target, "repeat": of.repeat, "retry": of.retry, "unplanned": of.unplanned}
        | ({"turn": after.turn, "id": after.case_id} if after else {"turn": -1, "id": -1}),
    )
    with closing(cursor):
        return list(map(Task._make, _one_page(cursor)))


def awaiting_judge(db: Database, run: Run, after: int = 0) -> list[tuple[int, Result, bytes]]:
    """The next results that await a judge, each with the number to page from and its case."""
    cursor = db.execute(
        f"""SELECT id, (SELECT body FROM cases WHERE run = results.run AND id = case_id), {rows.COLUMNS}
        FROM results INDEXED BY results_awaiting WHERE run = ? AND awaits_judge AND id > ? ORDER BY id LIMIT 32""",
        (run.key, after),
    )
    with closing(cursor):
        return [(number, rows.decode(values), body) for number, body, *values in _one_page(cursor)]


def _one_page(cursor: Iterator[Any]) -> Iterator[Any]:
    size = 0
    for count, row in enumerate(cursor, 1):
        yield row
        size += len(row[-1] or b"")
        if count == PAGE_ROWS or size > PAGE_BYTES:
            return


def prepare_retry(db: Database, run: Run) -> None:
    """Send what a judge left DEGRADED back to it, and forget the jobs of attempts that will be asked again."""
    with db.transaction():
        db.execute(
            """UPDATE results SET awaits_judge = 1, status = 'PASS', cause = NULL, reason = NULL, mismatches = '[]'
            WHERE run = ? AND status = 'DEGRADED' AND cause = 'judge' AND trace IS NOT NULL""",
            (run.key,),
        )
        db.execute(
            """DELETE FROM jobs WHERE (run, target, case_id, repeat) IN
            (SELECT run, target, case_id, repeat FROM results WHERE run = ? AND status = 'DEGRADED')""",
            (run.key,),
        )


def counts(db: Database, run: Run, *, retry: bool = False) -> list[tuple[str, str, int]]:
    """How many attempts each target has done, by status or "judging"."""
    return db.execute(
        """SELECT target, iif(awaits_judge, 'judging', status), count(*) FROM results
        WHERE run = ? AND NOT confirming AND NOT (? AND status = 'DEGRADED' AND cause != 'judge') GROUP BY 1, 2""",
        (run.key, retry),
    ).fetchall()


def spent(db: Database, run: Run) -> tuple[float, int]:
    """Cost and tokens so far. A rescore paid for its judges alone."""
    cost, tokens, judge_cost, judge_tokens = db.execute(
        """SELECT total(cost) FILTER (WHERE NOT replayed),
        total(input_tokens + output_tokens) FILTER (WHERE NOT replayed), total(judge_cost), total(judge_tokens)
        FROM results WHERE run = ?""",
        (run.key,),
    ).fetchone()
    if run.mode == "rescore":
        return judge_cost, int(judge_tokens)
    return cost + judge_cost, int(tokens + judge_tokens)


def earlier(db: Database, run: Run, suite: str, case: str, target: str, repeat: int) -> tuple[Result | None, bytes]:
    """What another run holds for this attempt, judged or not, and the case as that run asked it."""
    if (case_id := cases.id_of(db, run, suite, case)) is None:
        return None, b""
    [body] = db.execute("SELECT body FROM cases WHERE run = ? AND id = ?", (run.key, case_id)).fetchone()
    query = f"SELECT {rows.COLUMNS} FROM results WHERE run = ? AND target = ? AND case_id = ? AND repeat = ?"
    row = db.execute(query, (run.key, target, case_id, repeat)).fetchone()
    return row and rows.decode(row), body


def job(db: Database, run: Run, target: str, case_id: int, repeat: int) -> str | None:
    query = "SELECT id FROM jobs WHERE run = ? AND target = ? AND case_id = ? AND repeat = ?"
    row = db.execute(query, (run.key, target, case_id, repeat)).fetchone()
    return row[0] if row else None


def remember_job(db: Database, run: Run, target: str, case_id: int, repeat: int, job_id: str) -> None:
    db.execute("INSERT OR REPLACE INTO jobs VALUES (?,?,?,?,?)", (run.key, target, case_id, repeat, job_id))
