"""The settings of the gates, and their result. The gates themselves are in runner/gates/."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pydantic import NonNegativeFloat

from runner.core.spec import OptionSpec, Seconds, Share

BaselineRule = Literal["broken", "worse", "margin"]

# Exit statuses.
AGENT_FAILED = 1
UNTRUSTED = 2
INTERRUPTED = 130


class Gates(OptionSpec):
    """Set in the config, by flags, or in a suite, whose values win for that suite."""

    min_pass_rate: Share | None = None
    min_coverage: Share | None = None
    max_degraded: Share | None = None
    max_latency_p95: Seconds | None = None
    max_cost_per_case: NonNegativeFloat | None = None


@dataclass(frozen=True, slots=True)
class FailedGate:
    """`exit_code` is 1 where the agent is at fault, and 2 where the result cannot be trusted."""

    gate: str
    message: str
    exit_code: int
    suite: str | None = None
    target: str | None = None


Breach = FailedGate  # the name under which it was released


@dataclass(frozen=True, slots=True)
class GateResult:
    exit_code: int
    breaches: tuple[FailedGate, ...] = ()
    notes: tuple[str, ...] = ()


def exit_code(failed: Iterable[FailedGate]) -> int:
    """A proven failure of the agent (1) outranks a result that cannot be trusted (2)."""
    return min((gate.exit_code for gate in failed), default=0)


def is_excused(passed: int, repeats: int, confirming_passed: int, confirm: int) -> bool:
    """Whether `--confirm` shows a failing case to be flaky. Every attempt votes, and the extra ones break a tie."""
    lead = 2 * (passed + confirming_passed) - (repeats + confirm)
    return confirm > 0 and (lead > 0 or (lead == 0 and 2 * confirming_passed > confirm))
