"""All that is known of one result: the case, what was found wrong, what the judges said, and the trace."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from pydantic.alias_generators import to_camel

from runner.core.conversation import asked_turns, deciding_turn
from runner.core.explanation import Explanation
from runner.core.outcome import Result, Trace
from runner.core.rubric import Evidence, Judgement
from runner.core.run import Run
from runner.core.suite import Case
from runner.core.transcript import as_text, final_step_shows, shorten, trace_steps
from runner.diagnosis.report import explanation_json, sql_diff
from runner.render import numbers, trace
from runner.render.mismatches import plainly
from runner.render.trace import Section, readable
from runner.reports.outcome_json import outcome_json, usage_json
from runner.reports.turns import listed_turns
from runner.store import cases, explanations, labels
from runner.store.database import Database
from runner.store.labels import Label


@dataclass(frozen=True)
class ResultDetail:
    case: Case
    result: Result
    label: Label | None
    limit: int | None  # characters of one value; None shows everything
    explanation: Explanation | None = None

    @classmethod
    def read(cls, db: Database, run: Run, result: Result, limit: int | None) -> "ResultDetail":
        outcome = result.outcome
        case, label = cases.get(db, run, outcome.case_id), labels.get(db, run, outcome)
        return cls(case, result, label, limit, explanations.get(db, run, outcome))

    @property
    def standing(self) -> str:
        outcome = self.result.outcome
        status = f"{outcome.status} ({outcome.cause})" if outcome.cause else outcome.status
        return status if outcome.score is None else f"{status}, score {outcome.score} of 3"

    def sections(self) -> Iterator[Section]:
        case, turns = self.case, listed_turns(self.case, self.result)
        history = "\n".join(f"{turn.role}: {turn.content}" for turn in case.history)
        yield from self._nonempty_sections(("Conversation so far", history))
        if not turns:
            detail = replace(self, case=deciding_turn(case, self.result).case)
            yield from self._nonempty_sections(("Question", detail.case.question))
            yield from detail._findings()
            yield from detail._work()
            return
        yield from replace(self, result=replace(self.result, trace=Trace()))._findings()
        for index, turn in enumerate(turns):
            outcome = turn.result.outcome
            took = f", {numbers.duration(outcome.duration_ms)}" if outcome.duration_ms is not None else ""
            yield Section(f"{turn.title}: {turn.standing}{took}", readable(turn.case.question, self.limit))
            if turn.asked:
                # The conversation's findings, above, hold every warning and the deciding turn's mismatches.
                mismatches = () if index == self.result.outcome.deciding_turn else outcome.mismatches
                result = replace(turn.result, outcome=replace(outcome, mismatches=mismatches, warnings=()))
                detail = ResultDetail(turn.case, result, None, self.limit)
                yield from detail._findings()
                yield from detail._work()

    def _findings(self) -> Iterator[Section]:
        case, outcome, found = self.case, self.result.outcome, self.result.trace
        why, skipped = self.explanation, outcome.status == "SKIPPED"
        mismatches = (
            each.message if skipped else plainly(f"{each.path}: {each.message}") for each in outcome.mismatches
        )
        yield from self._nonempty_sections(
            ("Cause", why and why.summary),
            ("A repair that was run and passes", why and "\n".join(sql_diff(why, context=2))),
            ("As of", case.as_of and case.as_of.isoformat(" ")),
            ("Expectation", "\n".join(f"{n}. {text}" for n, text in enumerate(case.expectation, 1))),
            ("Notes", case.notes),
            ("Why it was skipped" if skipped else "Mismatches", "\n".join(mismatches)),
            ("Warnings", "\n".join(outcome.warnings)),
            *((_heading(each), "\n".join(_judgement_lines(each)) or "(no reasons given)") for each in found.judgements),
            ("Human verdict", self.label and f"{self.label.verdict} {self.label.note or ''}"),
        )

    def _work(self) -> Iterator[Section]:
        """The agent's steps and SQL, and what was expected of them."""
        case, outcome, found = self.case, self.result.outcome, self.result.trace
        yield from trace.steps(self.result, self.limit)
        sql = agent_sql(self.result)
        yield from self._nonempty_sections(
            ("Answer", outcome.answer if found.pruned else None),
            ("The agent's SQL", None if sql and found.reply and final_step_shows(found.reply, sql) else sql),
            *titled_references(case, found),
            ("Expected rows", self._expected_rows),
        )

    def as_json(self) -> dict[str, Any]:
        """A value that had to be shortened becomes a string. A conversation has its deciding turn's, and `turns`."""
        if self.case.turns:
            turns = [
                ResultDetail(*each, None, self.limit).as_json() | usage_json(each.result.outcome)
                for each in asked_turns(self.case, self.result)
            ]
            deciding = replace(self, case=deciding_turn(self.case, self.result).case)
            return deciding.as_json() | {"turns": turns, "decidingTurn": self.result.outcome.deciding_turn}
        case, outcome, found = self.case, self.result.outcome, self.result.trace
        steps = [
            {"step": each.number, "tool": each.tool, **{name: self._bounded(part) for name, part in each.parts.items()}}
            for each in (trace_steps(found.reply) if found.reply else ())
        ]
        return {
            "suiteName": outcome.suite,
            "target": outcome.target,
            **outcome_json(outcome, case.question),
            "history": [turn.model_dump() for turn in case.history],
            "asOf": case.as_of,
            "expectation": case.expectation,
            "notes": case.notes,
            "judgements": [asdict(each, dict_factory=_camel) for each in found.judgements],
            "explanation": self.explanation and explanation_json(self.explanation),
            "label": self.label and {"verdict": self.label.verdict, "note": self.label.note},
            "answer": self._bounded(outcome.answer),
            "sql": self._bounded(agent_sql(self.result)),
            "steps": steps,
            "pruned": found.pruned,
            "referenceSql": case.reference_sql,
            **({"referenceIndex": found.reference_index} if found.rows_by_reference else {}),
            "expectedRows": self._bounded(self._expected_rows),
        }

    @property
    def _expected_rows(self) -> object:
        reference = self.result.trace.reference_rows
        return self.case.expected_rows if reference is None else reference

    def _nonempty_sections(self, *titled: tuple[str, Any]) -> Iterator[Section]:
        return (Section(title, readable(value, self.limit)) for title, value in titled if value not in (None, ""))

    def _bounded(self, value: Any) -> Any:
        text = as_text(value)
        return value if self.limit is None or len(text) <= self.limit else shorten(text, self.limit)


