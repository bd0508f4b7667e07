"""What a target is asked, and what it answers."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from time import perf_counter
from typing import Any, Protocol, runtime_checkable

from runner.core import jsonio
from runner.core.errors import Fault
from runner.core.exchange import Exchange
from runner.core.suite import Cube, Row, Turn


@dataclass(frozen=True, slots=True)
class StreamTiming:
    """The streamed replies of one attempt. An agent that uses tools has several."""

    replies: int = 0
    pieces: int = 0
    milliseconds: float = 0  # from the first piece of each reply to its last

    def plus(self, pieces: int, milliseconds: float) -> "StreamTiming":
        return StreamTiming(self.replies + 1, self.pieces + pieces, self.milliseconds + milliseconds)


@dataclass(slots=True)
class CallStats:
    """Counts one attempt's requests as they are made, so that the counts survive a failure."""

    calls: int = 0
    failed_calls: int = 0
    waited_ms: float = 0  # time in rate limits, backoff and retried calls, which is not the agent's latency
    handling_ms: float = 0  # our own time reading replies that had arrived, which is not the agent's latency either
    received_at: float | None = None  # when the latest reply had arrived, by `perf_counter`
    usage: "Usage | None" = None  # kept by a target that makes several calls, in case a later one fails
    stream: StreamTiming | None = None
    exchanges: list[Exchange] | None = None  # a list only for `evalrunner ask`, and then the target adds to it

    @property
    def engaged(self) -> bool:
        """Whether the agent is working on the question, so that cancelling now would waste that work."""
        return self.calls > self.failed_calls

    def handled(self, received_at: float) -> None:
        """Note that the time since a reply arrived was ours."""
        self.received_at = received_at
        self.handling_ms += (perf_counter() - received_at) * 1000

    def record(self, to: str, request: Any, status: str, reply: Any, *, failed: bool = False) -> None:
        """Keep an exchange, if they are being kept. `reply` is bytes, text or data."""
        if self.exchanges is not None:
            raw = reply.encode(errors="replace") if isinstance(reply, str) else reply
            raw = raw if isinstance(raw, bytes | bytearray) else jsonio.dumps(raw)
            self.exchanges.append(Exchange(to, request, status=status, reply=bytearray(raw), failed=failed))

    def reset(self) -> None:
        for each in fields(self):
            setattr(self, each.name, each.default)


@dataclass(frozen=True, slots=True)
class Job:
    """For a service with background jobs: the id of the job that an earlier try began, and how to save a new id."""

    id: str | None
    remember: Callable[[str], Awaitable[None]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Ask:
    """All that an agent may know of a case. Expectations and notes are left out, so no target can leak them."""

    question: str
    suite: str
    case: str
    repeat: int = 1
    run: str = ""  # the id of the run
    session: str = ""  # new for every attempt, and the same for all its turns
    turn: int | None = None  # its index, in a conversation
    history: tuple[Turn, ...] = ()
    as_of: datetime | None = None
    cube: Cube | None = None
    space: str | None = None
    cellset_digest: str | None = None
    vars: dict[str, Any] = field(default_factory=dict)
    warehouse: Mapping[str, str] = field(default_factory=dict)  # its `schema` and `dialect`, if the target uses them
    job: Job | None = None
    meter: CallStats = field(default_factory=CallStats)  # the released name, which the constructor must keep

    @property
    def call_stats(self) -> CallStats:
        return self.meter


@dataclass(frozen=True, slots=True)
class Step:
    tool: str
    input: Any = None
    output: Any = None
    error: str | None = None


class UnstatedCount(int):
    """The 0 of a count that was left out, which is unknown and must not be priced as free."""


_UNSTATED = UnstatedCount()


@dataclass(frozen=True, slots=True)
class Usage:
    """`input_tokens` includes the cached ones, and `output_tokens` the reasoning, for every provider."""

    input_tokens: int = _UNSTATED
    output_tokens: int = _UNSTATED
    cached_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    """An agent's answer with its trace. Steps count from 1, and the answer is the step after the last."""

    answer: str | None = None
    rows: list[Row] | None = None
    sql: str | None = None  # the query that answers the question
    refusal: str | None = None
    intent: str | None = None
    chart: str | None = None  # its type, such as "bar" or "map"
    steps: tuple[Step, ...] = ()
    steps_unknown: bool = False  # the agent gave no trace, which is not the same as having taken no step
    model: str | None = None
    session: str | None = None  # the agent's own id for the conversation, which later turns send back
    usage: Usage | None = None
    cost: float | None = None  # US dollars; None is unknown, never free
    failure: str | None = None  # the agent's own failure to answer, such as running out of steps: a FAIL
    warnings: tuple[str, ...] = ()  # what a reader of its result should know about how it arrived
    rows_truncated: bool = False  # `rows` is part of the result, and must not be compared as the whole
    first_token_ms: float | None = None
    duration_ms: float | None = None  # where the target knows better than our clock, as for a polled job
    stall_ms: float = 0.0  # how much of its time may have been our own event loop running late
    replayed: bool = False
    recorded_status: str | None = None  # of a stored reply that is scored again, since its secrets are masked now
    ran_sql: bool = False  # `rows` or `sql_error` came from `runSql`, and not from the agent
    sql_error: str | None = None  # why its SQL gave no rows, where the agent is to blame: a FAIL

    @property
    def actual_intent(self) -> str:
        if self.intent:
            return self.intent.strip().upper()
        if self.refusal:
            return "REFUSED"
        return "QUERY" if self.rows is not None or (self.ran_sql and self.sql) else "INSIGHT"


class PossibleOutage(Fault):
    """The agent failed in a way that an outage would also explain, and the case's `referenceQuery` can tell which.

    `settle` takes that query, if there is one. It returns the reply if the agent is to blame, or else raises `Fault`.
    """

    def __init__(self, message: str, settle: Callable[[dict[str, Any] | None], Awaitable[Reply]]) -> None:
        super().__init__(message, "server")
        self.settle = settle


class Target(Protocol):
    async def ask(self, ask: Ask) -> Reply:
        """Answer within a deadline, or raise `Fault`."""


@runtime_checkable
class QueryRunner(Protocol):
    """A target that can also run a case's `referenceQuery`."""

    async def run_query(self, query: dict[str, Any], cube: Cube | None) -> list[Row]:
        """Return the whole result within a deadline, or raise `Fault`."""
