"""Results a page at a time, for the dashboard and the HTTP API."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from runner.core import jsonio
from runner.core.outcome import Outcome, Status
from runner.core.run import Run
from runner.store import rows
from runner.store.cases import VERSION
from runner.store.database import Database

NO_CLASS = "(no class)"
# The question of a result. That of a conversation is its deciding turn's.
QUESTION = """coalesce(
    iif(deciding_turn, json_extract(CAST(body AS TEXT), '$.turns[' || deciding_turn || '].question'), NULL),
    json_extract(CAST(body AS TEXT), '$.question'))"""
_NOTES = "json_extract(CAST(body AS TEXT), '$.notes')"


@dataclass(frozen=True, kw_only=True)
class ResultFilter:
    """Which of a run's results to list. None leaves a filter out."""

    status: Status | Literal["NOT_PASSED"] | None = None
    suite: str | None = None
    target: str | None = None
    failure_class: str | None = None
    causes: tuple[str, ...] | None = None  # all those of a failure's explanation, in their order
    text: str | None = None  # in a case's name, suite/name, question, notes or tags, whatever the letter case


class Cursor(NamedTuple):
    """Where a result stands in a listing."""

    case_id: int = -1
    target: str = ""
    repeat: int = 0


class ListedResult(NamedTuple):
    outcome: Outcome
    question: str

    @property
    def place(self) -> Cursor:
        return Cursor(self.outcome.case_id, self.outcome.target, self.outcome.repeat)


def page(db: Database, run: Run, narrowing: ResultFilter, after: Cursor, limit: int) -> list[ListedResult]:
    """By case, target and repeat. An index leads to each result, so those before `after` cost nothing."""
    source, order, values = _selection(db, run, narrowing, after)
    query = f"SELECT results.id, {QUESTION} FROM {source} ORDER BY {order}, target, repeat LIMIT :limit"
    found = db.execute(query, values | {"limit": limit}).fetchall()
    return [ListedResult(_outcome(db, result_id), question) for result_id, question in found]


def count(db: Database, run: Run, narrowing: ResultFilter) -> int:
    """Unlike a page, this reads every result that fits."""
    source, _, values = _selection(db, run, narrowing, Cursor())
    return int(db.execute(f"SELECT count(*) FROM {source}", values).fetchone()[0])


class CaseStanding(NamedTuple):
    """How all the repeats of one case went on one target."""

    status: Literal["passes", "open", "unsettled"]  # every repeat passed; one failed; neither
    place: Cursor  # of the repeat that decides it
    question: str


def standings(db: Database, run: Run, suite: str, target: str) -> list[CaseStanding]:
    source, order, values = _selection(db, run, ResultFilter(suite=suite, target=target), Cursor())
    # SQLite takes the other columns from the row that has the minimum.
    query = f"""SELECT min(CASE status WHEN 'FAIL' THEN 0 WHEN 'PASS' THEN 2 ELSE 1 END), case_id, repeat, {QUESTION}
        FROM {source} GROUP BY {order}"""
    words: tuple[Literal["open", "unsettled", "passes"], ...] = ("open", "unsettled", "passes")
    return [
        CaseStanding(words[worst], Cursor(case_id, target, repeat), question)
        for worst, case_id, repeat, question in db.execute(query, values)
    ]


def _selection(db: Database, run: Run, narrowing: ResultFilter, after: Cursor) -> tuple[str, str, dict[str, object]]:
    """The tables with their conditions, the column that orders cases, and the values to bind."""
    if narrowing.status in (None, "PASS"):
        source = """cases CROSS JOIN results ON results.run = cases.run AND case_id = +cases.id
            AND target IN (SELECT value FROM json_each(:targets))"""  # the plus keeps it a look-up, and no range
        order = "cases.id"
    else:
        source = """results INDEXED BY results_not_passed CROSS JOIN cases
            ON cases.run = results.run AND cases.id = case_id AND status != 'PASS'"""
        order = "case_id"
    source += f"""
        WHERE cases.run = :run AND {order} BETWEEN max(:case_id, :first) AND :last AND NOT awaits_judge
        AND ({order} > :case_id OR (target, repeat) > (:after_target, :repeat))
        AND (:status IS NULL OR :status IN (status, 'NOT_PASSED')) AND (:target IS NULL OR target = :target)
        AND (:failure_class IS NULL OR coalesce(cases.failure_class, '{NO_CLASS}') = :failure_class)
        AND (:causes IS NULL OR :causes = (SELECT causes FROM explanations AS e
            WHERE (e.run, e.target, e.case_id, e.repeat) = (:run, results.target, results.case_id, results.repeat)))
        AND (:text IS NULL OR mentions(:text, name, tags, {QUESTION}, {_NOTES},
            iif(instr(:text, '/'), cases.suite || '/' || name, NULL)))"""
    values = {"run": run.key, "targets": jsonio.dumps(run.plan.targets).decode()}
    place = {"case_id": after.case_id, "after_target": after.target, "repeat": after.repeat}
    chosen = vars(narrowing) | {"causes": narrowing.causes and jsonio.dumps(narrowing.causes).decode()}
    db.create_function("mentions", -1, _mentions, deterministic=True)
    return source, order, values | place | chosen | _span(db, run, narrowing.suite)


