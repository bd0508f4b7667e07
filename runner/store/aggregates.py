"""What summaries, gates and reports read. SQLite aggregates and sorts, so that memory stays flat."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from orjson import Fragment

from runner.core.load import WARM_UP
from runner.core.outcome import CASE_SKIPPED, Cause, Status
from runner.core.run import Run
from runner.store.browsing import QUESTION
from runner.store.cases import PLANNED, VERSION, digest_of
from runner.store.database import Database
from runner.store.suite_runs import SuiteRun

_MEASURED = f"stage IS NOT {WARM_UP}"
COUNTED = f"outcomes.run = :run AND NOT confirming AND {_MEASURED}"  # the results that every figure rests on
_ENTRY = f"outcomes.run = :run AND target = :target AND case_id BETWEEN :first AND :last AND {_MEASURED}"
_SCORED = "status IN ('PASS', 'FAIL')"
_ANSWERED = f"({_SCORED} OR duration_ms IS NOT NULL AND cause IS NOT 'target')"  # with or without a verdict
# Timeouts stay in latency. Other faults say nothing of the agent's speed, and quick ones would flatter it.
_TIMED = "duration_ms IS NOT NULL AND NOT replayed AND (cause IS NOT 'target' OR reason = 'timeout')"
_WITH_CASES = "outcomes CROSS JOIN cases ON cases.run = outcomes.run AND cases.id = case_id"
_ANSWER_DIGEST = "iif(digest IS NULL, NULL, printf('%x', digest))"  # as text, which every reader of JSON keeps exact
_MOST_NAMED_SKIPS = 10  # more cases than this with the same `skip` are reported together


class CaseGroup(NamedTuple):
    """Sums over those cases of one suite, target and failure class that have the same `passed` and `scored`."""

    suite: str
    target: str
    failure_class: str | None
    passed: int  # in each case
    scored: int  # in each case
    cases: int
    degraded: int
    skipped: int
    case_skips: int  # those of `skipped` whose case has `skip`
    timed: int
    reused: int
    began_at: float | None  # these three leave out reused replies, which took their time in another run
    ended_at: int | None
    duration_ms: float
    waited_ms: float
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    unpriced: int  # replies of unknown cost
    paid_passes: int
    paid_replies: int
    judge_tokens: int | None
    judge_cost: float | None
    judge_unpriced: int
    graded: int
    points: int | None
    rubrics_not_applied: int


def groups(db: Database, run: Run) -> list[CaseGroup]:
    query = f"""SELECT suite, target, failure_class, passed, scored, count(*), sum(degraded), sum(skipped),
            sum(case_skips), sum(timed), sum(reused),
            min(began), max(ended), total(duration), total(waited), sum(input), sum(output), sum(cost), sum(unpriced),
            sum(paid_passes), sum(paid_replies), sum(judge_tokens), sum(judge_cost), sum(judge_unpriced), sum(graded),
            sum(points), sum(not_applied)
        FROM (
            SELECT suite, target, failure_class,
                sum(status = 'PASS') AS passed, sum({_SCORED}) AS scored,
                sum(status = 'DEGRADED') AS degraded, sum(status = 'SKIPPED') AS skipped,
                sum(status = 'SKIPPED' AND reason IS '{CASE_SKIPPED}') AS case_skips,
                count(*) FILTER (WHERE {_TIMED}) AS timed,
                sum(reused) AS reused,
                min(finished_at - coalesce(duration_ms, 0) - waited_ms) FILTER (WHERE NOT reused) AS began,
                max(finished_at) FILTER (WHERE NOT reused) AS ended,
                sum(duration_ms) FILTER (WHERE NOT reused) AS duration, sum(waited_ms) AS waited,
                sum(input_tokens) FILTER (WHERE NOT replayed) AS input,
                sum(output_tokens) FILTER (WHERE NOT replayed) AS output,
                sum(cost) FILTER (WHERE NOT replayed) AS cost,
                sum({_ANSWERED} AND cost IS NULL AND NOT replayed) AS unpriced,
                sum(status = 'PASS' AND NOT replayed) AS paid_passes,
                count(cost) FILTER (WHERE NOT replayed) AS paid_replies,
                sum(judge_tokens) AS judge_tokens, sum(judge_cost) AS judge_cost,
                count(*) FILTER (WHERE judge_tokens AND judge_cost IS NULL) AS judge_unpriced,
                count(score) AS graded, sum(score) AS points, sum(rubrics_not_applied) AS not_applied
            FROM outcomes WHERE {COUNTED} GROUP BY target, case_id
        ) GROUP BY suite, target, failure_class, passed, scored"""
    return list(map(CaseGroup._make, db.execute(query, {"run": run.key})))


def case_counts(db: Database, run: Run, target: str) -> list[tuple[str | None, int]]:
    """How many cases each failure class has for this target, in suite order."""
    query = f"""SELECT failure_class, count(*) FROM cases WHERE run = :run AND {PLANNED}
        GROUP BY failure_class ORDER BY min(id)"""
    return db.execute(query, {"run": run.key, "target": target}).fetchall()


def durations(db: Database, run: Run, target: str) -> Iterator[tuple[float, str, str | None]]:
    """Each latency with its suite and failure class, shortest first."""
    query = f"""SELECT duration_ms, suite, failure_class FROM outcomes
        WHERE {COUNTED} AND target = :target AND {_TIMED} ORDER BY duration_ms"""
    return db.execute(query, {"run": run.key, "target": target})


def slow_attempts(db: Database, run: Run, entry: SuiteRun, limit_ms: float) -> tuple[int, int, int]:
    """The errors that latency leaves out, those of them that took longer than the limit, and all attempts that did."""
    query = f"""SELECT count(*) FILTER (WHERE NOT ({_TIMED})),
            count(*) FILTER (WHERE NOT ({_TIMED}) AND duration_ms > :limit),
            count(*) FILTER (WHERE duration_ms > :limit)
        FROM outcomes WHERE {_ENTRY} AND NOT confirming AND NOT replayed AND duration_ms IS NOT NULL"""
    errors, slow_errors, slow = db.execute(query, _span(run, entry) | {"limit": limit_ms}).fetchone()
    return errors, slow_errors, slow


class FiguresWithReused(NamedTuple):
    """What the timed and the reused replies would come to together, with each reused one as it first was."""

    attempts: int
    slow: int
    mean_cost: float | None


def with_reused(db: Database, run: Run, entry: SuiteRun, limit_ms: float) -> FiguresWithReused:
    query = f"""SELECT count(*), count(*) FILTER (WHERE duration_ms > :limit),
            iif(count(*) FILTER (WHERE reused AND cost IS NULL), NULL, avg(cost))
        FROM outcomes WHERE {_ENTRY} AND NOT confirming AND (reused OR {_TIMED})"""
    return FiguresWithReused._make(db.execute(query, _span(run, entry) | {"limit": limit_ms}).fetchone())


def least_durations(db: Database, run: Run, entry: SuiteRun) -> Iterator[float]:
    """Each latency less all the time that our own stalls may have added to it, shortest first."""
    query = f"""SELECT max(0, duration_ms - coalesce(stall_ms, 0)) FROM outcomes
        WHERE {_ENTRY} AND NOT confirming AND {_TIMED} ORDER BY 1"""
    return (duration for [duration] in db.execute(query, _span(run, entry)))


class RepeatedMessage(NamedTuple):
    """Something that was said of one or more attempts."""

    message: str
    attempts: int
    case: str  # the first of them
    target: str
    status: Status
    cause: Cause | None


def unscored(db: Database, run: Run, limit: int) -> list[RepeatedMessage]:
    """The commonest explanations that several DEGRADED or SKIPPED attempts at one target share."""
    query = f"""SELECT json_extract(mismatches, '$[0].message') AS message, count(*), case_name, target, status, cause,
            min(case_id)
        FROM outcomes WHERE {COUNTED} AND NOT {_SCORED} AND mismatches != '[]'
        GROUP BY target, status, cause, message HAVING count(*) > 1
            AND (reason IS NOT '{CASE_SKIPPED}' OR count(DISTINCT case_id) > {_MOST_NAMED_SKIPS})
        ORDER BY count(*) DESC, target, message LIMIT :limit"""
    return [RepeatedMessage(*row[:-1]) for row in db.execute(query, {"run": run.key, "limit": limit})]


def warnings(db: Database, run: Run, limit: int) -> list[RepeatedMessage]:
    """The commonest warnings."""
    query = f"""SELECT value, count(*), case_name, target, status, cause, min(case_id)
        FROM outcomes, json_each(warnings) WHERE {COUNTED} AND warnings != '[]'
        GROUP BY value ORDER BY count(*) DESC, value LIMIT :limit"""
    return [RepeatedMessage(*row[:-1]) for row in db.execute(query, {"run": run.key, "limit": limit})]


def skips(db: Database, run: Run, entry: SuiteRun) -> dict[str | None, int]:
    """How many attempts were SKIPPED, by reason."""
    query = f"SELECT reason, count(*) FROM outcomes WHERE {_ENTRY} AND NOT confirming AND status = 'SKIPPED' GROUP BY 1"
    return dict(db.execute(query, _span(run, entry)))


def lost_verdicts(db: Database, run: Run, entry: SuiteRun) -> int:
    """How many attempts are DEGRADED through no fault of the target's."""
    query = f"SELECT count(*) FROM outcomes WHERE {_ENTRY} AND NOT confirming AND cause != 'target'"
    return int(db.execute(query, _span(run, entry)).fetchone()[0])


