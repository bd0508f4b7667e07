"""Comparisons as text and Markdown. The verdict comes last in a terminal, and first in Markdown."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TextIO

from runner.compare.causes import CauseChange
from runner.compare.comparison import Comparison
from runner.compare.pairing import CaseChange, CasePair, Kind
from runner.compare.sides import CaseResult
from runner.core import jsonio
from runner.core.gates import GateResult
from runner.core.text import clip, count, one_line
from runner.render import layout, numbers
from runner.render.layout import MARKDOWN_BYTES, Paint, Table, code, escape
from runner.render.mismatches import plainly
from runner.summary.report_data import explain

TITLES: dict[Kind, str] = {
    "broken": "Broken",
    "fixed": "Fixed",
    "worsened": "Passed less often",
    "improved": "Passed more often",
    "drifted": "Same status, different answer",
    "edited": "Not paired, edited in between",
    "degraded": "Not paired, DEGRADED",
    "skipped": "Not paired, SKIPPED",
    "unfinished": "Not paired, no result yet",
    "added": "Not paired, only in the candidate",
    "removed": "Not paired, only in the base",
}
_MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "accuracy": ("Accuracy on paired cases", numbers.percent),
    "score": ("Mean score", "{:.2f}".format),
    "meanLatencyMs": ("Mean latency", numbers.duration),
    "p50Ms": ("p50 latency", numbers.duration),
    "p95Ms": ("p95 latency", numbers.duration),
    "tokens": ("Tokens a case", "{:,.0f}".format),
    "cost": ("Cost a case", numbers.money),
}
_TESTS = {"mcnemar": "McNemar's exact test", "permutation": "a permutation test"}
_COLOURS = {"better": "green", "equivalent": "green", "worse": "red", "inconclusive": "yellow"}
_MOST_FLIPPED = 50  # cases shown as broken or as fixed
_MOST_OTHERS = 10
_TRUNCATED = "The rest is left out for size; `--format json` has it."


class _Item(NamedTuple):
    name: str
    remark: str = ""
    quotes: Sequence[str] = ()


class _ComparisonSection(NamedTuple):
    title: str
    items: Sequence[_Item]
    more: int = 0


def write_text(comparisons: Sequence[Comparison], decision: GateResult | None, stream: TextIO) -> None:
    paint = layout.painter(stream)
    blocks = [list(_text(each, len(comparisons), paint)) for each in comparisons]
    if len(comparisons) > 1:
        heading, *rows = layout.aligned(_overview_table(comparisons), names=3)
        blocks.append([paint("bold", heading), *rows])
    if decision:
        failed = (f"  {gate.gate}  {one_line(explain(gate))}" for gate in decision.breaches)
        blocks.append([paint("bold", _outcome(decision)), *failed])
    stream.write("\n\n".join("\n".join(block) for block in blocks) + "\n")


def _text(comparison: Comparison, family: int, paint: Paint) -> Iterator[str]:
    yield paint("bold", f"Base:      {one_line(comparison.base.name)}")
    yield paint("bold", f"Candidate: {one_line(comparison.candidate.name)}")
    for title, items, more in _sections(comparison):
        yield f"\n{paint('bold', title)}"
        for name, remark, quotes in items:
            yield f"  {one_line(name)}  {paint('dim', one_line(remark))}" if remark else f"  {one_line(name)}"
            yield from (f"    {one_line(clip(quote, 300))}" for quote in quotes)
        if more:
            yield f"  ... and {more:,} more"
    if comparison.changes:
        heading, *rows = layout.aligned(measures(comparison))
        yield from ("", paint("bold", heading), *rows)
    verdict = paint(_COLOURS[comparison.verdict], paint("bold", comparison.verdict.upper()))
    yield f"\n{verdict}: {comparison.estimate or 'nothing to compare'}"
    yield from (f"  {sentence}" for sentence in sentences(comparison, family))


def write_markdown(comparisons: Sequence[Comparison], decision: GateResult | None, stream: TextIO) -> None:
    opening = []
    if decision:
        failed = (f"- **{gate.gate}**: {escape(explain(gate))}" for gate in decision.breaches)
        opening += [f"**{_outcome(decision)}**", "", *failed, ""]
    if len(comparisons) > 1:
        opening += [*layout.markdown_table(_overview_table(comparisons), names=3), ""]
    layout.write_lines(stream, layout.within(MARKDOWN_BYTES // 4, opening, _TRUNCATED))
    share = MARKDOWN_BYTES * 3 // 4 // len(comparisons) - 2 * len(_TRUNCATED)
    for each in comparisons:
        layout.write_lines(stream, [*layout.within(share, _markdown(each, len(comparisons)), _TRUNCATED), ""])


def _markdown(comparison: Comparison, family: int) -> Iterator[str]:
    yield f"## {code(comparison.candidate.name)} against {code(comparison.base.name)}: {comparison.verdict}\n"
    if comparison.estimate:
        yield f"**{escape(str(comparison.estimate))}**\n"
    yield " ".join(sentences(comparison, family))
    if comparison.changes:
        yield from ("", *layout.markdown_table(measures(comparison)))
    for title, items, more in _sections(comparison):
        yield f"\n### {title}\n"
        for name, remark, quotes in items:
            yield f"- {code(name)} {escape(remark)}".rstrip()
            yield from (f"  - {code(quote)}" for quote in quotes)
        if more:
            yield f"- and {more:,} more"


def sentences(comparison: Comparison, family: int = 1) -> Iterator[str]:
    """What a reader needs in order to weigh the verdict. `family` is the number of candidates."""
    yield comparison.reason
    if estimate := comparison.estimate:
        correction = f", with Holm's correction for {family} candidates" if family > 1 else ""
        unpaired = f" ({comparison.unpaired:,} could not be paired)" if comparison.unpaired else ""
        cases = count(comparison.paired, "paired case")
        yield f"It rests on {cases}{unpaired} and {_TESTS[estimate.test]}{correction}."
        if (gap := estimate.detectable_gap) < 1:
            yield f"The smallest gap that these cases would reliably detect is {gap * 100:.1f} points."
        else:
            yield "These cases are too few to detect any gap reliably."
    for role, side in (("base", comparison.base), ("candidate", comparison.candidate)):
        if not side.finished:
            yield f"The {role} run is unfinished."


def _outcome(decision: GateResult) -> str:
    return f"The gate {'did not hold' if decision.breaches else 'held'} (exit {decision.exit_code})."


def _sections(comparison: Comparison) -> Iterator[_ComparisonSection]:
    causes = comparison.causes or ()
    if grown := [_cause(change) for change in causes if change.candidate > change.base]:
        yield _ComparisonSection("Causes that grew", grown)
    if shrunk := [_cause(change) for change in reversed(causes) if change.candidate < change.base]:
        yield _ComparisonSection("Causes that shrank", shrunk)
    for kind, title in TITLES.items():
        if total := comparison.counts[kind]:
            shown = comparison.cases[kind][: _MOST_FLIPPED if kind in ("broken", "fixed") else _MOST_OTHERS]
            yield _ComparisonSection(f"{title} ({total:,})", [_item(pair) for pair in shown], total - len(shown))
    if comparison.settings:
        settings = [
            _Item(path, f"{_value(base)} → {_value(candidate)}") for path, base, candidate in comparison.settings
        ]
        yield _ComparisonSection("Config", settings)
    if comparison.prompts:
        yield _ComparisonSection("Prompts", [_Item(name, "", diff) for name, diff in comparison.prompts])


def _cause(change: CauseChange) -> _Item:
    grew = change.shared and change.candidate > change.base
    quotes = [f"{change.shared[1]:,} of the new ones {change.shared[0]}"] if grew and change.shared else []
    return _Item(" + ".join(change.causes), f"{change.base:,} → {count(change.candidate, 'case')}", quotes)


def _item(pair: CasePair) -> _Item:
    name, remark = f"{pair.suite}/{pair.case}", f"{standing(pair.base)} → {standing(pair.candidate)}"
    if pair.base is None or pair.candidate is None:
        return _Item(name, standing(pair.base or pair.candidate))
    if pair.kind == "drifted":
        before, after = pair.base.answer, pair.candidate.answer
        quotes = ["the rows differ"] if before == after else [f"was: {before or ''}", f"now: {after or ''}"]
        return _Item(name, remark, quotes)
    mismatch = pair.candidate.mismatch if pair.kind in ("broken", "worsened") else None
    return _Item(name, remark, [plainly(mismatch)] if mismatch else [])


def standing(case: CaseResult | None) -> str:
    if case is None:
        return "absent"
    passed, scored = case.tally
    if scored == 0:
        return "DEGRADED" if case.degraded else "SKIPPED" if case.skipped else "no result"
    return f"{passed}/{scored} passed" if scored > 1 else "PASS" if passed else "FAIL"


def _value(value: object) -> str:
    return "(not set)" if value is None else clip(jsonio.dumps(value).decode(), 80)


def measures(comparison: Comparison) -> Table:
    rows = [("", "Base", "Candidate", "Change")]
    for name, change in comparison.changes.items():
        title, show = _MEASURES[name]
        rows.append((title, show(change.base), show(change.candidate), _change(name, change)))
    return rows


def _change(name: str, change: CaseChange) -> str:
    difference = change.candidate - change.base
    if name == "accuracy":
        return f"{numbers.points(difference)} points"
    if name == "score":
        return f"{difference:+.2f}"
    return f"{round(100 * difference / change.base):+}%" if change.base else numbers.UNKNOWN


def _overview_table(comparisons: Sequence[Comparison]) -> Table:
    rows: list[Sequence[str]] = [
        ("Candidate", "Base", "Verdict", "Points", "95% interval", "p (Holm)", "Broken", "Fixed")
    ]
    for each in comparisons:
        one_run = each.base.run_id == each.candidate.run_id
        names = (side.target if one_run else side.name for side in (each.candidate, each.base))
        figures = [numbers.UNKNOWN] * 3
        if estimate := each.estimate:
            interval = " to ".join(map(numbers.points, estimate.interval))
            figures = [numbers.points(estimate.difference), interval, f"{estimate.p_value:.3f}"]
        rows.append((*names, each.verdict, *figures, str(each.counts["broken"]), str(each.counts["fixed"])))
    return rows
