"""The functions of the Python API."""

from pathlib import Path

import anyio
from anyio import to_thread

from runner.api import logs, report, running
from runner.api.lifecycle import RunHooks
from runner.api.options import DB, Options
from runner.api.report import Report
from runner.core.errors import ungrouped


def run(options: Options | None = None) -> Report:
    """Do what `evalrunner run` does, but print nothing. Raise `EvalError` where that would send nothing."""
    return anyio.run(run_async, options)


async def run_async(options: Options | None = None) -> Report:
    """As `run`, on asyncio. Cancelling it keeps every stored result, and leaves the run resumable."""
    logs.share()
    with ungrouped():
        finished = await running.run(options or Options(), RunHooks())
    return await to_thread.run_sync(report.read, finished.run.id, finished.db)


def read(run: str = "latest", db: Path | str = DB) -> Report:
    """A stored run: by its id, by a label, or the latest."""
    return report.read(run, Path(db))
