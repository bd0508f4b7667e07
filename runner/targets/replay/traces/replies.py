"""The answers in a trace as recordings, each with its steps, or with the reason why it cannot be scored."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from runner.targets.replay.messages import exchanges, fields_of
from runner.targets.replay.recording import Recording
from runner.targets.replay.records import read_repeat
from runner.targets.replay.traces.answers import CandidateAnswer, SpanTree
from runner.targets.replay.traces.conventions import Span
from runner.targets.replay.traces.threads import conversation_of, threads_of

Step = dict[str, Any]

_NO_CONTENT = "the trace was recorded without message content, so it cannot be scored; turn on content capture"
_UNFINISHED = "the trace ends at a tool call, so the span with the answer is missing"


def read_trace(spans: Sequence[Span]) -> Iterator[tuple[Recording, str]]:
    """Each recording with the id of its conversation, from one trace's spans in the order that they started."""
    tree = SpanTree(spans)
    answers = tree.answers()

    def label(answer: CandidateAnswer, name: str) -> Any:
        anywhere = (span.labels[name] for span in spans if name in span.labels)
        found = tree.label(answer, name)
        return next(anywhere, None) if found is None and len(answers) == 1 else found

    for answer in answers:
        own = sorted(answer.spans, key=lambda span: span.start)
        timed = spans if len(answers) == 1 else own
        calls = _innermost([span for span in own if span.kind == "model"], tree)
        said = answer.speaker.said or ({"answer": ""} if _is_silent(answer.speaker) else {})
        fields: dict[str, Any] = said | {
            "steps": _steps(_outermost_tools(own, tree), calls),
            "model": next((span.model for span in (*answer.calls[::-1], *own) if span.model), None),
            "usage": _usage(calls) or _usage(own[:1]),
            "durationMs": max(0, max(span.end for span in timed) - timed[0].start) / 1e6,
        }
        history = _history(answer)
        recording = Recording(
            suite=str(label(answer, "suite") or ""),
            case=str(label(answer, "case") or ""),
            question=answer.question,
            repeat=read_repeat(label(answer, "repeat")),
            fields=fields,
            fault=_fault(answer, fields["steps"], list(tree.around(answer.speaker))),
            follows=tuple(turn["content"] for turn in history if turn["role"] == "user"),
            context={"history": history} if history else {},
        )
        yield recording, str(label(answer, "conversation") or "")


def _history(answer: CandidateAnswer) -> list[dict[str, str]]:
    """What was said before the question, where it was sent to the model."""
    earlier = list(exchanges((*answer.calls, answer.speaker)[0].inputs))
    if not earlier or earlier.pop()[0] != answer.question:
        return []
    turns = (
        turn for asked, said in earlier for turn in (("user", asked), ("assistant", fields_of(said).get("answer")))
    )
    return [{"role": role, "content": text} for role, text in turns if text]


def _fault(answer: CandidateAnswer, steps: Sequence[Step], around: Sequence[Span]) -> str | None:
    speaker = answer.speaker
    last = (speaker, *answer.calls)[-1]
    if last.error and answer.text and str(last.said.get("answer", "")).strip() == answer.text:
        return f"the recorded attempt had no reply: {last.error}"  # an agent passes on half a reply as its own
    if speaker.error or (not speaker.said and any(span.error for span in around)):
        return f"the recorded attempt had no reply: {next(span.error for span in around if span.error)}"
    blank = any(step["input"] is None and step.get("output") is None and not step.get("error") for step in steps)
    if blank or not (speaker.said or speaker.steps or _is_silent(speaker)):
        return next((span.damage for span in answer.spans if span.damage), _NO_CONTENT)
    return answer.fault or (None if speaker.said or _is_silent(speaker) else _UNFINISHED)


def _is_silent(call: Span) -> bool:
    """Whether the model is on record as having said nothing, which is its own failure."""
    parts = [part for message in call.outputs for part in message["parts"] or [{"content": message.get("content")}]]
    is_empty = any(isinstance(part, dict) and part.get("content") == "" for part in parts)
    return bool(call.question) and is_empty and not call.steps


def _innermost(calls: Sequence[Span], tree: SpanTree) -> list[Span]:
    """A call that two layers recorded counts once, by the inner span unless only the outer one has its content."""
    doubles = set()
    for call in calls:
        outer = next((span for span in list(tree.around(call))[1:] if span.kind not in ("other", "workflow")), None)
        if outer and outer.kind == "model":
            doubles.add(outer if call.outputs or not outer.outputs else call)
    return [call for call in calls if call not in doubles]


def _outermost_tools(spans: Sequence[Span], tree: SpanTree) -> list[Span]:
    """A tool that both its caller and its server recorded counts once."""

    def is_double(tool: Span) -> bool:
        outer = next((span for span in list(tree.around(tool))[1:] if span.kind != "other"), None)
        return bool(outer and outer.kind == "tool" and outer.steps and outer.steps[0]["tool"] == tool.steps[0]["tool"])

    return [span for span in spans if span.kind == "tool" and span.steps and not is_double(span)]


def _steps(tools: Sequence[Span], calls: Sequence[Span]) -> list[Step]:
    """From the tool spans, which know of errors. The messages add what those leave out, and tools with no span."""
    asked = list(_asked(calls))
    steps = []
    for tool in tools:
        [ran] = tool.steps
        known = _take(asked, ran)
        step = known | {name: value for name, value in ran.items() if value is not None}
        if isinstance(known.get("input"), dict) and not isinstance(ran["input"], dict):
            step["input"] = known["input"]  # LangChain records a lone argument without its name
        steps.append((tool.start, {"input": None, "tool": tool.name} | step))
    steps += [(time, step) for time, step in asked if not tools or step.keys() & {"output", "error"}]
    return [
        step for _, step in sorted(steps, key=lambda pair: pair[0]) if not str(step["tool"]).startswith("final_result")
    ]


def _asked(calls: Sequence[Span]) -> Iterator[tuple[int, Step]]:
    """Each tool call in the messages, once, after the time at which it was made."""
    seen: set[str] = set()
    for thread in threads_of(calls, is_one_turn=True):
        times = {step["id"]: call.end for call in thread for step in call.steps}
        steps = fields_of(conversation_of(thread))["steps"]
        for step in steps:
            if step["id"] in times or step["id"] not in seen:  # a handoff passes on the calls that were made so far
                yield times.get(step["id"], thread[0].start), step
        seen.update(step["id"] for step in steps)


def _take(asked: list[tuple[int, Step]], ran: Step) -> Step:
    """Remove and return the model's call that this span carried out."""
    for names in (("id", "tool"), ("tool", "input"), ("tool",)) if ran["tool"] else (("id",),):
        for place, (_, step) in enumerate(asked):
            if all(step[name] == ran[name] for name in names) and (ran["id"] or "id" not in names):
                return asked.pop(place)[1]
    return {}


def _usage(spans: Sequence[Span]) -> dict[str, int]:
    usage = Counter[str]()
    for span in spans:
        usage.update(span.usage)
    return dict(usage)