def _mentions(text: str, *fields: str | None) -> bool:
    """SQLite's own LIKE knows the letter case of ASCII alone."""
    wanted = _squeezed(text)
    return any(wanted in _squeezed(field) for field in fields if field)


def _squeezed(text: str) -> str:
    """A search box drops a pasted line break or makes it a space, so no spacing is compared."""
    return "".join(text.casefold().split())


def _span(db: Database, run: Run, suite: str | None) -> dict[str, int | None]:
    query = "SELECT min(first_case), max(last_case) FROM entries WHERE run = ? AND suite = coalesce(?, suite)"
    first, last = db.execute(query, (run.key, suite)).fetchone()
    return {"first": first, "last": last}


def _outcome(db: Database, result_id: int) -> Outcome:
    query = f"SELECT {rows.OUTCOME_COLUMNS} FROM outcomes WHERE id = ?"
    return rows.decode_outcome(db.execute(query, (result_id,)).fetchone())


def attempts(db: Database, run: Run, case_id: int, target: str, limit: int) -> list[Outcome]:
    """The first repeats of one case on one target, without their traces."""
    query = f"""SELECT {rows.OUTCOME_COLUMNS} FROM outcomes WHERE run = ? AND target = ? AND case_id = ?
        ORDER BY repeat LIMIT ?"""
    return [rows.decode_outcome(row) for row in db.execute(query, (run.key, target, case_id, limit))]


def outcome_at(db: Database, run: Run, place: Cursor) -> Outcome | None:
    query = f"SELECT {rows.OUTCOME_COLUMNS} FROM outcomes WHERE run = ? AND case_id = ? AND target = ? AND repeat = ?"
    row = db.execute(query, (run.key, *place)).fetchone()
    return rows.decode_outcome(row) if row else None


class HistoryEntry(NamedTuple):
    """How one case went on one target in one run."""

    run_id: str
    started_at: int
    case_id: int
    passed: int
    failed: int
    degraded: int

    @property
    def status(self) -> Status:
        return "FAIL" if self.failed else "PASS" if self.passed else "DEGRADED" if self.degraded else "SKIPPED"


def history(db: Database, outcome: Outcome, limit: int, as_in: Run | None = None) -> list[HistoryEntry]:
    """The case on the same target in the latest runs, oldest first. `as_in` leaves out its other versions."""
    query = f"""WITH asked AS (
            SELECT key, runs.id AS run_id, started_at, cases.id AS case_key
            FROM entries CROSS JOIN runs ON key = entries.run
            CROSS JOIN cases ON cases.run = key AND cases.suite = :suite AND name = :case
            WHERE entries.suite = :suite AND target = :target AND mode != 'load' AND NOT archived
            AND (:run IS NULL OR {VERSION} = (SELECT {VERSION} FROM cases WHERE run = :run AND id = :case_id))
            ORDER BY entries.run DESC LIMIT :limit)
        SELECT run_id, started_at, case_key, sum(status = 'PASS'), sum(status = 'FAIL'), sum(status = 'DEGRADED')
        FROM asked CROSS JOIN outcomes ON run = key AND target = :target AND case_id = case_key AND NOT confirming
        GROUP BY key ORDER BY key"""
    values = {"suite": outcome.suite, "case": outcome.case, "target": outcome.target, "limit": limit}
    version = {"run": as_in and as_in.key, "case_id": outcome.case_id}
    return list(map(HistoryEntry._make, db.execute(query, values | version)))
