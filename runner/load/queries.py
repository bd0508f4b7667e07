"""SQL queries that store the stages of a load run and read their results."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from runner.core.load import UNJUDGED, Stage
from runner.core.run import Run
from runner.store.database import Database

Timing = Literal["latency", "service", "first_token", "lag"]

_TIMINGS = {
    "latency": "lag_ms + waited_ms + coalesce(duration_ms, 0)",
    "service": "duration_ms",
    "first_token": "first_token_ms",
    "lag": "lag_ms",
}
_SENT = "finished_at - duration_ms - waited_ms"
_DUE = f"{_SENT} - lag_ms"
_STAGE = "FROM results WHERE run = ? AND stage = ?"  # a reply that awaits its judge has its timings already


class StageGroup(NamedTuple):
    """The results of one case in one stage that have the same status, cause and reason."""

    case_id: int
    suite: str
    case: str
    status: str  # or UNJUDGED
    cause: str | None
    reason: str | None
    attempts: int
    priced: int  # how many of the attempts have a known cost
    cost: float


def record(db: Database, run: Run, stage: Stage) -> Run:
    """Store a stage as it begins, and again as it ends."""
    load = run.plan.require_load()
    stages = (*(each for each in load.stages if each.number != stage.number), stage)
    plan = run.plan.model_copy(update={"load": load.model_copy(update={"stages": stages})})
    db.execute("UPDATE runs SET plan = ? WHERE key = ?", (plan.model_dump_json(), run.key))
    return replace(run, plan=plan)


def groups(db: Database, run: Run, stage: Stage) -> list[StageGroup]:
    query = f"""SELECT case_id, suite, case_name, iif(awaits_judge, '{UNJUDGED}', status),
        iif(awaits_judge, NULL, cause), reason, count(*), count(cost), total(cost) {_STAGE} GROUP BY 1, 4, 5, 6"""
    return list(map(StageGroup._make, db.execute(query, (run.key, stage.number))))


def timings(
    db: Database, run: Run, stage: Stage, timing: Timing, suite: str | None = None
) -> tuple[int, Iterator[float]]:
    """Returns the number of timings, and their values in milliseconds in ascending order."""
    value, key = _TIMINGS[timing], (run.key, stage.number, suite)
    source = f"{_STAGE} AND suite = coalesce(?, suite)"
    [count] = db.execute(f"SELECT count({value}) {source}", key).fetchone()
    rows = db.execute(f"SELECT {value} {source} AND {value} IS NOT NULL ORDER BY 1", key) if count else ()
    return count, (milliseconds for [milliseconds] in rows)


def seconds(db: Database, run: Run, stage: Stage) -> float:
    """The time that a stage's rates are divided by: its length, plus any time spent clearing a backlog."""
    key = (run.key, stage.number)
    query = f"SELECT coalesce(max({_DUE}) - min({_DUE}), 0) / 1000, total(duration_ms) / 1000 {_STAGE}"
    so_far, service = db.execute(query, key).fetchone()
    length: float = stage.seconds or so_far  # one that is still going, or was killed, has no stored length
    if stage.concurrency:
        return max(length, float(service) / stage.concurrency)
    sent, answered = "duration_ms IS NOT NULL", "cause IS NOT 'target'"
    return length + max(0, _backlog_seconds(db, key, _SENT, sent), _backlog_seconds(db, key, "finished_at", answered))


def _backlog_seconds(db: Database, key: tuple[int, int], moment: str, condition: str) -> float:
    """How many seconds longer the span of these timestamps is than the span of their due times.

    Only the middle 80% count. A backlog stretches them all, while a few slow answers are no sign of one.
    """
    [count] = db.execute(f"SELECT count(*) {_STAGE} AND {condition}", key).fetchone()
    if count < 2 or not _has_trend(db, key, f"{moment} - ({_DUE})", condition):
        return 0
    first, last = count // 10, count - 1 - count // 10

    def span(value: str) -> float:
        query = f"SELECT max(at) - min(at) FROM (SELECT {value} AS at {_STAGE} AND {condition} ORDER BY 1 LIMIT ?, ?)"
        return float(db.execute(query, (*key, first, last - first + 1)).fetchone()[0]) / 1000

    return float((span(moment) - span(_DUE)) * count / (last - first))


def _has_trend(db: Database, key: tuple[int, int], delay: str, condition: str) -> bool:
    """Whether a delay changes over the stage, by three standard errors. Random variation alone does not."""
    pairs = f"(SELECT {_DUE} AS x, {delay} AS y {_STAGE} AND {condition})"
    count, *means = db.execute(f"SELECT count(*), avg(x), avg(y) FROM {pairs}", key).fetchone()
    query = f"SELECT total(x * x), total(y * y), total(x * y) FROM (SELECT x - ? AS x, y - ? AS y FROM {pairs})"
    xx, yy, xy = db.execute(query, (*means, *key)).fetchone()
    return bool(xy**2 * (count - 2) >= 9 * (xx * yy - xy**2))


def first_error(db: Database, run: Run) -> str | None:
    query = """SELECT json_extract(mismatches, '$[0].message') FROM outcomes
        WHERE run = ? AND stage > 0 AND status = 'DEGRADED' ORDER BY finished_at LIMIT 1"""
    row = db.execute(query, (run.key,)).fetchone()
    return row[0] if row else None
