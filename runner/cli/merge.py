"""evalrunner merge"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from runner.api import logs, merging
from runner.cli import options as shared
from runner.cli._groups import to_options
from runner.cli._running import report_and_exit


def command(
    shards: Annotated[list[Path], Argument(metavar="DB", help="The databases that hold the shards.")],
    output: shared.OutputFlags,
    labels: shared.Labels = None,
    baseline: shared.Baseline = None,
) -> None:
    """Join the shards of a sweep into one run in --db, with its reports and exit status."""
    logs.configure(as_json=output.json_logs)
    report_and_exit(merging.merge(shards, to_options(output, labels=labels, baseline=baseline)), output.format)
