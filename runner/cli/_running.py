"""What the commands that run something share: the event loop, signals, live progress and the final report."""

import asyncio
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TypeVar

import structlog
import typer

from runner import reports
from runner.api import process
from runner.api.lifecycle import FinishedRun, RunHooks
from runner.cli import _notify
from runner.cli.options import CONFIG, OutputFlags, chosen_format
from runner.engine.session import GRACE, RunSession
from runner.engine.stop import StopSignal
from runner.reports.run_report import ReportContext
from runner.store.database import connect
from runner.targets.process import kill_all

if TYPE_CHECKING:
    from runner.api.explaining import ExplainProgress

T = TypeVar("T")
SIGNALS = [signal.SIGINT, signal.SIGTERM]
# A closed terminal stops the run too, except under nohup.
if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
    SIGNALS.append(signal.SIGHUP)

log = structlog.get_logger()


def run_with_progress(work: Callable[[RunHooks], Awaitable[T]], output: OutputFlags) -> T:
    async def main() -> T:
        with ExitStack() as display:

            def watch(session: RunSession) -> None:
                stop_on_signals(session.stop)
                if sys.stderr.isatty() and not output.json_logs:
                    from runner.cli._progress import live_progress

                    display.enter_context(live_progress(session.progress))

            def watch_explaining(progress: "ExplainProgress") -> None:
                display.close()
                stop_on_signals(hooks.stop)
                if sys.stderr.isatty() and not output.json_logs:
                    from runner.cli._progress import live_queries

                    bar = live_queries("explaining", progress.failures, lambda: progress.done, progress.queries)
                    display.enter_context(bar)

            hooks = RunHooks(on_start=watch, on_explain=watch_explaining)
            return await work(hooks)

    for number in SIGNALS:
        signal.signal(number, _exit_at_once)  # until a run has begun there is nothing to keep
    with redirect_stdout(sys.stderr):  # what a user's function prints must not get into the report
        return process.run(main, json_logs=output.json_logs)


def report_and_exit(finished: FinishedRun, format: str, config: Path = CONFIG, notify: str | None = None) -> NoReturn:
    run, format, out = finished.run, chosen_format(format), Path(os.path.relpath(finished.out))
    if format != "summary" or run.plan.load:  # the summary says it itself
        log.info("reports written", out=str(out))
    context = ReportContext(out=out, config=config)
    with closing(connect(finished.db)) as db:
        reports.render(db, run, finished.summary, format, sys.stdout, context)
        if notify:
            from runner.reports import notification

            sys.stdout.flush()
            _notify.post(notify, notification.text(reports.of(db, run, finished.summary, context)))
    raise typer.Exit(run.decision.exit_code if run.decision else 2)


def stop_on_signals(stop: StopSignal) -> None:
    loop = asyncio.get_running_loop()

    def request() -> None:
        log.warning("stopping: requests in flight get a moment to finish; press Ctrl-C again to stop at once")
        stop.request("interrupted", grace=GRACE)

    def first(*_: object) -> None:
        for number in SIGNALS:
            signal.signal(number, _exit_at_once)
        if not loop.is_closed():
            loop.call_soon_threadsafe(request)

    for number in SIGNALS:
        signal.signal(number, first)


def _exit_at_once(*_: object) -> None:
    """Exit without cleaning up. This is safe, because the store is built to survive kill -9."""
    if sys.stderr.isatty():
        os.write(sys.stderr.fileno(), b"\x1b[?25h\n")  # the live display hides the cursor
    kill_all()
    os._exit(130)
