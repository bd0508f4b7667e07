"""evalrunner resume"""

from functools import partial
from typing import Annotated

from typer import Option

from runner.api import running
from runner.cli import options as shared
from runner.cli._groups import to_options
from runner.cli._running import report_and_exit, run_with_progress


def command(
    run: shared.RunName,
    *,
    config: shared.ConfigPath = shared.CONFIG,
    degraded: Annotated[bool, Option("--degraded", help="Try the DEGRADED attempts again too.")] = False,
    output: shared.OutputFlags,
    budget: shared.BudgetFlags,
    cluster: shared.ClusterFlags,
) -> None:
    """Finish an interrupted or cancelled run, asking only the cases that have no result."""
    options = to_options(output, budget, cluster, config=config)
    finished = run_with_progress(partial(running.resume, run, options, degraded=degraded), output)
    report_and_exit(finished, output.format, config)
