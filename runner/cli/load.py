"""evalrunner load"""

from functools import partial
from typing import Annotated

from typer import Option

from runner.api import load
from runner.cli import options as shared
from runner.cli._groups import FlagGroup, from_flags, to_options
from runner.cli._running import report_and_exit, run_with_progress
from runner.core.gates import Gates
from runner.core.load import Arrivals, LoadPlan

stage = partial(Option, rich_help_panel="Stages")


class LoadFlags(FlagGroup):
    """Each flag sets the field of `LoadPlan` that has its name."""

    duration: Annotated[str, stage(metavar="DURATION", help="The length of each stage, such as 30s.")]
    rate: Annotated[list[str] | None, stage(metavar="R,R...", help="Requests a second: one stage for each.")] = None
    concurrency: Annotated[list[str] | None, stage(metavar="N,N...", help="Instead of --rate, keep N in flight.")] = (
        None
    )
    search: Annotated[bool, stage("--search", help="Find the highest passing rate, from --rate START[,MAX].")] = False
    warm_up: Annotated[str | None, stage(metavar="DURATION", help="Begin with a stage that is not counted.")] = None
    arrivals: Annotated[Arrivals, stage(help="How requests are spread in time.")] = "poisson"
    seed: Annotated[int, stage(metavar="N", help="The seed of the arrival times and the order of cases.")] = 0
    max_in_flight: Annotated[
        int | None,
        stage(
            metavar="N",
            min=1,
            help="Queue requests beyond this many; the wait counts as latency.",
            show_default="4000, or what open files allow",
        ),
    ] = None
    processes: Annotated[int, stage(metavar="N", help="Send from N processes, where one is too slow.")] = 1
    stop_at_error_rate: Annotated[
        float, stage(metavar="SHARE", help="Stop when more than this share of a stage ends in errors.")
    ] = LoadPlan.model_fields["stop_at_error_rate"].default
    min_accuracy: Annotated[float | None, shared.gate(metavar="SHARE", help="The lowest accuracy, 0 to 1.")] = None
    max_error_rate: Annotated[
        float | None, shared.gate(metavar="SHARE", help="The share of requests that may end in an error.")
    ] = None


def command(
    *,
    inputs: shared.InputFlags,
    targets: Annotated[
        list[str] | None, shared.target(help="The target to load.", show_default="the only default target")
    ] = None,
    labels: shared.Labels = None,
    output: shared.OutputFlags,
    flags: LoadFlags,
    selected: shared.SelectionFlags,
    max_latency_p95: shared.MaxLatency = None,
    report_only: shared.ReportOnly = False,
    budget: shared.BudgetFlags,
) -> None:
    """Send cases at rising rates and score every reply, to see how many correct answers a second an agent gives."""
    stages = from_flags(LoadPlan, **vars(flags) | {"rate": _list(flags.rate), "concurrency": _list(flags.concurrency)})
    gates = from_flags(Gates, max_latency_p95=max_latency_p95)
    groups = (inputs, output, selected, budget)
    options = to_options(
        *groups, targets=targets, labels=labels, seed=flags.seed, gates=gates, fail_on_regression=not report_only
    )
    report_and_exit(run_with_progress(partial(load.run, options, stages), output), output.format)


def _list(given: list[str] | None) -> list[str]:
    return [each.removesuffix("/s") for each in " ".join(given or ()).replace(",", " ").split()]
