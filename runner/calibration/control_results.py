"""Has judges grade the controls, and reports how many they passed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import anyio

from runner.calibration.agreement import Proportion
from runner.calibration.controls import Control
from runner.core.outcome import Result, Trace
from runner.core.reply import CallStats
from runner.core.rubric import Judgement
from runner.core.text import clip, count, one_line
from runner.judge import Judges
from runner.render.numbers import percent, percent_range
from runner.store.calibrations import passes_too_many


@dataclass(frozen=True)
class ControlResult:
    control: Control
    judgement: Judgement

    @property
    def passed(self) -> bool | None:
        """A pass on a bad quote counts, or no judge could be found to pass an empty trace."""
        return True if self.judgement.error_kind == "evidence" else self.judgement.passed


async def grade_controls(judges: Judges, controls: Sequence[Control]) -> list[ControlResult]:
    """Each judge grades each control once, within its own limits."""
    pairs = [(name, control) for name in judges.judges for control in controls]
    graded: dict[int, ControlResult] = {}

    async def grade(index: int, judge: str, control: Control) -> None:
        rubric = control.rubric.model_copy(update={"judge": (judge,), "votes": 1})
        case = control.case.model_copy(update={"rubric": (rubric,)})
        result = await judges.judge(case, Result(control.outcome, Trace(control.reply)), CallStats())
        [judgement] = result.trace.judgements
        graded[index] = ControlResult(control, replace(judgement, error=judges.secrets.mask(judgement.error)))

    async with anyio.create_task_group() as tasks:
        for index, pair in enumerate(pairs):
            tasks.start_soon(grade, index, *pair)
    return [graded[index] for index in range(len(pairs))]


def by_judge(results: Sequence[ControlResult]) -> dict[str, list[ControlResult]]:
    grouped: dict[str, list[ControlResult]] = {}
    for result in results:
        grouped.setdefault(result.judgement.judge, []).append(result)
    return grouped


def pass_rate(results: Sequence[ControlResult]) -> Proportion:
    verdicts = [each.passed for each in results if each.passed is not None]
    return Proportion(sum(verdicts), len(verdicts))


def is_conclusive(results: Sequence[ControlResult]) -> bool:
    return 2 * pass_rate(results).whole > len(results)


def distrust(results: Sequence[ControlResult]) -> str | None:
    """Why one judge cannot be trusted, if it cannot."""
    if passes_too_many(*pass_rate(results)):
        return "it passed more than a fifth of the controls. Use a stronger model before you gate on it"
    return None if is_conclusive(results) else "it gave no verdict on half of the controls or more"


def as_json(results: Sequence[ControlResult]) -> dict[str, Any]:
    judges = by_judge(results).items()
    return {
        "controls": _figures(results),
        "judges": {name: {**_figures(own), "trusted": not distrust(own)} for name, own in judges},
        "falsePasses": [_detail(each) for each in results if each.passed],
        "noVerdict": [_detail(each) for each in results if each.passed is None],
    }


def _figures(results: Sequence[ControlResult]) -> dict[str, Any]:
    rate = pass_rate(results)
    return {"total": rate.whole, "passed": rate.part, "interval": rate.interval}


def _detail(result: ControlResult) -> dict[str, Any]:
    judgement = result.judgement
    return {
        "name": result.control.name,
        "judge": judgement.judge,
        "expectation": result.control.case.expectation,
        "quotes": [each.quote for each in judgement.evidence if each.quote],
        "rationale": judgement.rationale,
        "error": judgement.error,
    }


def lines(results: Sequence[ControlResult]) -> Iterator[str]:
    yield "A control pairs an expectation with another case's trace, or with an empty one. A judge must fail it."
    for name, own in by_judge(results).items():
        rate = pass_rate(own)
        share = f" ({percent(rate.share)}, 95% interval {percent_range(rate.interval)})" if rate.whole else ""
        yield from ("", f'Judge "{name}" passed {rate.part:,} of {count(rate.whole, "control")}{share}.')
        for each in own:
            if each.passed:
                yield from _false_pass(each)
        if errors := [each.judgement.error or "" for each in own if each.passed is None]:
            yield f"  Left out with no verdict: {len(errors):,}. The first: {one_line(clip(errors[0], 400))}"
        if why := distrust(own):
            yield f"NOT TRUSTED: {why}."
        else:
            yield "That is within the limit of a fifth. Only human verdicts (`evalrunner label`) test close calls."


def _false_pass(result: ControlResult) -> Iterator[str]:
    yield f"  false pass  {one_line(clip(result.control.name, 200))}"
    for each in result.judgement.evidence:
        if each.satisfied:
            yield f"    expected: {one_line(clip(each.claim, 200))}"
            yield f"    quoted:   {one_line(clip(each.quote or '', 200))}" + (f" ({each.doubt})" if each.doubt else "")
    yield f"    judge:    {one_line(clip(result.judgement.rationale, 400))}"
