"""A user's own checks, named as `module:attribute`."""

import copy
import inspect
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from runner.core.errors import EvalError, Fault
from runner.core.outcome import Mismatch
from runner.core.reply import Reply
from runner.core.suite import Case, CheckCall, Row
from runner.core.text import clip
from runner.loading import usercode
from runner.scoring.checks import CheckContext, check
from runner.scoring.verdict import PASSED, Verdict, degraded, judged

DEADLINE_SECONDS = 60
AT_ONCE = 32


@check("check", late=True)
async def custom_checks(case: Case, reply: Reply, context: CheckContext) -> Verdict:
    verdict = PASSED
    for call in case.check_calls:
        try:
            verdict += judged(await context.custom.run(call, case, reply, context))
        except Fault as fault:
            verdict += degraded("check", fault)
    return verdict


class CustomChecks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._found: dict[tuple[str, ...], usercode.Function | str] = {}  # or why it could not be found
        self._slots = anyio.Semaphore(AT_ONCE)

    async def run(self, call: CheckCall, case: Case, reply: Reply, context: CheckContext) -> list[Mismatch]:
        """Raise `Fault` if the check itself is broken."""
        # The check gets a copy, because sorting the rows in place would change what is stored.
        reply = replace(reply, rows=None if reply.rows is None else [dict(row) for row in reply.rows])
        async with self._slots:
            with anyio.move_on_after(DEADLINE_SECONDS):
                function, arguments = await self._find(call), copy.deepcopy(call.arguments)
                if usercode.wants_rows(function):
                    arguments[usercode.EXPECTED_ROWS] = _expected_rows(call, case, context)
                return await self._run(call.function, partial(function, **arguments), case, reply)
        raise Fault(f"{call.function} did not finish in {DEADLINE_SECONDS} s", "timeout")

    async def _find(self, call: CheckCall) -> usercode.Function:
        key = (call.function, *call.arguments)
        if key not in self._found:
            try:
                self._found[key] = await usercode.call(usercode.find_check, call.function, self._folder, call.arguments)
            except EvalError as error:
                self._found[key] = str(error)
        found = self._found[key]
        if isinstance(found, str):
            raise Fault(found, "crash")
        return found

    async def _run(self, name: str, function: usercode.Function, case: Case, reply: Reply) -> list[Mismatch]:
        try:
            result = await usercode.run(name, _run_to_end, function, case, reply)
        except Fault as fault:
            if not isinstance(fault.__cause__, AssertionError):
                raise
            result = str(fault.__cause__) or usercode.describe(fault.__cause__)
        return _mismatches(name, result)


def _expected_rows(call: CheckCall, case: Case, context: CheckContext) -> list[Row] | None:
    """A copy of the case's rows, or of those of the reference that the reply matched. None if it has neither."""
    rows = context.expected_rows(case)
    if rows is None and (case.reference_sql or case.reference_query):
        raise Fault(f"{call.function} needs expected_rows, and the reference gave none", "request")
    return None if rows is None else [dict(row) for row in rows]


async def _run_to_end(function: usercode.Function, case: Case, reply: Reply) -> Any:
    """A generator runs only as it is read, so read all of it here, within the timeout."""
    result = await usercode.call(function, case, reply)
    if inspect.isasyncgen(result):
        return [each async for each in result]
    return await usercode.call(list, result) if inspect.isgenerator(result) else result


def _mismatches(name: str, result: Any) -> list[Mismatch]:
    if result is None or isinstance(result, re.Match):
        return []
    if type(result).__name__ in ("bool", "bool_"):  # NumPy has a type of its own
        return [] if result else [Mismatch("check", f"{name} returned False")]
    items: Iterable[Any] = result if isinstance(result, list | tuple) else [result]
    if not all(isinstance(item, str | Mismatch) for item in items):
        wanted = "None, True, False, a message, a Mismatch or a list of them"
        raise Fault(f"{name} returned {clip(repr(result))}, not {wanted}", "crash")
    return [Mismatch("check", clip(item, 1000)) if isinstance(item, str) else item for item in items if item]
