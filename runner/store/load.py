"""A load run's stages, and what its results say of each."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from runner.core.load import Load, Stage
from runner.core.run import Run
from runner.store.database import Database

Timing = Literal["latency", "service", "first_token", "lag"]

_TIMINGS = {
    "latency": "lag_ms + coalesce(duration_ms, 0)",
    "service": "duration_ms",
    "first_token": "first_token_ms",
    "lag": "lag_ms",
}
_STAGE = "FROM outcomes WHERE run = ? AND stage = ?"


class Group(NamedTuple):
    """One case's results in one stage that ended alike."""

    case_id: int
    suite: str
    status: str
    cause: str | None
    reason: str | None
    attempts: int


def record(db: Database, run: Run, stage: Stage) -> Run:
    """Store a stage as it begins, and again as it ends."""
    load = Load.model_validate(run.plan.load)
    stages = (*(each for each in load.stages if each.number != stage.number), stage)
    plan = run.plan.model_copy(update={"load": load.model_copy(update={"stages": stages}).model_dump(mode="json")})
    db.execute("UPDATE runs SET plan = ? WHERE key = ?", (plan.model_dump_json(), run.key))
    return replace(run, plan=plan)


def groups(db: Database, run: Run, stage: Stage) -> list[Group]:
    query = f"SELECT case_id, suite, status, cause, reason, count(*) {_STAGE} GROUP BY 1, 3, 4, 5"
    return list(map(Group._make, db.execute(query, (run.key, stage.number))))


def timings(db: Database, run: Run, stage: Stage, timing: Timing) -> tuple[int, Iterator[float]]:
    """How many there are, and their milliseconds, smallest first."""
    value, key = _TIMINGS[timing], (run.key, stage.number)
    [count] = db.execute(f"SELECT count({value}) {_STAGE}", key).fetchone()
    rows = db.execute(f"SELECT {value} {_STAGE} AND {value} IS NOT NULL ORDER BY 1", key) if count else ()
    return count, (milliseconds for [milliseconds] in rows)


def busy_seconds(db: Database, run: Run, stage: Stage) -> float:
    """From the first request sent to the last, or from the first reply to the last, whichever took longer."""
    sending, replying = db.execute(
        f"""SELECT max(finished_at - duration_ms) - min(finished_at - duration_ms),
        max(finished_at) FILTER (WHERE cause IS NOT 'target') - min(finished_at) FILTER (WHERE cause IS NOT 'target')
        {_STAGE}""",
        (run.key, stage.number),
    ).fetchone()
    return float(max(sending or 0, replying or 0)) / 1000


def first_fault(db: Database, run: Run) -> str | None:
    query = """SELECT json_extract(mismatches, '$[0].message') FROM outcomes
        WHERE run = ? AND stage > 0 AND status = 'DEGRADED' ORDER BY finished_at LIMIT 1"""
    row = db.execute(query, (run.key,)).fetchone()
    return row[0] if row else None
