"""One run or explanation that the server has started, in a process of its own, so that pages never wait for it.

It reads a `WorkerRequest` from standard input, and writes a `RunStarted` to standard output once it begins or fails.
When its input ends, because the server has stopped or died, it leaves the run interrupted.
"""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import structlog
from pydantic import TypeAdapter

from runner.api import process, running, streams
from runner.api.lifecycle import RunHooks
from runner.api.options import Options
from runner.core.errors import EvalError, InvalidFiles, Problem
from runner.engine.session import GRACE
from runner.engine.stop import StopSignal
from runner.loading.config import read_config
from runner.loading.discovery import rubric_files
from runner.loading.suites import read_suites
from runner.web.messages import ExplainRequest, ResumeRequest, RunRequest, RunStarted, WorkerRequest

log = structlog.get_logger()


def main() -> None:
    streams.prepare()
    request: WorkerRequest = TypeAdapter(WorkerRequest).validate_json(sys.stdin.readline())
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a python target may print

    def answer(started: RunStarted) -> None:
        if not channel.closed:
            with suppress(BrokenPipeError), channel:
                print(started.model_dump_json(), file=channel)

    try:
        process.run(lambda: _work(request, answer), json_logs=request.json_logs)
    except (EvalError, OSError) as error:
        log.error(str(error))
        answer(RunStarted(error=str(error)))


async def _work(request: WorkerRequest, answer: Callable[[RunStarted], None]) -> None:
    match request:
        case RunRequest():
            await _run(request, answer)
        case ResumeRequest():
            await _resume(request, answer)
        case ExplainRequest():
            await _explain(request, answer)


async def _resume(request: ResumeRequest, answer: Callable[[RunStarted], None]) -> None:
    hooks = RunHooks(_stop_with_the_server(), lambda session: answer(RunStarted(run_id=session.run.id)))
    ended = (await running.resume(request.stopped_run, Options(config=request.config, db=request.db), hooks)).run
    log.info(ended.status, run=ended.id)


async def _explain(request: ExplainRequest, answer: Callable[[RunStarted], None]) -> None:
    from runner.api.explaining import explain
    from runner.diagnosis.queries import QueryLimits
    from runner.reports.bundle import BundleOptions

    started = RunStarted(run_id=request.run_id)
    hooks = RunHooks(_stop_with_the_server(), on_explain=lambda progress: answer(started))
    await explain(request.run_id, request.config, request.db, BundleOptions(), QueryLimits(), hooks)
    answer(started)  # if there was nothing to explain


async def _run(request: RunRequest, answer: Callable[[RunStarted], None]) -> None:
    stop = _stop_with_the_server()
    rubrics = rubric_files(request.roots, request.config.parent)

    async def run(paths: list[Path], skipped: dict[Path, Problem]) -> None:
        hooks = RunHooks(stop, lambda session: answer(RunStarted(run_id=session.run.id, skipped=skipped)))
        options = Options(paths=paths, config=request.config, targets=request.targets, db=request.db)
        ended = (await running.run(options, hooks)).run
        log.info(ended.status, run=ended.id)

    try:
        await run([*request.files, *rubrics] if request.is_subset else list(request.roots), {})
    except InvalidFiles:
        if not request.skip_broken or not (broken := _broken(request, rubrics)):
            raise
        for problem in broken.values():
            log.warning(f"skipping a suite: {problem}")
        if valid := [path for path in request.files if path not in broken]:
            await run([*valid, *rubrics], broken)
        else:
            answer(RunStarted(skipped=broken))


def _broken(request: RunRequest, rubrics: list[Path]) -> dict[Path, Problem]:
    """The first problem of each file that has one. Of two suites with one name, the second is broken."""
    config = read_config(request.config)
    broken: dict[Path, Problem] = {}
    owners: dict[str, Path] = {}
    for path in request.files:
        with read_suites([path, *rubrics], config, request.targets) as catalog:
            if catalog.problems:
                broken[path] = catalog.problems[0]
            elif (owner := owners.setdefault(catalog.suites[0].name, path)) != path:
                broken[path] = Problem("DUPLICATE_NAME", str(path), 1, f"{owner} has a suite of the same name")
    return broken


def _stop_with_the_server() -> StopSignal:
    stop, loop = StopSignal(), asyncio.get_running_loop()

    def interrupt(*_: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(lambda: stop.request("interrupted", grace=GRACE))

    def await_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        interrupt()

    threading.Thread(target=await_end_of_input, daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):  # a service manager signals every process at once
        signal.signal(number, interrupt)
    return stop


if __name__ == "__main__":
    main()
