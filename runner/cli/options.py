"""Arguments and options that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import ValidationError
from typer import Argument, Option

from runner.cli._usage import reworded
from runner.core.errors import EvalError
from runner.core.gates import BaselineRule
from runner.core.spec import Spec

S = TypeVar("S", bound=Spec)

CONFIG = Path("evals.yaml")
DB = Path("results/evals.db")

RunName = Annotated[str, Argument(metavar="RUN", help="A run's id, a label, or latest.")]
Paths = Annotated[list[Path] | None, Argument(metavar="PATH", help="Suite files or folders.", show_default="suites/")]
ConfigPath = Annotated[Path, Option("--config", "-c", metavar="FILE", help="The config file.")]
DbPath = Annotated[Path, Option("--db", metavar="FILE", dir_okay=False, help="The database of runs.")]
Out = Annotated[
    Path | None,
    Option(metavar="DIR", file_okay=False, help="The folder for the reports.", show_default="results/<run id>/"),
]
Format = Annotated[Literal["text", "json"], Option("--format", help="How to print the result.")]
LogFormat = Annotated[Literal["text", "json"], Option(help="How to write logs to standard error.")]
Labels = Annotated[
    list[str] | None, Option("--label", metavar="LABEL", help="Label the run; a label can stand for RUN. Repeatable.")
]
Repeats = Annotated[int, Option(min=1, help="Ask each case this many times.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the plan, its time and its cost; send nothing.")]
Judge = Annotated[
    bool | None, Option("--judge/--no-judge", help="Apply rubrics, or not, whatever the config's noJudge says.")
]

SELECT = "Selecting cases"
Tags = Annotated[list[str] | None, Option("--tag", help="Only with this tag. Repeatable.", rich_help_panel=SELECT)]
FailureClasses = Annotated[
    list[str] | None, Option("--failure-class", help="Only of this class. Repeatable.", rich_help_panel=SELECT)
]
KindFilter = Annotated[
    Literal["regression", "quality-gap"] | None, Option(help="Only suites of this kind.", rich_help_panel=SELECT)
]
Cases = Annotated[
    list[str] | None,
    Option("--case", help="Only this NAME or SUITE/NAME; * matches anything. Repeatable.", rich_help_panel=SELECT),
]

BUDGET = "Budget"
MaxCost = Annotated[
    float | None, Option(metavar="USD", help="Stop at this many US dollars, judges included.", rich_help_panel=BUDGET)
]
MaxTokens = Annotated[int | None, Option(help="Stop at this many tokens, judges included.", rich_help_panel=BUDGET)]
MaxTime = Annotated[
    str | None, Option(metavar="DURATION", help="Stop after this long, such as 90s or 2h.", rich_help_panel=BUDGET)
]

ELSEWHERE = "Running elsewhere"
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this dask.distributed scheduler.", rich_help_panel=ELSEWHERE)
]
Workers = Annotated[int | None, Option(min=1, help="Run on this many local processes.", rich_help_panel=ELSEWHERE)]

GATES = "Gates"
MinPassRate = Annotated[
    float | None,
    Option(metavar="SHARE", help="Let cases fail while this share, 0 to 1, passes.", rich_help_panel=GATES),
]
MinCoverage = Annotated[
    float | None, Option(metavar="SHARE", help="The least share, 0 to 1, that must be scored.", rich_help_panel=GATES)
]
MaxDegraded = Annotated[
    float | None,
    Option(metavar="SHARE", help="The share, 0 to 1, that may be DEGRADED.", show_default="0", rich_help_panel=GATES),
]
MaxLatency = Annotated[
    str | None, Option(metavar="DURATION", help="The highest p95 latency, such as 800ms or 30s.", rich_help_panel=GATES)
]
MaxCostPerCase = Annotated[
    float | None, Option(metavar="USD", help="The highest mean cost of an attempt.", rich_help_panel=GATES)
]
Baseline = Annotated[
    str | None,
    Option(
        metavar="RUN", help="Fail only on what regressed since this run, label or report.json.", rich_help_panel=GATES
    ),
]
BaselineRuleOption = Annotated[
    BaselineRule,
    Option(
        help="Fail on a broken case, when significantly worse, or unless shown to be within --margin.",
        rich_help_panel=GATES,
    ),
]
Confirm = Annotated[
    int, Option(min=0, help="Ask failing cases this many more times, to find flaky ones.", rich_help_panel=GATES)
]
Margin = Annotated[
    float,
    Option(
        metavar="SHARE", min=0, max=1, help="The difference in accuracy that does not matter.", rich_help_panel=GATES
    ),
]


def from_flags(model: type[S], **flags: object) -> S:
    """Check flags by the rules that the same settings have in a file."""
    try:
        return model.model_validate({name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise EvalError(f"--{str(first['loc'][0]).replace('_', '-')}: {reworded(first['msg'])}") from error
