"""A run's plan and its stored status."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import Field, PositiveFloat, PositiveInt

from runner.core.errors import EvalError
from runner.core.gates import BaselineRule, GateResult, Gates
from runner.core.load import LoadPlan
from runner.core.outcome import Totals
from runner.core.overlay import overlay
from runner.core.rubric import Rubric
from runner.core.spec import OptionSpec, Seconds, Share, Spec
from runner.core.suite import Suite

RunStatus = Literal["running", "completed", "interrupted", "cancelled"]
Mode = Literal["accuracy", "rescore", "load"]


class Budget(OptionSpec):
    """Caps on one run. Cost and tokens count agent and judge together."""

    max_cost: PositiveFloat | None = None
    max_tokens: PositiveInt | None = None
    max_time: Seconds | None = None


class Shard(Spec):
    index: PositiveInt
    count: PositiveInt
    sweep: str  # a digest of all the cases and settings, equal in the shards of one sweep


class Plan(Spec):
    """Everything except the cases that is needed to finish, gate and explain a run. It contains no secret."""

    suites: tuple[Suite, ...]
    targets: tuple[str, ...]
    repeats: PositiveInt = 1
    paths: tuple[str, ...] = ()  # from the config's folder
    subsets: tuple[str, ...] = ()  # the suites of which a filter or sample left some cases out
    config: dict[str, Any] = Field(default_factory=dict)  # the parts in use, as `Config.written` gives them
    setting_digests: dict[str, str] = Field(default_factory=dict)  # they show a change in a variable's value too
    prompts: dict[str, dict[str, str]] = Field(default_factory=dict)  # by target: system prompt, tool descriptions
    rubrics: dict[str, Rubric] = Field(default_factory=dict)
    no_judge: bool = False
    judge_flag: bool | None = None  # --judge or --no-judge, if either was given
    explain: bool = False  # its failures are explained when it ends

    gates: Gates = Gates()  # the config's, overridden by `gate_flags`
    gate_flags: Gates | None = None  # None in a run from before flags were kept apart
    fail_on_regression: bool = True
    baseline: str | None = None  # a run's id or the path of a report.json, perhaps with :TARGET
    baseline_rule: BaselineRule = "broken"
    margin: Share = 0.05
    confirm: int = 0

    budget: Budget = Budget()
    config_budget: Budget = Budget()  # before flags, so that a resumed run can tell which caps were edited since
    shard: Shard | None = None
    nightly: bool = False  # its reports include the comparison and the failure bundle
    source: str | None = None  # the run whose replies a rescore reads
    only_degraded: bool = False
    reuse: str | None = None  # the run whose replies are taken where nothing that shapes them has changed
    load: LoadPlan | None = None  # set only in a load run

    def with_gate_flags(self, flags: Gates) -> "Plan":
        """The one way in which a gate flag reaches a plan. A flag that would gate nothing is refused."""
        given = flags.model_dump(exclude_none=True, exclude={"max_degraded"})
        if given and not self.load and all(suite.kind != "regression" for suite in self.suites):
            raise EvalError(f"{next(iter(given))} applies to regression suites, and none is selected")
        kept = self.gates if self.gate_flags is None else self.gate_flags  # any gate of an older run may be a flag
        update: dict[str, object] = {"gates": overlay(self.gates, flags), "gate_flags": overlay(kept, flags)}
        if self.load and flags.min_pass_rate is not None:  # it takes the place of --min-accuracy
            update["load"] = self.load.model_copy(update={"min_accuracy": None})
        return self.model_copy(update=update)

    def require_load(self) -> LoadPlan:
        assert self.load, "this is not the plan of a load run"
        return self.load


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    key: int  # joins tables within one database; `id` is the name that people see
    id: str
    mode: Mode
    status: RunStatus
    plan: Plan
    case_count: int
    attempt_count: int = 0  # planned, over all its targets and repeats
    labels: tuple[str, ...] = ()
    archived: bool = False
    git_commit: str | None = None
    started_at: int  # epoch milliseconds
    finished_at: int | None = None
    stop_reason: str | None = None  # why it did not complete
    decision: GateResult | None = None

    def missing(self, totals: Totals) -> int:
        """The planned attempts that have no result. A load run plans none."""
        return 0 if self.plan.load else max(0, self.attempt_count - totals.total)


class CaseRecord(NamedTuple):
    """A case as JSON, beside the few fields that select and order it. Decode `body` with `Case.model_validate_json`."""

    id: int  # counts from 0 through all the suites read
    suite: str
    name: str
    failure_class: str | None
    tags: tuple[str, ...]
    turn: float  # its position in its suite, from 0 to 1; sorting by this interleaves the suites
    body: bytes
    warehouse: str | None = None  # where its referenceSql runs
    judges: tuple[str, ...] = ()  # those that its rubrics name
    targets: tuple[str, ...] = ()  # the only ones that it is planned for; empty means all
    skipped: bool = False
    clear_digest: str | None = None  # where `body` has a secret masked, the digest of its definition before that

    def is_for(self, *targets: str) -> bool:
        """Whether it is planned for any of these."""
        return not self.targets or any(target in self.targets for target in targets)
