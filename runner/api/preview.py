"""What a run would do, without doing it."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from runner.api.options import Options
from runner.api.planning import PlannedRun, plan_run
from runner.core.run import Plan
from runner.core.suite import Case
from runner.engine.estimate import TargetEstimate, estimate
from runner.engine.reuse import ReplyCache
from runner.engine.settings import share_of
from runner.store import history
from runner.store.database import connect


@dataclass(frozen=True)
class Preview:
    plan: Plan
    cases: Counter[str]  # by suite
    estimates: list[TargetEstimate]
    reusable: int = 0  # attempts that --reuse has a reply for, which the estimates leave out


def preview(options: Options) -> Preview:
    with plan_run(options) as planned:
        plan, cases, attempts = planned.plan, Counter[str](), Counter[str]()
        for case in planned.cases:
            cases[case.suite] += 1
            attempts.update(
                {target: plan.repeats for target in plan.targets if case.is_for(target) and not case.skipped}
            )
        reusable = _reusable(planned, Path(options.db)) if plan.reuse else Counter()
        attempts.subtract(reusable)
    averages: dict[str, history.TargetAverages | None] = dict.fromkeys(plan.targets)
    if Path(options.db).exists():
        with closing(connect(Path(options.db))) as db:
            averages = {target: history.target_averages(db, target) for target in plan.targets}
    config = share_of(planned.config, plan.shard.count) if plan.shard else planned.config
    return Preview(plan, cases, estimate(config, attempts, averages), reusable.total())


def _reusable(planned: PlannedRun, path: Path) -> Counter[str]:
    plan, suites = planned.plan, {suite.name: suite for suite in planned.plan.suites}
    with closing(connect(path)) as db:
        cache = ReplyCache.open(db, plan, planned.config.secrets)
        return Counter(
            target
            for record in planned.cases
            for target, repeat in product(plan.targets, range(1, plan.repeats + 1))
            if cache and record.is_for(target) and not record.skipped
            if cache.find(db, suites[record.suite], Case.model_validate_json(record.body), target, repeat)
        )
