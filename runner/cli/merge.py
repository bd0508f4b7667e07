"""evalrunner merge"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from runner.api import logs, merging
from runner.api.options import Options
from runner.cli import options as shared
from runner.cli._running import report_and_exit


def command(
    shards: Annotated[list[Path], Argument(metavar="DB", help="The databases that hold the shards.")],
    db: shared.DbPath = shared.DB,
    labels: shared.Labels = None,
    baseline: shared.Baseline = None,
    out: shared.Out = None,
    format: shared.Format = "text",
    log_format: shared.LogFormat = "text",
) -> None:
    """Join the shards of a sweep into one run in --db, with its reports and exit status."""
    logs.configure(as_json=log_format == "json")
    report_and_exit(merging.merge(shards, Options(db=db, out=out, labels=labels or (), baseline=baseline)), format)
