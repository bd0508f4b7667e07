"""The checks that a case can ask for. Every module in this folder is imported, so there is no list to edit."""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from runner.core.errors import Fault
from runner.core.outcome import Mismatch
from runner.core.reply import Reply
from runner.core.suite import CHECK_FIELDS, Case, Row
from runner.scoring.references import Reference
from runner.scoring.verdict import PASSED, Verdict
from runner.warehouse import Warehouses

if TYPE_CHECKING:
    from runner.scoring.checks.custom import CustomChecks


class CheckContext(NamedTuple):
    """What a check may need besides the case and the reply."""

    duration_ms: float | None
    reference: Reference | None
    warehouses: Warehouses
    custom: "CustomChecks"
    so_far: Verdict = PASSED  # what the earlier checks found

    def expected_rows(self, case: Case) -> Sequence[Row] | None:
        """For a late check: the written rows, or those of the reference that the reply matched or came closest to."""
        return self.so_far.reference_rows if case.expected_rows is None else case.expected_rows


# A check yields what is wrong, or returns a verdict. One that waits or parses SQL is async, and returns a verdict.
Check = Callable[[Case, Reply, CheckContext], Iterable[Mismatch] | Verdict | Awaitable[Verdict]]

_registered: list[tuple[tuple[bool, int], tuple[str, ...], Check]] = []


def check(*fields: str, late: bool = False) -> Callable[[Check], Check]:
    """Run a function for each case that sets one of `fields`. Checks run in field order, with the late ones last."""
    if not set(fields) <= set(CHECK_FIELDS):
        raise TypeError(f"declare {', '.join(fields)} in Case with Trait.CHECK")

    def register(function: Check) -> Check:
        _registered.append(((late, CHECK_FIELDS.index(fields[0])), fields, function))
        _registered.sort(key=lambda entry: entry[0])
        return function

    return register


@cache
def checks_for(fields: frozenset[str]) -> tuple[Check, ...]:
    """The checks for a case that sets these fields. A field that nothing checks is a fault, so that it cannot pass."""
    if unchecked := fields.difference(*(own for _, own, _ in _registered)):
        raise Fault(f"no check is registered for {', '.join(sorted(unchecked))}", "crash")
    return tuple(function for _, own, function in _registered if fields.intersection(own))


for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
