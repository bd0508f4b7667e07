"""evalrunner load"""

from functools import partial
from typing import Annotated

from typer import Option

from runner.api import load
from runner.api.options import Options
from runner.cli import options as shared
from runner.cli._running import drive, report_and_exit
from runner.core.gates import Gates
from runner.core.load import Arrivals, LoadPlan
from runner.core.run import Budget

STAGES = "Stages"
GATES = "Gates"


def command(
    duration: Annotated[str, Option(metavar="TIME", help="Of each stage, such as 30s.", rich_help_panel=STAGES)],
    paths: shared.Paths = None,
    config: shared.ConfigPath = shared.CONFIG,
    targets: Annotated[
        list[str] | None, Option("--target", "-t", help="The one target.", show_default="the only default target")
    ] = None,
    rate: Annotated[
        list[str] | None,
        Option(metavar="R,R...", help="Requests a second: one stage for each.", rich_help_panel=STAGES),
    ] = None,
    concurrency: Annotated[
        list[str] | None, Option(metavar="N,N...", help="In place of --rate: keep N in flight.", rich_help_panel=STAGES)
    ] = None,
    search: Annotated[
        bool,
        Option(
            "--search", help="Find the highest rate that holds, from --rate START[,CEILING].", rich_help_panel=STAGES
        ),
    ] = False,
    warm_up: Annotated[
        str | None, Option(metavar="TIME", help="Begin with a stage that is not counted.", rich_help_panel=STAGES)
    ] = None,
    arrivals: Annotated[Arrivals, Option(help="How requests are spread in time.", rich_help_panel=STAGES)] = "poisson",
    seed: Annotated[int, Option(help="Of the arrivals and the order of cases.", rich_help_panel=STAGES)] = 0,
    max_in_flight: Annotated[
        int | None,
        Option(
            min=1,
            help="Hold requests back beyond this many; the wait counts as latency.",
            show_default="4000, or what open files allow",
            rich_help_panel=STAGES,
        ),
    ] = None,
    stop_at_error_rate: Annotated[
        float, Option(help="Stop when more than this share of a stage ends in errors.", rich_help_panel=STAGES)
    ] = LoadPlan.model_fields["stop_at_error_rate"].default,
    judge: shared.Judge = None,
    labels: shared.Labels = None,
    db: shared.DbPath = shared.DB,
    out: shared.Out = None,
    format: shared.Format = "text",
    log_format: shared.LogFormat = "text",
    tags: shared.Tags = None,
    failure_classes: shared.FailureClasses = None,
    kind: shared.KindFilter = None,
    cases: shared.Cases = None,
    max_latency_p95: shared.MaxLatency = None,
    min_accuracy: Annotated[
        float | None, Option(help="Let answers be wrong while accuracy, 0 to 1, is this.", rich_help_panel=GATES)
    ] = None,
    max_error_rate: Annotated[
        float | None, Option(help="The share of requests that may end in an error.", rich_help_panel=GATES)
    ] = None,
    report_only: Annotated[
        bool, Option("--no-fail-on-regression", help="Exit 0 if anything was scored.", rich_help_panel=GATES)
    ] = False,
    max_cost: shared.MaxCost = None,
    max_tokens: shared.MaxTokens = None,
    max_time: shared.MaxTime = None,
) -> None:
    """Send cases at rising rates and score every reply, to see how many correct answers a second an agent gives."""
    stages = shared.from_flags(
        LoadPlan,
        rate=_list(rate),
        concurrency=_list(concurrency),
        duration=duration,
        warm_up=warm_up,
        arrivals=arrivals,
        seed=seed,
        max_in_flight=max_in_flight,
        stop_at_error_rate=stop_at_error_rate,
        min_accuracy=min_accuracy,
        max_error_rate=max_error_rate,
        search=search,
    )
    options = Options(
        paths=paths or (),
        config=config,
        targets=targets or (),
        judge=judge,
        tags=tags or (),
        failure_classes=failure_classes or (),
        kinds=(kind,) if kind else (),
        cases=cases or (),
        seed=seed,
        gates=shared.from_flags(Gates, max_latency_p95=max_latency_p95),
        budget=shared.from_flags(Budget, max_cost=max_cost, max_tokens=max_tokens, max_time=max_time),
        fail_on_regression=not report_only,
        db=db,
        out=out,
        labels=labels or (),
    )
    report_and_exit(drive(partial(load.run, options, stages), log_format), format)


def _list(given: list[str] | None) -> list[str]:
    return [each.removesuffix("/s") for each in " ".join(given or ()).replace(",", " ").split()]
