"""What an audit finds."""

from dataclasses import dataclass, field
from typing import Literal

from runner.core.explanation import FailureCause

Code = Literal["BROKEN", "EMPTY", "TIED_LIMIT", "MOVING_CLOCK", "DUPLICATE", "BLIND"]


@dataclass(frozen=True, slots=True)
class Weakness:
    code: Code
    message: str
    cause: FailureCause | None = None  # for BLIND, as `sql` is
    sql: str | None = None  # a wrong query that the case passes


@dataclass(slots=True)
class AuditedCase:
    suite: str
    name: str
    file: str
    line: int
    weaknesses: list[Weakness] = field(default_factory=list)
    unfinished: list[str] = field(default_factory=list)  # why not all of it was audited


@dataclass(slots=True)
class Audit:
    """It grows as the audit goes on, so it serves as the progress too."""

    cases: int
    with_references: int  # the cases that have a referenceSql, in which mistakes can be made
    done: int = 0
    mistakes: int = 0  # that were tried
    flagged: list[AuditedCase] = field(default_factory=list)
    outage: bool = False