class AttemptLine(NamedTuple):
    """As much of an attempt as a line of a report needs. Far quicker to read than an `Outcome`."""

    case_id: int
    case: str
    repeat: int
    status: Status
    cause: Cause | None
    duration_ms: float | None
    intent: str | None
    model: str | None
    mismatches: str  # as JSON
    question: str  # empty for a pass, since no report shows it
    sql: str | None  # None for a pass
    reused: int


def lines(db: Database, run: Run, entry: SuiteRun, *, passes: bool = True) -> Iterator[AttemptLine]:
    query = f"""SELECT case_id, case_name, repeat, status, cause, duration_ms, intent, model, mismatches,
            iif(status = 'PASS', '', (SELECT {QUESTION} FROM cases WHERE cases.run = :run AND cases.id = case_id)),
            iif(status = 'PASS', NULL, indexed_sql), reused FROM outcomes
        WHERE {_ENTRY} AND NOT confirming AND (:passes OR status != 'PASS') ORDER BY case_id, repeat"""
    return map(AttemptLine._make, db.execute(query, _span(run, entry) | {"passes": passes}))


class AttemptRecord(NamedTuple):
    """As much of an attempt as report.json holds."""

    case: str
    repeat: int
    status: Status
    cause: Cause | None
    reason: str | None
    score: int | None
    violated_rule: str | None
    failure_class: str | None
    duration_ms: float | None
    waited_ms: float
    intent: str | None
    model: str | None
    question: str
    answer: str | None
    sql: str | None
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    judge_cost: float | None
    replayed: int
    reused: int
    answer_digest: str | None
    mismatches: Fragment  # the stored JSON, which is written out without being parsed
    warnings: Fragment
    case_digest: str


