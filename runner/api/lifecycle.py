"""The steps that every kind of run shares: open the store, create the run, start a session, and publish."""

import sqlite3
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from subprocess import DEVNULL
from typing import TYPE_CHECKING

import anyio
import structlog
from anyio import to_thread

from runner import reports
from runner.api import logs
from runner.api.demo import with_demo
from runner.api.options import Options
from runner.api.planning import PlannedRun
from runner.core.clock import now_ms
from runner.core.config import Config
from runner.core.errors import EvalError, ungrouped
from runner.core.hints import RESULTS
from runner.core.run import Mode, Plan, Run
from runner.engine.loop import has_work_left
from runner.engine.resources import RunResources, open_resources
from runner.engine.session import RunSession, open_session
from runner.engine.settings import share_of
from runner.engine.stop import StopSignal
from runner.gates import decide
from runner.reports import run_summary
from runner.reports.run_report import ReportContext
from runner.store import locks, runs
from runner.store.access import Store
from runner.store.database import Database, connect
from runner.summary.report_data import ReportData
from runner.summary.run import Summary, figures, summarize

if TYPE_CHECKING:
    from runner.api.explaining import ExplainProgress

log = structlog.get_logger()


@dataclass(frozen=True)
class RunHooks:
    """Lets the caller stop a run, and be told when it starts."""

    stop: StopSignal = field(default_factory=StopSignal)
    on_start: Callable[[RunSession], None] = lambda session: None
    on_explain: Callable[["ExplainProgress"], None] = lambda progress: None


@dataclass(frozen=True)
class FinishedRun:
    run: Run
    summary: Summary
    db: Path
    out: Path


@asynccontextmanager
async def open_store(path: Path, *, create: bool = False) -> AsyncIterator[Store]:
    with closing(await to_thread.run_sync(lambda: connect(path, create=create))) as db:
        try:
            with ungrouped():
                yield Store(db)
        except sqlite3.Error as error:
            raise EvalError(f"cannot use {path}: {error}; a run that had begun can be resumed") from error


@asynccontextmanager
async def open_local_resources(config: Config, plan: Plan, *, adaptive: bool = True) -> AsyncIterator[RunResources]:
    """Open the resources in this process, with the demo started, logs masked, and a shard's share of the limits."""
    with logs.masking(config.secrets):
        async with (
            with_demo(share_of(config, plan.shard.count) if plan.shard else config) as resolved,
            open_resources(resolved, plan, adaptive=adaptive) as resources,
        ):
            yield resources


@asynccontextmanager
async def locked(store: Store, run_id: str) -> AsyncIterator[None]:
    with closing(await store.call(locks.claim, run_id)):
        yield


@asynccontextmanager
async def new_run(store: Store, planned: PlannedRun, mode: Mode, labels: Sequence[str]) -> AsyncIterator[Run]:
    run_id, commit = runs.new_id(), await _git_commit(planned.config.folder)
    async with locked(store, run_id):
        run = await store.call(
            runs.create,
            run_id,
            planned.plan,
            planned.cases,
            mode=mode,
            labels=labels,
            git_commit=commit,
            secrets=planned.config.secrets,
        )
        if run.plan.baseline:
            await store.call(_keep_baseline, run)
        yield run


def _keep_baseline(db: Database, run: Run) -> None:
    from runner.compare import pinning

    with suppress(EvalError):  # the baseline's gate says why it cannot be read
        pinning.keep(db, run, pinning.bases_of(db, runs.find(db, run.plan.source) if run.plan.source else run))


def clear_reports(options: Options, *, nightly: bool = False) -> None:
    """Remove an earlier run's reports from --out, so that a run which is refused or killed leaves no stale verdict."""
    if options.out is None:
        return
    from runner.compare.sides import split

    baseline = Path(split(options.baseline)[0]).resolve() if options.baseline else None
    for name in (*reports.FILES.values(), *(reports.NIGHTLY_FILES if nightly else ())):
        if (path := Path(options.out, name)).is_file() and path.resolve() != baseline:
            path.unlink()


@asynccontextmanager
async def start_session(
    store: Store, run: Run, resources: RunResources, hooks: RunHooks, *, retry: bool = False
) -> AsyncIterator[RunSession]:
    async with open_session(store, run, resources.config.secrets, hooks.stop, retry=retry) as session:
        log.info("running", run=run.id, cases=run.case_count, targets=",".join(run.plan.targets))
        hooks.on_start(session)
        yield session


def finish_run(db: Database, run: Run, stop: StopSignal, options: Options) -> FinishedRun:
    """Decide the gates, record how the run ended, and write its reports."""
    ended_early = stop.status and (stop.reason is None or has_work_left(db, run))
    if stop.status and ended_early:
        run = replace(run, status=stop.status, stop_reason=stop.reason, finished_at=now_ms())
    else:
        run = replace(run, status="completed", finished_at=now_ms())
    return publish(db, run, options)


def publish(db: Database, run: Run, options: Options) -> FinishedRun:
    summary = summarize(db, run)
    decision = decide(db, run, summary)
    run = replace(run, decision=decision)
    run_summary.keep(ReportData(db, run, summary, decision))
    runs.finish(db, run, figures(summary))
    folder = Path(options.out) if options.out else RESULTS / run.id
    try:
        reports.write_all(db, run, summary, folder, ReportContext(config=Path(options.config)))
    except OSError as error:
        raise EvalError(f"run {run.id} is stored, but its reports cannot be written: {error}") from error
    return FinishedRun(run, summary, db.path, folder)


async def _git_commit(folder: Path) -> str | None:
    with anyio.move_on_after(5):
        try:
            git = await anyio.run_process(["git", "rev-parse", "HEAD"], cwd=folder, stdin=DEVNULL, check=False)
        except OSError:
            return None
        return git.stdout.decode().strip() if git.returncode == 0 else None
    return None
