"""The flags that several commands share. A command takes a whole group by naming its class as a parameter's type.

To add a shared flag, add one line to its group, named as the field of `Options`, `Gates` or `Budget` that it sets.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from runner.cli._groups import FlagGroup, from_flags
from runner.core.gates import BaselineRule, Gates
from runner.core.hints import CONFIG as CONFIG
from runner.core.hints import DB as DB

# Each of these declares an option in one panel of `--help`.
selection = partial(Option, rich_help_panel="Selecting cases")
gate = partial(Option, rich_help_panel="Gates")
budget = partial(Option, rich_help_panel="Budget")
elsewhere = partial(Option, rich_help_panel="Running elsewhere")

RunName = Annotated[str, Argument(metavar="RUN", help="A run's id, its label, or latest.")]
Paths = Annotated[list[Path] | None, Argument(metavar="PATH", help="Suite files or folders.", show_default="suites/")]
ConfigPath = Annotated[Path, Option("--config", "-c", metavar="FILE", help="The config file.")]
DbPath = Annotated[Path, Option("--db", metavar="FILE", dir_okay=False, help="The database of runs.")]
Format = Annotated[Literal["text", "json"], Option("--format", help="How to print the result.")]
FORMAT_HELP = "How to print the result. auto is summary on a terminal, and text elsewhere."
LogFormat = Annotated[Literal["text", "json"], Option(help="How to write logs to standard error.")]
Labels = Annotated[
    list[str] | None, Option("--label", metavar="LABEL", help="Give the run a label, to use as RUN. Repeatable.")
]
Repeats = Annotated[int, Option(metavar="N", min=1, help="Ask each case this many times.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the plan, its time and its cost; send nothing.")]
Notify = Annotated[str | None, Option(metavar="URL", help="Post the verdict and what changed to this chat webhook.")]
Judge = Annotated[bool | None, Option("--judge/--no-judge", help="Apply rubrics or not. Overrides noJudge.")]
MaxCost = Annotated[float | None, budget(metavar="USD", help="Stop at this many US dollars, judges included.")]
MaxDegraded = Annotated[
    float | None, gate(metavar="SHARE", help="The share, 0 to 1, that may be DEGRADED.", show_default="0")
]
MaxLatency = Annotated[str | None, gate(metavar="DURATION", help="The highest p95 latency, such as 800ms or 30s.")]
Baseline = Annotated[str | None, gate(metavar="RUN", help="Fail only on regressions from this run or report.json.")]
ReportOnly = Annotated[bool, gate("--no-fail-on-regression", help="Exit 0 if anything was scored.")]
target = partial(Option, "--target", "-t", metavar="NAME")
margin_option = partial(
    gate, metavar="SHARE", min=0, max=1, help="The largest difference in accuracy that does not matter."
)
rule_option = partial(
    gate, help="Fail on a broken case, if significantly worse, or unless shown to be within --margin."
)


def chosen_format(format: str) -> str:
    return format if format != "auto" else "summary" if sys.stdout.isatty() else "text"


class InputFlags(FlagGroup):
    paths: Paths = None
    config: ConfigPath = CONFIG
    judge: Judge = None


class OutputFlags(FlagGroup):
    db: DbPath = DB
    out: Annotated[
        Path | None,
        Option(metavar="DIR", file_okay=False, help="The folder for the reports.", show_default="results/<run id>/"),
    ] = None
    format: Annotated[Literal["auto", "summary", "text", "json"], Option("--format", help=FORMAT_HELP)] = "auto"
    log_format: LogFormat = "text"

    @property
    def json_logs(self) -> bool:
        return self.log_format == "json"

    def settings(self) -> dict[str, Any]:
        return {"db": self.db, "out": self.out}


class SelectionFlags(FlagGroup):
    tags: Annotated[list[str] | None, selection("--tag", metavar="NAME", help="Only with this tag. Repeatable.")] = None
    failure_classes: Annotated[
        list[str] | None, selection("--failure-class", metavar="NAME", help="Only of this class. Repeatable.")
    ] = None
    kind: Annotated[Literal["regression", "quality-gap"] | None, selection(help="Only suites of this kind.")] = None
    cases: Annotated[
        list[str] | None,
        selection("--case", metavar="NAME", help="Only this NAME or SUITE/NAME; * matches anything. Repeatable."),
    ] = None

    def settings(self) -> dict[str, Any]:
        lists = {name: value or () for name, value in vars(self).items() if name != "kind"}
        return {**lists, "kinds": (self.kind,) if self.kind else ()}


class GateFlags(FlagGroup):
    min_pass_rate: Annotated[float | None, gate(metavar="SHARE", help="The share, 0 to 1, that must pass.")] = None
    min_coverage: Annotated[float | None, gate(metavar="SHARE", help="The share, 0 to 1, that must be scored.")] = None
    max_degraded: MaxDegraded = None
    max_latency_p95: MaxLatency = None
    max_cost_per_case: Annotated[float | None, gate(metavar="USD", help="The highest mean cost of an attempt.")] = None

    def settings(self) -> dict[str, Any]:
        return {"gates": from_flags(Gates, **vars(self))}


class BaselineFlags(FlagGroup):
    baseline_rule: Annotated[BaselineRule, rule_option()] = "broken"
    margin: Annotated[float, margin_option()] = 0.05
    confirm: Annotated[int, gate(metavar="N", min=0, help="Ask failing cases N more times, to find flaky ones.")] = 0


class BudgetFlags(FlagGroup):
    max_cost: MaxCost = None
    max_tokens: Annotated[int | None, budget(metavar="N", help="Stop at this many tokens, judges included.")] = None
    max_time: Annotated[str | None, budget(metavar="DURATION", help="Stop after this long, such as 90s or 2h.")] = None

    def settings(self) -> dict[str, Any]:
        from runner.core.run import Budget

        return {"budget": from_flags(Budget, **vars(self))}


class ClusterFlags(FlagGroup):
    cluster: Annotated[str | None, elsewhere(metavar="ADDRESS", help="Run on this dask.distributed scheduler.")] = None
    workers: Annotated[int | None, elsewhere(metavar="N", min=1, help="Run on this many local processes.")] = None
