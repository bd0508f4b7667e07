"""Figures as people read them, the same in a gate's message as in a report."""

from collections.abc import Iterable
from itertools import islice

from runner.core.text import clip, count
from runner.stats.intervals import Interval

UNKNOWN = "-"


def percent(share: float | None) -> str:
    """Rounding never turns a near miss into 100%, nor a rare event into 0%."""
    if share is None:
        return UNKNOWN
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"


def percent_range(interval: Interval | None) -> str:
    return UNKNOWN if interval is None else f"{interval[0] * 100:.1f}–{interval[1] * 100:.1f}%"


def points(difference: float) -> str:
    return f"{round(difference * 100, 1) or 0.0:+.1f}"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def duration(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    if ms < 1000:
        return f"{ms:.0f}ms"
    if ms < 120_000:
        return f"{ms / 1000:.1f}s"
    return f"{ms / 60_000:.1f}m" if ms < 7_200_000 else f"{ms / 3_600_000:.1f}h"


def money(dollars: float | None) -> str:
    if dollars is None:
        return UNKNOWN
    return f"${dollars:,.{2 if dollars >= 1 or dollars == 0 else 4 if dollars >= 0.001 else 6}f}"


def too_many_degraded(degraded: int, total: int, allowed: float) -> str:
    limit = f"at most {percent(allowed)}" if allowed else "none"
    return f"{degraded:,} of {count(total, 'attempt')} DEGRADED, and {limit} may be"


def some(names: Iterable[str], shown: int = 3) -> tuple[int, str]:
    """How many names there are, and the first few of them."""
    rest = iter(names)
    first = [clip(name, 80) for name in islice(rest, shown)]
    more = sum(1 for _ in rest)
    return len(first) + more, ", ".join(first) + (f" and {more:,} more" if more else "")
