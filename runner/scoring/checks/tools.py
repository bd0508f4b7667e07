"""Checks on the trace: which tools were called, with what, in which order, and how long it all took."""

from collections.abc import Iterator, Sequence
from typing import Any

from runner.core import jsonio
from runner.core.columns import near_miss
from runner.core.outcome import Mismatch
from runner.core.reply import Reply, Step
from runner.core.suite import Case, ToolCall
from runner.core.text import clip, loosely
from runner.scoring.checks import CheckContext, check
from runner.scoring.rows.cells import EXACT, as_text, read_cell
from runner.scoring.rows.matching import largest_matching
from runner.scoring.verdict import PASSED, Verdict, judged, skipped


@check("expected_tools")
def expected_tools(case: Case, reply: Reply, context: CheckContext) -> Iterator[Mismatch]:
    """Each expected call needs a step of its own that did not fail. Any other step may come between."""
    calls = case.expected_tools
    options = [
        sum(1 << place for place, step in enumerate(reply.steps) if not step.error and _is_call(step, call))
        for call in calls
    ]
    found = largest_matching(options)
    for place, call in enumerate(calls):
        if place not in found:
            wanted = "another call" if options[place] else "a call"
            yield Mismatch("steps", f"expected {wanted} to {_describe(call)}, {_instead(call, reply.steps)}")
    if len(found) == len(calls) and case.tool_order_matters and not _in_order(options):
        wanted = ", ".join(call.tool for call in calls)
        yield Mismatch("steps", f"expected calls in the order {wanted}, got {_tools(reply.steps)}")


@check("forbidden_tools")
def forbidden_tools(case: Case, reply: Reply, context: CheckContext) -> Iterator[Mismatch]:
    """A forbidden call counts even if it failed: the agent tried."""
    for call in case.forbidden_tools:
        number = next((number for number, step in enumerate(reply.steps, 1) if _is_call(step, call)), None)
        if number:
            yield Mismatch("steps", f"expected no call to {_describe(call)}, got one at step {number}")


@check("forbidden_tools")
def misspelt_tools(case: Case, reply: Reply, context: CheckContext) -> Verdict:
    """A misspelt name forbids nothing, and only a trace can show that."""
    named = {call.tool for call in (*case.forbidden_tools, *case.expected_tools)}
    called = {step.tool for step in reply.steps}
    doubts = tuple(
        f'forbiddenTools names "{call.tool}", and the agent called "{clip(near)}"; if that is meant, correct the name'
        for call in case.forbidden_tools
        if call.tool not in called and (near := near_miss(call.tool, called - named, 0.8))
    )
    return Verdict(warnings=doubts) if doubts else PASSED


@check("max_steps")
def step_count(case: Case, reply: Reply, context: CheckContext) -> Iterator[Mismatch]:
    if case.max_steps is not None and len(reply.steps) > case.max_steps:
        yield Mismatch("steps", f"expected at most {case.max_steps} step(s), got {len(reply.steps)}")


@check("forbidden_tools", "max_steps", late=True)
def steps_are_known(case: Case, reply: Reply, context: CheckContext) -> Verdict:
    why = 'forbiddenTools and maxSteps cannot be checked: the reply has no "steps"; give [] if no tool was called'
    return skipped("steps", why) if reply.steps_unknown else PASSED


@check("max_duration", late=True)
def duration(case: Case, reply: Reply, context: CheckContext) -> Verdict:
    took_ms, limit = reply.duration_ms if reply.replayed else context.duration_ms, case.max_duration or 0
    if took_ms is None:
        return skipped("duration", "maxDuration cannot be checked: the time that this reply took is not known")
    slow = Mismatch("duration", f"expected at most {limit:g} s, took {took_ms / 1000:.3f} s")
    if took_ms - reply.stall_ms <= limit * 1000 < took_ms:
        why = f"{slow.message}, but evalrunner itself was held up for {reply.stall_ms / 1000:.3f} s meanwhile"
        return Verdict("DEGRADED", "reference", "stall", (Mismatch("duration", why),))
    return judged([slow] if took_ms > limit * 1000 else [])


def _in_order(options: Sequence[int]) -> bool:
    """Whether each call can be matched to a later step than the call before it. Each option is a bit set of steps."""
    later = -1
    for steps in options:
        left = steps & later
        if not left:
            return False
        later = -2 * (left & -left)  # every bit above the lowest that is left
    return True


def _is_call(step: Step, call: ToolCall) -> bool:
    if step.tool != call.tool:
        return False
    given = _decoded(step.input)
    if call.input and not _has(given, call.input):
        return False
    text = loosely(" ".join(_texts(given))) if call.input_contains else ""
    return all(loosely(wanted) in text for wanted in call.input_contains)


def _decoded(given: Any) -> Any:
    """Some agents report a tool's arguments as the JSON text that the model wrote."""
    try:
        return jsonio.loads(given) if isinstance(given, str) and given.lstrip().startswith("{") else given
    except ValueError:
        return given


def _has(given: Any, wanted: Any) -> bool:
    """Whether the input has these fields, at any depth. Values compare as cells do."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(key in given and _has(given[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(_has, given, wanted))
    return EXACT.matches(read_cell(wanted), read_cell(given))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    else:
        yield as_text(value)


def _describe(call: ToolCall) -> str:
    given = f" with {as_text(call.input)}" if call.input else ""
    containing = " and ".join(f'"{text}"' for text in call.input_contains)
    return call.tool + given + (f" containing {containing}" if containing else "")


def _instead(call: ToolCall, steps: Sequence[Step]) -> str:
    for number, step in reversed(list(enumerate(steps, 1))):
        if step.tool == call.tool and step.error and _is_call(step, call):
            return f"but step {number} failed: {clip(step.error)}"
        if step.tool == call.tool and not _is_call(step, call):
            return f"but step {number} had {clip(as_text(step.input))}"
    return f"got {_tools(steps)}"


def _tools(steps: Sequence[Step]) -> str:
    return clip(", ".join(step.tool for step in steps), 400) or "no steps"
