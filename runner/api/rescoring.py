"""Scoring a run's stored replies again, by today's suites, rubrics and judges."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import structlog

from runner.api.conduct import Control, Finished, conclude, equipped, new_run, open_store, sit
from runner.api.drafting import Draft, config_for, sound_catalog
from runner.api.options import Options
from runner.api.running import in_thread
from runner.core.errors import EvalError
from runner.core.overlay import overlay
from runner.core.run import Run
from runner.core.text import count
from runner.engine.budget import require_prices
from runner.engine.loop import work_through
from runner.engine.selection import Selection
from runner.loading.config import read_config
from runner.store import cases, runs
from runner.store.database import connect

log = structlog.get_logger()


async def rescore(name: str, options: Options, control: Control, *, degraded: bool = False) -> Finished:
    """The suites are read from where the run read them, unless `options.paths` says otherwise."""
    async with open_store(Path(options.db)) as store:
        source = await store.call(runs.find, name)
        async with (
            in_thread(_draft(source, options, degraded)) as drafted,
            equipped(drafted.config, drafted.plan) as rig,
            new_run(store, drafted, "rescore", options.labels) as begun,
        ):
            async with sit(store, begun, rig, control) as sitting:
                await work_through(sitting, rig)
            return await store.call(conclude, begun, control.stop, options.out)


@contextmanager
def _draft(source: Run, options: Options, degraded: bool) -> Iterator[Draft]:
    if source.mode == "load":
        raise EvalError(f"run {source.id} is a load run, which cannot be rescored")
    file = read_config(Path(options.config))
    paths = [Path(path) for path in options.paths] or [file.folder / path for path in source.plan.paths]
    with sound_catalog(paths, file, ()) as catalog, closing(connect(Path(options.db))) as db:
        chosen = Selection(catalog).where(lambda case: cases.id_of(db, source, case.suite, case.name) is not None)
        if gone := source.case_count - sum(1 for _ in chosen):
            log.warning(f"left out {count(gone, 'case')} of run {source.id} that the suites no longer hold")
        chosen = chosen.where(lambda case: case.is_for(*source.plan.targets))
        no_judge = file.no_judge if options.judge is None else not options.judge
        run_sql = any(target.get("runSql") for target in source.plan.config["targets"].values())
        config, suites = config_for(chosen, file, (), no_judge=no_judge, run_sql=run_sql)
        today = {
            "suites": tuple(suite for suite in catalog.suites if suite.name in suites),
            "config": config.public | {"targets": source.plan.config["targets"]},
            "rubrics": catalog.rubrics,
            "no_judge": no_judge,
            "gates": overlay(source.plan.gates, file.gates),
            "budget": overlay(file.budget, options.budget),
            "config_budget": file.budget,
        }
        again = {"source": source.id, "only_degraded": degraded, "shard": None, "nightly": False}
        plan = source.plan.model_copy(update=today | again)
        require_prices(plan.budget, config)
        yield Draft(plan, file, config, chosen)
