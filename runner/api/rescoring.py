"""Scores a run's stored replies again, with the current suites, rubrics and judges."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import structlog

from runner.api.lifecycle import (
    FinishedRun,
    RunHooks,
    clear_reports,
    new_run,
    open_local_resources,
    open_store,
    start_session,
)
from runner.api.options import Options
from runner.api.planning import PlannedRun, config_for, stored_suites, valid_catalog
from runner.api.running import finish_and_explain, in_thread
from runner.core.errors import EvalError
from runner.core.overlay import overlay
from runner.core.run import CaseRecord, Plan, Run
from runner.core.suite import Case
from runner.core.text import count
from runner.engine.budget import require_prices
from runner.engine.loop import run_attempts
from runner.engine.selection import Selection
from runner.loading.config import read_config
from runner.loading.fingerprint import setting_digests, stored_digests
from runner.loading.suites import Catalog
from runner.store import cases, runs
from runner.store.database import Database, connect

log = structlog.get_logger()


async def rescore(name: str, options: Options, hooks: RunHooks, *, degraded: bool = False) -> FinishedRun:
    """The suites are read from where the run read them, unless `options.paths` says otherwise."""
    clear_reports(options)
    async with open_store(Path(options.db)) as store:
        source = await store.call(runs.find, name)
        async with (
            in_thread(_plan_rescore(source, options, degraded)) as planned,
            open_local_resources(planned.config, planned.plan) as resources,
            new_run(store, planned, "rescore", options.labels) as started,
        ):
            async with start_session(store, started, resources, hooks) as session:
                await run_attempts(session, resources)
            return await finish_and_explain(store, started, planned.file, options, hooks)


@contextmanager
def _plan_rescore(source: Run, options: Options, degraded: bool) -> Iterator[PlannedRun]:
    if source.plan.load:
        raise EvalError(f"run {source.id} is a load run, which cannot be rescored")
    file = read_config(Path(options.config))
    paths = [Path(path) for path in options.paths] or [file.folder / path for path in source.plan.paths]
    with valid_catalog(paths, file, ()) as catalog, closing(connect(Path(options.db))) as db:
        chosen = _select(db, source, catalog)
        _warn_of_new_cases(db, source, catalog)
        judge = _judge_flag(source.plan) if options.judge is None else options.judge
        no_judge = file.no_judge if judge is None else not judge
        flags = source.plan.gates if source.plan.gate_flags is None else source.plan.gate_flags
        run_sql = any(target.get("runSql") for target in source.plan.config["targets"].values())
        config, suites = config_for(chosen, file, (), no_judge=no_judge, run_sql=run_sql)
        current = {
            "suites": stored_suites(catalog, suites, config),
            "config": config.written | {"targets": source.plan.config["targets"]},
            "setting_digests": setting_digests(config.public, {}) | _target_digests(source),
            "rubrics": catalog.rubrics,
            "no_judge": no_judge,
            "explain": file.explain,
            "judge_flag": judge,
            "gates": overlay(file.gates, flags),
            "gate_flags": flags,
            "budget": overlay(file.budget, options.budget),
            "config_budget": file.budget,
        }
        rescoring = {"source": source.id, "only_degraded": degraded, "shard": None, "nightly": False}
        plan = source.plan.model_copy(update=current | rescoring).with_gate_flags(options.gates)
        require_prices(plan.budget, config)
        yield PlannedRun(plan, file, config, chosen)


def _select(db: Database, source: Run, catalog: Catalog) -> Selection:
    """A case that was renamed or moved stays in, with no reply, so that its failure cannot vanish from the result."""
    planned = Selection(catalog).where(lambda case: case.is_for(*source.plan.targets))
    kept = {cases.id_of(db, source, case.suite, case.name) for case in planned}
    gone = [_question(case) for case in cases.records(db, source) if case.id not in kept]
    if gone:
        why = "that the suites no longer hold for its targets"
        log.warning(f"left out {count(len(gone), 'case')} of run {source.id} {why}")
    questions = set(gone)

    def was_asked(case: CaseRecord) -> bool:
        is_known = cases.id_of(db, source, case.suite, case.name) is not None
        return is_known or (bool(questions) and _question(case) in questions)

    return planned.where(was_asked)


def _question(case: CaseRecord) -> str:
    return Case.model_validate_json(case.body).question


def _warn_of_new_cases(db: Database, source: Run, catalog: Catalog) -> None:
    """Only in the suites that the run took whole, since elsewhere a case may have been left out on purpose."""
    plan = source.plan
    whole = set() if plan.shard else {suite.name for suite in plan.suites}.difference(plan.subsets)
    planned = (case for case in catalog if case.suite in whole and case.is_for(*plan.targets) and not case.skipped)
    if new := sum(cases.id_of(db, source, case.suite, case.name) is None for case in planned):
        advice = f"`run --reuse {source.id}` asks only what is new"
        log.warning(f"not checked: {count(new, 'case')} added since run {source.id}; {advice}")


def _target_digests(source: Run) -> dict[str, str]:
    digests = stored_digests(source.plan).items()
    return {name: digest for name, digest in digests if not name.startswith(("judges.", "warehouses."))}


def _judge_flag(plan: Plan) -> bool | None:
    """`--judge` stays with a run. `--no-judge` does not, since a rescore is how such a run is judged later."""
    if plan.gate_flags is None and plan.config.get("judges") and not plan.no_judge:
        return True  # an older run did not keep its flags, but it was judged
    return plan.judge_flag or None
