"""Explains a run's failures, and stores each explanation as soon as it is found."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import anyio
import structlog
from anyio import to_thread

from runner.api import logs
from runner.api.demo import with_demo
from runner.api.lifecycle import RunHooks, open_store
from runner.core.config import Config
from runner.core.conversation import deciding_turn
from runner.core.errors import EvalError, ungrouped
from runner.core.explanation import Explanation
from runner.core.outcome import Outcome
from runner.core.run import Run
from runner.core.text import count
from runner.diagnosis.explainer import Explainer
from runner.diagnosis.queries import QueryCache, QueryLimits
from runner.loading.config import ConfigFile, read_config
from runner.reports.bundle.contents import BundleOptions, count_failures, selected
from runner.store import cases, explanations, results, runs
from runner.store.access import Store
from runner.store.database import Database
from runner.store.explanations import ExplainedFailure
from runner.warehouse import Warehouses

WORKERS = 4

log = structlog.get_logger()


@dataclass(slots=True)
class ExplainProgress:
    failures: int
    queries: QueryCache
    done: int = 0


async def explain(
    name: str, config: Path, db: Path, chosen: BundleOptions, limits: QueryLimits, hooks: RunHooks
) -> list[ExplainedFailure]:
    """Return the stored explanation of each chosen failure. After a stop, some may have none."""
    async with open_store(db) as store:
        run = await store.call(runs.find, name)
        await store.call(count_failures, run, chosen)  # which refuses an unknown suite or target
        failed = await store.call(_failed, run, chosen)
        file = await to_thread.run_sync(read_config, config) if failed and run.plan.config.get("warehouses") else None
        await _explain_all(store, run, failed, file, limits, hooks)
        wanted = {(each.case_id, each.target, each.repeat) for each in failed}
        stored = await store.call(lambda db: list(explanations.of(db, run)))
        return [each for each in stored if (each.case_id, each.target, each.repeat) in wanted]


async def explain_at_end(store: Store, run: Run, file: ConfigFile, hooks: RunHooks) -> None:
    """For a run whose plan asks for it. Nothing that goes wrong here may cost the run its verdict."""
    try:
        with ungrouped():
            failed = await store.call(_failed, run, BundleOptions())
            await _explain_all(store, run, failed, file, QueryLimits(), hooks)
    except Exception as error:  # only our own messages are known to hold no secret
        why = error if isinstance(error, EvalError) else type(error).__name__
        log.warning(f"the failures were not explained: {why}")


def _failed(db: Database, run: Run, chosen: BundleOptions) -> list[Outcome]:
    """Those that still lack an explanation come first, so that a command that was cut short can be continued."""
    wanted = {(each.case.id, each.target, each.violated_rule) for each in selected(db, run, chosen)}
    done = {(each.case_id, each.target, each.repeat) for each in explanations.of(db, run) if each.explanation.complete}
    failed = (
        each
        for each in results.outcomes(db, run, status="FAIL")
        if (each.case_id, each.target, each.violated_rule) in wanted and not each.confirming
    )
    return sorted(failed, key=lambda each: ((each.case_id, each.target, each.repeat) in done, each.case_id))


async def _explain_all(
    store: Store, run: Run, failed: list[Outcome], file: ConfigFile | None, limits: QueryLimits, hooks: RunHooks
) -> None:
    if not failed:
        return
    used = run.plan.config.get("warehouses", ())
    config = file.resolve(warehouses=[name for name in used if name in file.warehouses]) if file else Config()
    progress = ExplainProgress(len(failed), QueryCache(limits))
    bound = f", with at most {limits.each:,} read-only queries each and {limits.total:,} in all"
    log.info(f"explaining {count(len(failed), 'failure')}{bound if used else ''}")
    hooks.on_explain(progress)

    async def work(explainer: Explainer, waiting: Iterator[Outcome]) -> None:
        with hooks.stop.worker_scope():
            while not hooks.stop.status and (outcome := next(waiting, None)):
                found = await _explain_one(store, run, outcome, explainer)
                await store.call(explanations.put, run, outcome, found, config.secrets)
                progress.done += 1

    with logs.masking(config.secrets):
        async with (
            with_demo(config) as resolved,
            Warehouses(resolved.warehouses, resolved.folder) as warehouses,
            anyio.create_task_group() as workers,
        ):
            explainer, waiting = Explainer(warehouses, progress.queries), iter(failed)
            for _ in range(WORKERS):
                workers.start_soon(work, explainer, waiting)
    log.info("explained", failures=progress.done, queries=progress.queries.sent)


async def _explain_one(store: Store, run: Run, outcome: Outcome, explainer: Explainer) -> Explanation:
    case = await store.call(cases.get, run, outcome.case_id)
    result = await store.call(results.result, run, outcome)
    try:
        return await explainer.explain(*deciding_turn(case, result))
    except Exception as error:  # an agent may write any SQL, and one failure must not end the work on the others
        summary = f"Not explained, because evalrunner could not handle it: {error!r}"
        return Explanation(causes=("other",), summary=summary, complete=False)
