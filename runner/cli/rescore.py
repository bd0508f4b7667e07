"""evalrunner rescore"""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from runner.api import rescoring
from runner.cli import options as shared
from runner.cli._groups import to_options
from runner.cli._running import report_and_exit, run_with_progress


def command(
    run: shared.RunName,
    *,
    paths: Annotated[
        list[Path] | None, Argument(metavar="PATH", help="The suites to score with.", show_default="those of the run")
    ] = None,
    config: shared.ConfigPath = shared.CONFIG,
    degraded: Annotated[bool, Option("--degraded", help="Rescore only the DEGRADED results; copy the rest.")] = False,
    judge: shared.Judge = None,
    labels: shared.Labels = None,
    output: shared.OutputFlags,
    gates: shared.GateFlags,
    budget: shared.BudgetFlags,
) -> None:
    """Score a run's replies again as a new run, with the current suites and judges. No agent is called."""
    options = to_options(output, gates, budget, paths=paths, config=config, judge=judge, labels=labels)
    finished = run_with_progress(partial(rescoring.rescore, run, options, degraded=degraded), output)
    report_and_exit(finished, output.format, config)
