"""The result of one attempt, which is one case sent to one target once."""

from dataclasses import dataclass
from typing import Literal

from runner.core.reply import Reply
from runner.core.rubric import Judgement
from runner.core.suite import Row

Status = Literal["PASS", "FAIL", "DEGRADED", "SKIPPED"]
Cause = Literal["target", "judge", "reference"]

# The `reason` of a SKIPPED outcome. The user chose the first two; the others are gaps in the setup.
CASE_SKIPPED = "skip"
JUDGE_OFF = "judge-off"
JUDGE_MISSING = "judge-missing"
NO_REPLY = "no-reply"  # a rescore found no stored reply to the question
UNSUPPORTED = "unsupported"


@dataclass(frozen=True, slots=True)
class Mismatch:
    path: str
    message: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """One stored result without its trace. DEGRADED and SKIPPED outcomes explain themselves in `mismatches` too."""

    case_id: int  # the case's position in its run, in suite order
    suite: str
    case: str
    failure_class: str | None = None
    target: str
    repeat: int = 1

    status: Status
    cause: Cause | None = None
    reason: str | None = None  # the kind of fault, or why it was skipped
    mismatches: tuple[Mismatch, ...] = ()
    warnings: tuple[str, ...] = ()
    score: int | None = None
    violated_rule: str | None = None
    rubrics_not_applied: int = 0

    intent: str | None = None
    model: str | None = None
    answer: str | None = None  # or the refusal
    sql: str | None = None
    digest: int | None = None  # of the rows, else of the answer: shows drift without reading traces

    finished_at: int = 0  # epoch milliseconds
    duration_ms: float | None = None  # the agent's own time; None where it was never asked
    waited_ms: float = 0
    stall_ms: float | None = None  # the most of `duration_ms` that may be our own event loop running late
    first_token_ms: float | None = None
    calls: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    judge_tokens: int | None = None
    judge_cost: float | None = None

    replayed: bool = False  # stays out of latency and cost figures
    reused: bool = False  # its reply is from an earlier run, by --reuse; it is `replayed` too
    confirming: bool = False  # an extra attempt from --confirm, which stays out of accuracy
    stage: int | None = None  # in a load run; 0 is the warm-up
    lag_ms: float | None = None  # in a load run, from when it was due until it was sent
    streamed_tokens: int | None = None  # in a load run: `output_tokens`, or else the pieces of the streamed answer
    inter_token_ms: float | None = None  # in a load run, the mean time between those tokens
    deciding_turn: int | None = None  # in a conversation, the index of the turn that the verdict and answer are from
    turn_ms: tuple[float | None, ...] = ()  # the `duration_ms` of each turn that was asked


@dataclass(frozen=True, slots=True)
class Trace:
    """The bulky part of a result, read only on demand."""

    reply: Reply | None = None
    reference_rows: list[Row] | None = None  # what referenceSql or referenceQuery gave at the time
    judgements: tuple[Judgement, ...] = ()
    pruned: bool = False  # `prune` has dropped it
    # Where a case has several references: the one that `reference_rows` are from, which is the one that matched or
    # else the closest, and the rows of each. One that could not be run has None.
    reference_index: int = 0
    rows_by_reference: tuple[list[Row] | None, ...] = ()
    turns: tuple["Result", ...] = ()  # of a conversation; core/conversation.py reads them
    schema_digest: int | None = None  # of the schema that the agent was sent, if it was sent one


@dataclass(frozen=True, slots=True)
class Result:
    outcome: Outcome
    trace: Trace
    awaits_judge: bool = False  # the reply is stored, but no report counts it until it is judged


@dataclass(frozen=True, slots=True)
class Totals:
    passed: int = 0
    failed: int = 0
    degraded: int = 0
    skipped: int = 0

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.degraded + self.skipped
