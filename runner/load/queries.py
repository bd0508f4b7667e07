"""SQL queries that store the stages of a load run and read their results."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from runner.core.load import UNJUDGED, Stage
from runner.core.run import Run
from runner.load.throughput import RequestTimes
from runner.store.database import Database

Timing = Literal["latency", "service", "first_token", "inter_token", "lag"]

MOST_SAMPLED = 20_000  # requests of a stage whose times are held in memory

_LATENCY = "lag_ms + waited_ms + coalesce(duration_ms, 0)"
_TIMINGS = {
    "latency": _LATENCY,
    "service": "duration_ms",
    "first_token": "first_token_ms",
    "inter_token": "inter_token_ms",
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


def last_repeats(db: Database, run: Run) -> dict[int, int]:
    return dict(db.execute("SELECT case_id, max(repeat) FROM results WHERE run = ? GROUP BY 1", (run.key,)))


def request_times(db: Database, run: Run, stage: Stage) -> tuple[list[RequestTimes], float]:
    """The times of the requests that were sent, or of an even sample of them, and how many each one stands for."""
    key, source = (run.key, stage.number), f"{_STAGE} AND duration_ms IS NOT NULL"
    count, start = db.execute(f"SELECT count(*), min({_DUE}) {source}", key).fetchone()
    query = f"SELECT {_DUE}, {_SENT}, finished_at, cause IS NOT 'target' {source} AND id % ? = 0"
    sample = [
        RequestTimes((due - start) / 1000, (sent - start) / 1000, (ended - start) / 1000, answered)
        for due, sent, ended, answered in db.execute(query, (*key, 1 + count // MOST_SAMPLED))
    ]
    return sample, count / len(sample) if sample else 1


def passed_within(db: Database, run: Run, stage: Stage, limits_ms: Mapping[str, float]) -> int:
    """How many requests passed within their suite's limit on latency."""
    query = f"SELECT suite, {_LATENCY} {_STAGE} AND status = 'PASS' AND NOT awaits_judge"
    passed = db.execute(query, (run.key, stage.number))
    return sum(latency <= limits_ms[suite] for suite, latency in passed)


def streamed_tokens(db: Database, run: Run, stage: Stage) -> int | None:
    tokens: int | None = db.execute(f"SELECT sum(streamed_tokens) {_STAGE}", (run.key, stage.number)).fetchone()[0]
    return tokens


def turn_timings(db: Database, run: Run, stage: Stage) -> Iterator[tuple[int, Iterator[float]]]:
    """As `timings`, for the first turns of conversations, then for the second, and so on."""
    key = (run.key, stage.number)
    source = "FROM results, json_each(turn_ms) AS turn WHERE run = ? AND stage = ? AND turn.value IS NOT NULL"
    for index, count in db.execute(f"SELECT turn.key, count(*) {source} GROUP BY 1 ORDER BY 1", key).fetchall():
        rows = db.execute(f"SELECT turn.value {source} AND turn.key = ? ORDER BY 1", (*key, index))
        yield count, (milliseconds for [milliseconds] in rows)


def span(db: Database, run: Run, stage: Stage) -> tuple[float, float]:
    """When the first request was due and when the last ended, in epoch milliseconds."""
    query = f"SELECT coalesce(min({_DUE}), 0), coalesce(max(finished_at), 0) {_STAGE} AND duration_ms IS NOT NULL"
    start, end = db.execute(query, (run.key, stage.number)).fetchone()
    return start, end


def endings(db: Database, run: Run, stage: Stage) -> Iterator[tuple[int, float, bool, bool]]:
    """For each request that was sent, in order: when it ended, its latency, and whether it passed or had an error."""
    query = f"""SELECT finished_at, {_LATENCY}, status = 'PASS' AND NOT awaits_judge, cause IS 'target'
        {_STAGE} AND duration_ms IS NOT NULL ORDER BY 1"""
    return db.execute(query, (run.key, stage.number))


def first_error(db: Database, run: Run) -> str | None:
    query = """SELECT json_extract(mismatches, '$[0].message') FROM outcomes
        WHERE run = ? AND stage > 0 AND status = 'DEGRADED' ORDER BY finished_at LIMIT 1"""
    row = db.execute(query, (run.key,)).fetchone()
    return row[0] if row else None