def agent_sql(result: Result) -> str | None:
    """The trace has the whole query. The outcome's copy may be cut short, but it outlives pruning."""
    reply = result.trace.reply
    return reply.sql if reply and reply.sql else result.outcome.sql


def titled_references(case: Case, trace: Trace) -> list[tuple[str, str]]:
    """Each reference query with a title. If there are several, the title says which gave the expected rows."""
    count = len(case.references)
    if count == 1:
        return [("Reference SQL", case.references[0])]
    shown = None if trace.reference_rows is None else trace.reference_index
    return [
        (f"Reference SQL {index + 1} of {count}{', which gave the expected rows' if index == shown else ''}", sql)
        for index, sql in enumerate(case.references)
    ]


def _heading(judgement: Judgement) -> str:
    verdict = {True: "pass", False: "fail", None: "no verdict"}[judgement.passed]
    if judgement.violated_rule and judgement.passed is False:
        verdict += f", violated {judgement.violated_rule}"
    if judgement.score is not None:
        verdict += f", score {judgement.score}"
    if judgement.score != judgement.claimed_score:
        verdict += f" (it gave {judgement.claimed_score})"
    return f"Judge {judgement.judge} on rubric {judgement.rubric}: {verdict}"


def _judgement_lines(judgement: Judgement) -> Iterator[str]:
    yield from filter(None, (judgement.error, judgement.rationale))
    for each in judgement.evidence:
        yield f"[{_evidence_status(each, judgement)}] {each.claim}"
        if each.quote:
            yield f'  step {each.step}: "{each.quote}"'
        if each.doubt:
            yield f"  not verified: {each.doubt}"
    if judgement.shortened_steps:
        yield f"It saw only part of the result of step {', '.join(map(str, judgement.shortened_steps))}."
    if judgement.passed is None and not judgement.evidence:
        yield from (f"Raw reply: {raw}" for raw in dict.fromkeys(judgement.raw_replies))


def _evidence_status(evidence: Evidence, judgement: Judgement) -> str:
    if evidence.satisfied:
        return "satisfied" if evidence.verified else "credit withheld"
    return "violated" if judgement.violated_rule else "not satisfied"


def _camel(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {to_camel(name): value for name, value in fields}
