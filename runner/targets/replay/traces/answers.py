"""Finds the agent's own answer in a tree of spans, among those of its sub-agents, guardrails and retries."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from runner.targets.replay.messages import exchanges
from runner.targets.replay.traces.conventions import Span
from runner.targets.replay.traces.threads import threads_of

_CHECKS = re.compile(r"guard|moderat|safety|judge", re.IGNORECASE)
_VERDICT = re.compile(
    r'(un)?safe\W*|(?-i:(UN)?SAFE)\b.*|(ok|pass(ed)?|allow(ed)?|approved|valid)\W*|\{\s*"(is_?)?(safe|flagged|allowed)".*',
    re.IGNORECASE | re.DOTALL,
)
_FACT = re.compile(r"[A-Z]\w{3,}|\d[\d,.]*\d")  # a name or a figure
_SQL = re.compile(r"\bselect\b.*\bfrom\b|```sql", re.IGNORECASE | re.DOTALL)
_AMBIGUOUS = (
    "the trace has several replies and does not say which the user got; "
    "set gen_ai.output.messages or output.value on the span around them"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class CandidateAnswer:
    """A question and what came of it: an agent's run, or one model call with those that continue it."""

    question: str
    speaker: Span  # whose words are the answer
    calls: Sequence[Span]  # the model calls that led to the answer
    spans: Sequence[Span]  # all that was done for it
    agent: Span | None = None
    fault: str | None = None

    @property
    def start(self) -> int:
        return self.spans[0].start

    @property
    def text(self) -> str:
        return str(self.speaker.said.get("answer", "")).strip()


class SpanTree:
    def __init__(self, spans: Sequence[Span]) -> None:
        """`spans` are in the order that they started. One whose parent is not in the file is a root."""
        self._spans = {span.id: span for span in spans}
        self._children: dict[str, list[Span]] = defaultdict(list)
        for span in spans:
            self._children[span.parent if span.parent in self._spans and span.parent != span.id else ""].append(span)

    def answers(self) -> list[CandidateAnswer]:
        """One for each question that the trace answers, in order."""
        groups: list[list[CandidateAnswer]] = []
        for candidate in self._candidates(None):
            if groups and self._belongs(candidate, groups[-1]):
                groups[-1].append(candidate)
            else:
                groups.append([candidate])
        answers = (_choose(group, None) for group in groups)
        # With no span around it, a guardrail's call is a trace of its own.
        return [each for each in answers if each.text.upper() != "SAFE" or self.label(each, "case")]

    def label(self, candidate: CandidateAnswer, name: str) -> object:
        """From the nearest span around the answer, or else from one that worked on it."""
        spans = (*self.around(candidate.speaker), *candidate.spans)
        return next((span.labels[name] for span in spans if name in span.labels), None)

    def around(self, span: Span) -> Iterator[Span]:
        """The span and its ancestors."""
        yield span
        while span.parent != span.id and (parent := self._spans.get(span.parent)):
            yield (span := parent)

    def _candidates(self, scope: Span | None) -> list[CandidateAnswer]:
        members = list(self._members(scope.id if scope else "", is_inside=scope is not None))
        found = [each for span in members if span.kind in ("agent", "workflow") and (each := self._run_of(span))]
        for thread in threads_of([span for span in members if span.kind == "model"], is_one_turn=scope is not None):
            found.append(CandidateAnswer(question=thread[0].question, speaker=thread[-1], calls=thread, spans=thread))
        found.sort(key=lambda each: each.start)
        tools: dict[int, list[Span]] = defaultdict(list)
        askers = {(step["id"], step["tool"]): n for n, each in enumerate(found) for step in _asked_for(each)}
        for tool in (span for span in members if span.kind == "tool"):
            before = max(0, bisect_right(found, tool.start, key=lambda each: each.start) - 1)
            asker = next((askers.get((step["id"], step["tool"]), before) for step in tool.steps if step["id"]), before)
            tools[min(asker, before)] += self._below(tool)
        return [replace(each, spans=[*each.spans, *tools[n]]) for n, each in enumerate(found)]

    def _members(self, parent: str, *, is_inside: bool) -> Iterator[Span]:
        """The nearest agents, model calls and tools below. What a tool or a guardrail says is never the answer."""
        for span in self._children[parent]:
            is_wrapper = span.kind == "model" and any(
                each.kind == "model" and (each.outputs or not span.outputs) for each in self._below(span)[1:]
            )  # a framework and its client library may both record one call
            if span.kind == "other" or is_wrapper or (span.kind == "workflow" and is_inside):
                yield from self._members(span.id, is_inside=is_inside)
            elif span.kind != "guardrail":
                yield span

    def _below(self, top: Span) -> list[Span]:
        spans = [top]
        for span in spans:
            spans += (child for child in self._children[span.id] if child.kind != "guardrail")
        return spans

    def _run_of(self, agent: Span) -> CandidateAnswer | None:
        inner, spans = self._candidates(agent), self._below(agent)
        if not inner:
            is_agent = agent.kind == "agent" or any(span.kind == "tool" for span in spans) or agent.question
            alone = CandidateAnswer(question=agent.question, speaker=agent, calls=(), spans=spans, agent=agent)
            return alone if is_agent else None
        run = _choose(inner, agent)
        sent = [question for call in run.calls[:1] for question, _ in exchanges(call.inputs)]
        is_earlier_turn = agent.question in sent[:-1]  # OpenInference gives a LangGraph run its first message only
        question = run.question if is_earlier_turn else agent.question or run.question
        run = replace(run, question=question, spans=spans, agent=agent)
        if agent.error:
            return replace(run, speaker=agent, fault=None)
        # A model's call of an output tool has the fields that the agent's span may only have as text.
        is_stated = agent.said and not (run.speaker.said.keys() - {"answer"} and not run.fault and len(inner) == 1)
        return replace(run, speaker=agent, fault=None) if is_stated else run

    def _belongs(self, later: CandidateAnswer, group: Sequence[CandidateAnswer]) -> bool:
        """Whether it is more work on the same question, and not the next turn or another question."""
        earlier = group[-1]
        cases = {self.label(each, "case") for each in (earlier, later)}
        if len(cases - {None}) > 1 or self.label(earlier, "repeat") != self.label(later, "repeat"):
            return False
        if _is_check(later) or all(map(_is_check, group)) or not (later.question and earlier.question):
            return True
        if earlier.speaker.steps and not earlier.speaker.said and not earlier.agent:
            return True  # it stopped at a tool call, and a new prompt takes up the result
        history = (message for call in later.calls[:1] for message in call.inputs)
        if later.question != earlier.question and any(message["role"] == "assistant" for message in history):
            return False
        same_agent = earlier.agent and later.agent and earlier.agent.name == later.agent.name
        if same_agent and later.question != earlier.question:
            return False
        return None not in cases or any(_quotes(later, each) or later.question in each.question for each in group)


