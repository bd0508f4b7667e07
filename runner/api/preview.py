"""What a run would do, without doing it."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from runner.api.drafting import draft
from runner.api.options import Options
from runner.core.run import Plan
from runner.engine.estimate import Estimate, estimate
from runner.engine.settings import share_of
from runner.store import history
from runner.store.database import connect


@dataclass(frozen=True)
class Preview:
    plan: Plan
    cases: Counter[str]  # by suite
    estimates: list[Estimate]


def preview(options: Options) -> Preview:
    with draft(options) as drafted:
        plan, cases, attempts = drafted.plan, Counter[str](), Counter[str]()
        for case in drafted.cases:
            cases[case.suite] += 1
            attempts.update(
                {target: plan.repeats for target in plan.targets if case.is_for(target) and not case.skipped}
            )
    habits: dict[str, history.Habit | None] = dict.fromkeys(plan.targets)
    if Path(options.db).exists():
        with closing(connect(Path(options.db))) as db:
            habits = {target: history.habit(db, target) for target in plan.targets}
    config = share_of(drafted.config, plan.shard.count) if plan.shard else drafted.config
    return Preview(plan, cases, estimate(config, attempts, habits))
