"""A judge's calibration, for a terminal and as JSON."""

from collections.abc import Iterator
from typing import Any

from runner.calibration.agreement import Calibration, Proportion
from runner.calibration.verdict_files import ParsedVerdict, VerdictPair
from runner.core.text import clip, count, one_line
from runner.render.layout import aligned
from runner.render.numbers import UNKNOWN, percent, percent_range

FEW = 30  # labels of one kind, below which the interval of their rate is too wide to act on
MOST_DISAGREEMENTS = 50


def as_json(found: Calibration) -> dict[str, Any]:
    return {
        "n": found.agreement.whole,
        "leftOut": found.left_out,
        "confusion": {
            "truePass": found.true_passes,
            "falseFail": found.false_fails,
            "falsePass": found.false_passes,
            "trueFail": found.true_fails,
        },
        "agreement": found.agreement.share,
        "agreementInterval": found.agreement.interval,
        "falsePassRate": found.false_pass_rate.share,
        "falsePassInterval": found.false_pass_rate.interval,
        "falseFailRate": found.false_fail_rate.share,
        "falseFailInterval": found.false_fail_rate.interval,
        "kappa": found.kappa,
        "weightedKappa": found.weighted_kappa,
        "disagreements": [
            {
                "name": pair.name,
                "human": _verdict(pair.person),
                "judge": _verdict(pair.judge),
                "note": pair.note,
                "rationale": pair.rationale,
            }
            for pair in found.disagreements
        ],
    }


def lines(found: Calibration) -> Iterator[str]:
    left_out = f"; {found.left_out:,} left out for want of a verdict from one side" if found.left_out else ""
    yield from (f"{count(found.agreement.whole, 'item')} with both verdicts{left_out}.", "")
    yield from aligned(
        [
            ("", "judge passed", "judge failed"),
            ("people passed", f"{found.true_passes:,}", f"{found.false_fails:,}"),
            ("people failed", f"{found.false_passes:,}", f"{found.true_fails:,}"),
        ]
    )
    yield ""
    yield from aligned(
        [
            ("", "count", "rate", "95% interval"),
            ("Agreement", *_rate(found.agreement)),
            ("False passes, of what people failed", *_rate(found.false_pass_rate)),
            ("False fails, of what people passed", *_rate(found.false_fail_rate)),
        ]
    )
    yield ""
    kappa = f"{UNKNOWN} (every verdict is the same)" if found.kappa is None else f"{found.kappa:.4f}"
    yield f"Cohen's kappa: {kappa}"
    if found.weighted_kappa is not None:
        yield f"Quadratically weighted kappa of the scores: {found.weighted_kappa:.4f}"
    if min(found.false_pass_rate.whole, found.false_fail_rate.whole) < FEW:
        yield f"These are few human verdicts. Go by the intervals, or record at least {FEW} passes and {FEW} failures."
    if found.disagreements:
        yield from ("", "Disagreements to read:")
    for pair in found.disagreements[:MOST_DISAGREEMENTS]:
        yield from _disagreement(pair)
    if len(found.disagreements) > MOST_DISAGREEMENTS:
        yield f"  ... and {len(found.disagreements) - MOST_DISAGREEMENTS:,} more; --format json lists them all"


def _rate(rate: Proportion) -> tuple[str, ...]:
    return f"{rate.part:,} of {rate.whole:,}", percent(rate.share), percent_range(rate.interval)


def _disagreement(pair: VerdictPair) -> Iterator[str]:
    yield f"  false {_verdict(pair.judge).lower()}  {one_line(clip(pair.name))}"
    for who, words in (("person", pair.note), ("judge", pair.rationale)):
        if words:
            yield f"    {who}: {one_line(clip(words, 400))}"


def _verdict(mark: ParsedVerdict | None) -> str:
    return "PASS" if mark and mark.passed else "FAIL"
