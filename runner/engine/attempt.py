"""An attempt is one case, sent to one target, once. An executor turns it into a result."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol
from uuid import uuid4

from runner.core import jsonio
from runner.core.clock import now_ms
from runner.core.conversation import AskedCase
from runner.core.outcome import Outcome, Result
from runner.core.reply import Ask, CallStats, Job
from runner.core.suite import Case, Suite


@dataclass(slots=True)
class Attempt:
    case_id: int
    suite: Suite
    case: Case
    target: str
    repeat: int = 1
    confirming: bool = False
    run: str = ""
    session: str = field(default_factory=lambda: str(uuid4()))  # some servers accept only a UUID
    turn: int | None = None  # its index, where `case` is one turn of a conversation
    job: Job | None = None
    call_stats: CallStats = field(default_factory=CallStats)
    warehouse: Mapping[str, str] = field(default_factory=dict)  # becomes `Ask.warehouse`
    stored: tuple[AskedCase, ...] = ()  # for --reuse: each turn of the same attempt in an earlier run

    @property
    def schema_digest(self) -> int | None:
        return zlib.crc32(jsonio.dumps(dict(self.warehouse))) if self.warehouse else None

    def ask(self) -> Ask:
        case, suite = self.case, self.suite
        return Ask(
            question=case.question,
            suite=suite.name,
            case=case.name,
            repeat=self.repeat,
            run=self.run,
            session=self.session,
            turn=self.turn,
            history=case.history,
            as_of=case.as_of,
            cube=suite.cube,
            space=suite.space,
            cellset_digest=case.cellset_digest,
            vars=case.vars,
            warehouse=self.warehouse,
            job=self.job,
            meter=self.call_stats,
        )

    def replied(self) -> None:
        """Called when the target has answered or failed, before the reply is scored."""

    def outcome(self, **fields: Any) -> Outcome:
        return Outcome(
            case_id=self.case_id,
            suite=self.suite.name,
            case=self.case.name,
            failure_class=self.case.failure_class,
            target=self.target,
            repeat=self.repeat,
            confirming=self.confirming,
            finished_at=fields.pop("finished_at", None) or now_ms(),
            waited_ms=round(self.call_stats.waited_ms, 3),
            calls=self.call_stats.calls,
            **fields,
        )


class Executor(Protocol):
    """Produces one target's results, by asking the agent or by reading an earlier run."""

    async def execute(self, attempt: Attempt) -> Result:
        """Return a result, and never raise: a fault becomes a DEGRADED result."""
