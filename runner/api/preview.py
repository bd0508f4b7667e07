"""What a run would do, without doing it."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from runner.api.options import Options
from runner.api.planning import plan_run
from runner.core.run import Plan
from runner.engine.estimate import TargetEstimate, estimate
from runner.engine.settings import share_of
from runner.store import history
from runner.store.database import connect


@dataclass(frozen=True)
class Preview:
    plan: Plan
    cases: Counter[str]  # by suite
    estimates: list[TargetEstimate]


def preview(options: Options) -> Preview:
    with plan_run(options) as planned:
        plan, cases, attempts = planned.plan, Counter[str](), Counter[str]()
        for case in planned.cases:
            cases[case.suite] += 1
            attempts.update(
                {target: plan.repeats for target in plan.targets if case.is_for(target) and not case.skipped}
            )
    averages: dict[str, history.TargetAverages | None] = dict.fromkeys(plan.targets)
    if Path(options.db).exists():
        with closing(connect(Path(options.db))) as db:
            averages = {target: history.target_averages(db, target) for target in plan.targets}
    config = share_of(planned.config, plan.shard.count) if plan.shard else planned.config
    return Preview(plan, cases, estimate(config, attempts, averages))
