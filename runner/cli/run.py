"""evalrunner run"""

import re
from functools import partial
from typing import Annotated, Any

from typer import Option

from runner.api import running
from runner.api.options import Options
from runner.cli import options as shared
from runner.cli._groups import FlagGroup, to_options
from runner.cli._notify import notifying_of_errors
from runner.cli._running import report_and_exit, run_with_progress
from runner.cli.options import elsewhere, selection
from runner.core.errors import EvalError


class SubsetFlags(FlagGroup):
    failed_in: Annotated[str | None, selection(metavar="RUN", help="Only cases that failed in this run.")] = None
    sample: Annotated[int | None, selection(metavar="N", min=1, help="Only N, drawn from every failure class.")] = None
    seed: Annotated[int, selection(metavar="N", help="The seed of --sample.")] = 0
    shard: Annotated[str | None, selection(metavar="I/N", help="Only part I of N, with 1/N of the limits.")] = None

    def settings(self) -> dict[str, Any]:
        return {**vars(self), "shard": _shard(self.shard) if self.shard else None}


class ServerFlags(FlagGroup):
    server: Annotated[
        str | None, elsewhere("--server", "-s", metavar="URL", help="Have this evalrunner or Saiku run its suites.")
    ] = None
    username: Annotated[str, elsewhere("--username", "-u", metavar="NAME", help="For --server.")] = "admin"
    password: Annotated[
        str | None, elsewhere("--password", "-p", metavar="TEXT", envvar="EVALRUNNER_PASSWORD", help="For --server.")
    ] = None
    timeout_minutes: Annotated[float, elsewhere(metavar="N", min=0, help="How long to wait for --server.")] = 15


def command(
    *,
    inputs: shared.InputFlags,
    targets: Annotated[
        list[str] | None, shared.target(help="Ask this target. Repeatable.", show_default="defaultTargets, else all")
    ] = None,
    repeats: shared.Repeats = 1,
    reuse: Annotated[
        str | None, Option(metavar="RUN", help="Take this run's replies where the request is the same; ask the rest.")
    ] = None,
    dry_run: shared.DryRun = False,
    explain: Annotated[
        bool | None, Option("--explain/--no-explain", help="Say why each case failed, when the run ends.")
    ] = None,
    labels: shared.Labels = None,
    notify: shared.Notify = None,
    output: shared.OutputFlags,
    selected: shared.SelectionFlags,
    subset: SubsetFlags,
    gates: shared.GateFlags,
    baseline: shared.Baseline = None,
    rule: shared.BaselineFlags,
    report_only: shared.ReportOnly = False,
    budget: shared.BudgetFlags,
    cluster: shared.ClusterFlags,
    remote: ServerFlags,
) -> None:
    """Run suites against targets, store the results and write the reports."""
    groups = (inputs, output, selected, subset, gates, rule, budget, cluster)
    options = to_options(
        *groups,
        targets=targets,
        repeats=repeats,
        reuse=reuse,
        explain=explain,
        labels=labels,
        baseline=baseline,
        fail_on_regression=not report_only,
    )
    if remote.server:
        if dry_run or notify or options != Options(fail_on_regression=not report_only):
            raise EvalError(
                "with --server, the server chooses the suites, targets and gates; leave out the other flags"
            )
        from runner.cli._remote import run_remotely

        run_remotely(**vars(remote), no_fail=report_only, format=output.format)
    elif dry_run:
        from runner.cli._dry_run import show_plan

        show_plan(options, output)
    else:
        with notifying_of_errors(notify):
            finished = run_with_progress(partial(running.run, options), output)
        report_and_exit(finished, output.format, inputs.config, notify)


def _shard(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)):
        raise EvalError(f"--shard is I/N, such as 1/3, and not {text!r}")
    return int(found[1]), int(found[2])
