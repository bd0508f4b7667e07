"""What one attempt took when a target last ran."""

from typing import NamedTuple

from runner.store.database import Database


class TargetAverages(NamedTuple):
    """Means over the attempts of one run. None is unknown."""

    run_id: str
    duration_ms: float
    calls: float
    input_tokens: float | None
    output_tokens: float | None
    cost: float | None
    judge_cost: float | None


def target_averages(db: Database, target: str) -> TargetAverages | None:
    answered = "target = :target AND duration_ms IS NOT NULL AND cause IS NOT 'target' AND NOT reused"
    row = db.execute(
        f"""WITH last AS (SELECT key, id FROM runs WHERE mode = 'accuracy'
            AND EXISTS (SELECT 1 FROM outcomes WHERE run = key AND {answered}) ORDER BY key DESC LIMIT 1)
        SELECT last.id, avg(duration_ms), avg(calls), avg(input_tokens), avg(output_tokens), avg(cost),
            sum(judge_cost) / count(*)
        FROM last JOIN outcomes ON run = key WHERE {answered}""",
        {"target": target},
    ).fetchone()
    return TargetAverages._make(row) if row[0] else None