def attempts(db: Database, run: Run, entry: SuiteRun) -> Iterator[AttemptRecord]:
    query = f"""SELECT case_name, repeat, status, cause, reason, score, violated_rule, cases.failure_class,
            duration_ms, waited_ms, intent, model, {QUESTION}, answer, indexed_sql, input_tokens, output_tokens, cost,
            judge_cost, replayed, reused, {_ANSWER_DIGEST}, mismatches, warnings, {VERSION}
        FROM {_WITH_CASES} WHERE {_ENTRY} AND NOT confirming ORDER BY case_id, repeat"""
    for row in db.execute(query, _span(run, entry)):
        yield AttemptRecord._make((*row[:-3], Fragment(row[-3]), Fragment(row[-2]), digest_of(row[-1])))


class AttemptSample(NamedTuple):
    """As much of an attempt as a comparison needs. A case with no result yet has one sample, with no status."""

    suite: str
    case: str
    case_id: int
    status: Status | None
    cause: Cause | None = None
    reason: str | None = None
    confirming: int = 0
    score: int | None = None
    duration_ms: float | None = None
    tokens: int | None = None
    cost: float | None = None
    mismatch: str | None = None  # the first
    answer: str | None = None  # its start
    answer_digest: str | None = None
    case_digest: str | None = None


def samples(db: Database, run: Run, target: str) -> Iterator[AttemptSample]:
    """By the names of suite and case, so that two runs can be walked in step."""
    query = f"""SELECT cases.suite, name, cases.id, status, cause, reason, confirming, score,
            iif(replayed, NULL, duration_ms), iif(replayed, NULL, input_tokens + output_tokens),
            iif(replayed, NULL, cost),
            json_extract(mismatches, '$[0].path') || ': ' || json_extract(mismatches, '$[0].message'),
            substr(answer, 1, 300), {_ANSWER_DIGEST}, {VERSION}
        FROM cases LEFT JOIN results ON results.run = cases.run AND target = :target AND case_id = cases.id
            AND NOT awaits_judge
        WHERE cases.run = :run AND {PLANNED} ORDER BY cases.suite, name, repeat"""
    for row in db.execute(query, {"run": run.key, "target": target}):
        yield AttemptSample._make((*row[:-1], digest_of(row[-1])))


class CaseCounts(NamedTuple):
    """How one case went on one target."""

    case: str
    passed: int
    failed: int
    confirming_passed: int  # of the extra attempts that --confirm made


def failing(db: Database, run: Run, entry: SuiteRun) -> Iterator[CaseCounts]:
    """The cases with at least one FAIL."""
    return _standings(db, run, entry, "failed > 0")


def passing(db: Database, run: Run, entry: SuiteRun) -> Iterator[CaseCounts]:
    """The cases that passed every repeat."""
    return _standings(db, run, entry, "passed = :repeats")


def _standings(db: Database, run: Run, entry: SuiteRun, condition: str) -> Iterator[CaseCounts]:
    query = f"""SELECT case_name, sum(status = 'PASS' AND NOT confirming) AS passed,
            sum(status = 'FAIL' AND NOT confirming) AS failed, sum(status = 'PASS' AND confirming)
        FROM outcomes WHERE {_ENTRY} GROUP BY case_id HAVING {condition} ORDER BY case_id"""
    return map(CaseCounts._make, db.execute(query, _span(run, entry) | {"repeats": run.plan.repeats}))


def confirming(db: Database, run: Run, entry: SuiteRun) -> dict[str, list[Status]]:
    """The statuses of the extra attempts that --confirm made, by case."""
    found: dict[str, list[Status]] = {}
    query = f"SELECT case_name, status FROM outcomes WHERE {_ENTRY} AND confirming ORDER BY case_id, repeat"
    for case, status in db.execute(query, _span(run, entry)):
        found.setdefault(case, []).append(status)
    return found


def _span(run: Run, entry: SuiteRun) -> dict[str, Any]:
    return {"run": run.key, "target": entry.target, "first": entry.first_case, "last": entry.last_case}
