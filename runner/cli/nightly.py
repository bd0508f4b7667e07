"""evalrunner nightly"""

from functools import partial
from typing import Annotated

from typer import Option

from runner.api import logs, nightly, running
from runner.api.lifecycle import clear_reports
from runner.cli import options as shared
from runner.cli._groups import from_flags, to_options
from runner.cli._notify import notifying_of_errors
from runner.cli._running import report_and_exit, run_with_progress
from runner.core.gates import Gates


def command(
    *,
    inputs: shared.InputFlags,
    targets: Annotated[
        list[str] | None, shared.target(help="Ask this target. Repeatable.", show_default="all that are set up")
    ] = None,
    label: Annotated[str, Option(metavar="LABEL", help="The label of this series of nightly runs.")] = "nightly",
    repeats: shared.Repeats = 1,
    dry_run: shared.DryRun = False,
    notify: shared.Notify = None,
    output: shared.OutputFlags,
    max_degraded: shared.MaxDegraded = None,
    rule: shared.BaselineFlags,
    budget: shared.BudgetFlags,
    cluster: shared.ClusterFlags,
) -> None:
    """Run every suite on every target, compare with the night before, and write the failure bundle."""
    gates = from_flags(Gates, max_degraded=max_degraded)
    options = to_options(inputs, output, rule, budget, cluster, targets=targets, repeats=repeats, gates=gates)
    logs.configure(as_json=output.json_logs)
    if dry_run:
        from runner.cli._dry_run import show_plan

        show_plan(nightly.tonight(options, label), output)
        return
    clear_reports(options, nightly=True)
    with notifying_of_errors(notify):
        finished = run_with_progress(partial(running.run, nightly.tonight(options, label), nightly=True), output)
    report_and_exit(finished, output.format, inputs.config, notify)