def _choose(group: Sequence[CandidateAnswer], scope: Span | None) -> CandidateAnswer:
    """Set aside whatever cannot be the answer. If several are left, none is scored."""
    working = [each for each in group if not _is_check(each)] or list(group)
    working = [each for each in working if each.calls or each.question or each.speaker.said] or working
    left = [each for each, following in pairwise(working) if not _hands_over(each, following)] + working[-1:]
    if scope and scope.kind == "agent" and not left[-1].agent:
        left = [each for each in left if not each.agent]  # it has the last word, after its sub-agents
    else:
        left = [each for each in left if each.agent] or left
    if worker := next((each for each in reversed(left) if _used_tools(each)), None):
        left = [each for each in left if _used_tools(each) or _may_restate(each, worker)]
    if len(left) > 1 and any(each.question != left[0].question or each.text != left[0].text for each in left):
        earliest, latest = left[0].question, left[-1].question
        if earliest == latest or not latest or latest not in earliest:  # or else the first only classified the question
            left = [replace(left[0], fault=_AMBIGUOUS if left[0].speaker.said else None)]
    chosen, first = left[-1], working[0]
    is_reworded = first.question and chosen.question not in first.question and _leads_to(first, chosen, working)
    question = first.question if is_reworded or not chosen.question else chosen.question
    spans = [span for each in group for span in each.spans]
    return replace(chosen, question=question, spans=spans)


def _is_check(candidate: CandidateAnswer) -> bool:
    """A guardrail that is not marked as one."""
    name = (candidate.agent or candidate.speaker).name
    return not _used_tools(candidate) and bool(_CHECKS.search(name) or _VERDICT.fullmatch(candidate.text))


def _hands_over(earlier: CandidateAnswer, later: CandidateAnswer) -> bool:
    """Whether the later one takes its place: as a retry, after a handoff, or to put its query's result in words."""
    if earlier.speaker.error:
        return earlier.question == later.question
    if earlier.speaker.steps and not earlier.speaker.said:
        return True
    if later.agent and earlier.question == later.question:
        return _used_tools(later) or not _used_tools(earlier) or not earlier.agent
    ran_afterwards = any(span.kind == "tool" and span.start >= earlier.speaker.end for span in earlier.spans)
    return ran_afterwards or (not _used_tools(earlier) and bool(_SQL.search(earlier.text)))


def _may_restate(later: CandidateAnswer, worker: CandidateAnswer) -> bool:
    """Given the worker's reply, it repeats some of it. It may be the final wording, or only a title or a review."""
    return worker.text in later.question and not set(_FACT.findall(worker.text)).isdisjoint(_FACT.findall(later.text))


def _leads_to(first: CandidateAnswer, chosen: CandidateAnswer, working: Sequence[CandidateAnswer]) -> bool:
    return _quotes(chosen, first) or (len(working) > 1 and _hands_over(first, working[1]))


def _quotes(later: CandidateAnswer, earlier: CandidateAnswer) -> bool:
    is_query = not _used_tools(earlier) and _SQL.search(earlier.text) and not _SQL.search(later.text)
    return bool(is_query) or any(text and text in later.question for text in (earlier.question, earlier.text))


def _used_tools(candidate: CandidateAnswer) -> bool:
    return any(span.steps for span in candidate.spans)


def _asked_for(candidate: CandidateAnswer) -> list[dict[str, object]]:
    return [step for call in candidate.calls for step in call.steps]
