"""Arguments and options that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import ValidationError
from typer import Argument, Option

from runner.core.errors import EvalError
from runner.core.spec import Spec

S = TypeVar("S", bound=Spec)

CONFIG = Path("evals.yaml")
DB = Path("results/evals.db")

RunName = Annotated[str, Argument(metavar="RUN", help="A run's id, a label, or latest.")]
Paths = Annotated[
    list[Path] | None, Argument(metavar="[PATH]...", help="Suite files or folders.", show_default="suites/")
]
ConfigPath = Annotated[Path, Option("--config", "-c", help="The config file.")]
DbPath = Annotated[Path, Option("--db", help="The database of runs.")]
Out = Annotated[Path | None, Option(help="The folder for the reports.", show_default="results/<run id>/")]
Format = Annotated[Literal["text", "json"], Option("--format", help="How to print the result.")]
LogFormat = Annotated[Literal["text", "json"], Option(help="How to write logs to standard error.")]
Labels = Annotated[list[str] | None, Option("--label", help="Label the run; a label can stand for RUN. Repeatable.")]
Repeats = Annotated[int, Option(min=1, help="Ask each case this many times.")]
Judge = Annotated[bool | None, Option("--judge/--no-judge", help="Apply rubrics, or not, whatever noJudge says.")]

_SELECT = "Selecting cases"
Tags = Annotated[list[str] | None, Option("--tag", help="Only with this tag. Repeatable.", rich_help_panel=_SELECT)]
FailureClasses = Annotated[
    list[str] | None, Option("--failure-class", help="Only of this class. Repeatable.", rich_help_panel=_SELECT)
]
KindFilter = Annotated[
    Literal["regression", "quality-gap"] | None, Option(help="Only suites of this kind.", rich_help_panel=_SELECT)
]
Cases = Annotated[
    list[str] | None,
    Option("--case", help="Only this NAME or SUITE/NAME; * matches anything. Repeatable.", rich_help_panel=_SELECT),
]

_BUDGET = "Budget"
MaxCost = Annotated[
    float | None, Option(help="Stop at this many US dollars, judges included.", rich_help_panel=_BUDGET)
]
MaxTokens = Annotated[int | None, Option(help="Stop at this many tokens, judges included.", rich_help_panel=_BUDGET)]
MaxTime = Annotated[str | None, Option(metavar="DURATION", help="Stop after this long.", rich_help_panel=_BUDGET)]

_ELSEWHERE = "Running elsewhere"
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this dask.distributed scheduler.", rich_help_panel=_ELSEWHERE)
]
Workers = Annotated[int | None, Option(min=1, help="Run on this many local processes.", rich_help_panel=_ELSEWHERE)]

_GATES = "Gates"
MinPassRate = Annotated[
    float | None, Option(help="Let cases fail while this share, 0 to 1, passes.", rich_help_panel=_GATES)
]
MinCoverage = Annotated[float | None, Option(help="The least share that must be scored.", rich_help_panel=_GATES)]
MaxDegraded = Annotated[float | None, Option(help="The share that may be DEGRADED.", rich_help_panel=_GATES)]
MaxLatency = Annotated[str | None, Option(metavar="DURATION", help="The highest p95 latency.", rich_help_panel=_GATES)]
MaxCostPerCase = Annotated[float | None, Option(help="The highest mean cost in US dollars.", rich_help_panel=_GATES)]
Baseline = Annotated[
    str | None, Option(metavar="RUN", help="Fail only against this run, label or report.json.", rich_help_panel=_GATES)
]
BaselineRuleOption = Annotated[
    Literal["broken", "worse", "margin"],
    Option(
        help="Fail on a broken case, when significantly worse, or unless shown to be within --margin.",
        rich_help_panel=_GATES,
    ),
]
Confirm = Annotated[
    int, Option(min=0, help="Ask failing cases this many more times, to find flaky ones.", rich_help_panel=_GATES)
]
Margin = Annotated[
    float, Option(min=0, max=1, help="The difference in accuracy that does not matter.", rich_help_panel=_GATES)
]


def from_flags(model: type[S], **flags: object) -> S:
    """Check flags by the rules that the same settings have in a file."""
    try:
        return model.model_validate({name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        why = first["msg"].removeprefix("Value error, ")
        raise EvalError(f"--{str(first['loc'][0]).replace('_', '-')}: {why}") from error
