"""Gates that compare a run with a baseline. They look only at regression suites."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from runner.compare import sides
from runner.compare.comparison import Comparison, compare_paired
from runner.compare.pairing import CasePair, Pairing, walk
from runner.compare.sides import Side
from runner.core.errors import EvalError
from runner.core.gates import AGENT_FAILED, UNTRUSTED, BaselineRule, FailedGate, GateResult, exit_code, is_excused
from runner.core.outcome import CASE_SKIPPED
from runner.core.run import Run
from runner.core.text import count
from runner.render import numbers
from runner.store import runs
from runner.store.database import Database

GATE = "baseline"


class NoBaseline(EvalError):
    """The named baseline does not exist yet."""


def check(db: Database, ref: str, targets: Sequence[str], *, before: Run | None = None) -> str:
    """Resolves a baseline to a fixed run or file, and checks that it is usable, before any money is spent."""
    name, target = sides.split(ref)
    pinned = _pin_file(name) if sides.is_file(name) else _pin_run(db, name, before)
    pinned += f":{target}" if target else ""
    bases = sides.find(db, pinned)
    if not sides.has_base_for(bases, targets):
        known = ", ".join(base.target for base in bases)
        raise EvalError(f"the baseline has none of this run's targets; choose among {known}, as in {name}:TARGET")
    return pinned


def _pin_file(name: str) -> str:
    if not Path(name).exists():
        raise NoBaseline(f"there is no baseline file {name}")
    return str(Path(name).resolve())


def _pin_run(db: Database, name: str, before: Run | None) -> str:
    """A tag means its newest completed run: one that was cut short would make its missing cases look new."""
    earlier = runs.recent(db, label=None if name == runs.LATEST else name, before=before.key if before else None)
    for run in earlier:
        if not run.plan.load and (name == runs.LATEST or run.status == "completed"):
            return run.id
    try:
        if sides.find_run(db, name).id == name:
            return name
    except EvalError as error:
        raise NoBaseline(str(error)) from error
    raise NoBaseline(f'there is no earlier completed run "{name}" to be the baseline')


def gate_run(db: Database, run: Run, ref: str) -> tuple[list[FailedGate], list[str]]:
    """Returns the failures of a run's baseline gate, and notes on how the run compares."""
    try:
        bases = sides.find(db, ref)
    except EvalError as error:
        return [FailedGate(GATE, str(error), UNTRUSTED)], []
    pairs = [(sides.base_for(each.target, bases), each) for each in sides.of_run(db, run)]
    return _apply_rule(pairs, run.plan.baseline_rule, run.plan.margin)


def gate_candidates(
    pairs: Sequence[tuple[Side, Side]], rule: BaselineRule, margin: float, allowed: float
) -> GateResult:
    """The decision of `compare`. It also checks that each candidate was fully scored, as no other gate does there."""
    failed, notes = _apply_rule(pairs, rule, margin)
    for base, candidate in pairs:
        failed += [*_unscored(candidate, allowed), *_skipped(base, candidate)]
    return GateResult(exit_code(failed), tuple(failed), tuple(notes))


def _unscored(candidate: Side, allowed: float) -> Iterator[FailedGate]:
    asked = (sample for sample in candidate.samples() if sample.reason != CASE_SKIPPED)
    statuses = Counter(sample.status for sample in asked if not sample.confirming)
    if not candidate.finished:
        yield FailedGate("unfinished", f"run {candidate.run_id} is unfinished", UNTRUSTED, target=candidate.target)
    elif not (statuses["PASS"] or statuses["FAIL"]):
        yield FailedGate("nothingScored", "no attempt got a verdict", UNTRUSTED, target=candidate.target)
    elif statuses["DEGRADED"] / statuses.total() > allowed:
        message = numbers.too_many_degraded(statuses["DEGRADED"], statuses.total(), allowed)
        yield FailedGate("maxDegraded", message, UNTRUSTED, target=candidate.target)


def _skipped(base: Side, candidate: Side) -> Iterator[FailedGate]:
    """A case that the base was scored on, and the candidate was not, may well be broken."""
    skipped, names = numbers.some(
        f"{pair.suite}/{pair.case}"
        for pair in _gated_pairs(base, candidate)
        if pair.kind == "skipped" and pair.base and pair.base.tally.scored and pair.suite not in candidate.gap_suites
    )
    if skipped:
        message = f"{count(skipped, 'case')} SKIPPED here but scored in the base: {names}"
        yield FailedGate("noSkips", message, UNTRUSTED, target=candidate.target)


def _gated_pairs(base: Side, candidate: Side) -> Iterator[CasePair]:
    """Without the cases that have `skip` now, which no gate counts."""
    return (pair for pair in walk(base, candidate) if not (pair.candidate and pair.candidate.has_skip))


def _all_cases_excluded(candidate: Side, pairing: Pairing) -> bool:
    """Whether the run has regression cases, but `targets` or `skip` kept them all from this target."""
    suites = candidate.run.plan.suites if candidate.run else ()
    return pairing.counts.keys() == {"removed"} and any(suite.kind == "regression" for suite in suites)


def _apply_rule(
    pairs: Sequence[tuple[Side, Side]], rule: BaselineRule, margin: float
) -> tuple[list[FailedGate], list[str]]:
    failed: list[FailedGate] = []
    family = []
    for base, candidate in pairs:
        pairing, regressions = _pair_regression_cases(base, candidate)
        if rule == "broken":
            failed += _regressions(candidate, regressions)
        if pairing.counts and not _all_cases_excluded(candidate, pairing):
            family.append((base, candidate, pairing))
    comparisons = compare_paired(family, margin)
    if rule != "broken":
        # Missing results are not the agent's fault, and an unfinished run already fails its own gate.
        failed += [gate for each in comparisons if each.candidate.finished for gate in _statistical(each, rule)]
    return failed, [_note(each) for each in comparisons]


def _pair_regression_cases(base: Side, candidate: Side) -> tuple[Pairing, dict[str, list[str]]]:
    """Also returns the names of the cases that fail the `broken` rule, grouped by reason."""
    pairing, regressions = Pairing(), dict[str, list[str]]()
    confirm = candidate.run.plan.confirm if candidate.run else 0
    for pair in _gated_pairs(base, candidate):
        if pair.suite not in (candidate if pair.candidate else base).gap_suites:
            pairing.add(pair)
            if reason := _regression_reason(pair, confirm):
                regressions.setdefault(reason, []).append(f"{pair.suite}/{pair.case}")
    return pairing, regressions


def _regression_reason(pair: CasePair, confirm: int) -> str | None:
    case = pair.candidate
    if case is None or not case.tally.mostly_fails or is_excused(case.confirming_passed, confirm):
        return None
    if pair.kind in ("degraded", "skipped", "unfinished"):
        return "failing, with no verdict in the baseline"
    return {"broken": "broken", "added": "new and failing", "edited": "edited and failing"}.get(pair.kind)


def _regressions(candidate: Side, regressions: dict[str, list[str]]) -> Iterator[FailedGate]:
    for reason, cases in regressions.items():
        number, names = numbers.some(cases, shown=5)
        yield FailedGate(GATE, f"{count(number, 'case')} {reason}: {names}", AGENT_FAILED, target=candidate.target)


def _statistical(comparison: Comparison, rule: BaselineRule) -> Iterator[FailedGate]:
    estimate, worst_case, target = comparison.estimate, comparison.worst_case, comparison.candidate.target
    within = f"within {comparison.margin * 100:g} points of the baseline"
    if estimate is None:
        yield FailedGate(
            GATE, "no regression case has a verdict both here and in the baseline", UNTRUSTED, target=target
        )
    elif rule == "worse":
        if comparison.verdict == "worse":
            yield FailedGate(GATE, f"significantly worse than the baseline: {estimate}", AGENT_FAILED, target=target)
    elif estimate.interval[0] < -comparison.margin:
        yield FailedGate(GATE, f"not shown to be {within}: {estimate}", AGENT_FAILED, target=target)
    elif worst_case and worst_case.interval[0] < -comparison.margin:
        faults = count(comparison.target_faults, "unanswered attempt")
        yield FailedGate(GATE, f"{within} only by leaving out {faults}", UNTRUSTED, target=target)


def _note(comparison: Comparison) -> str:
    target, counts = comparison.candidate.target, comparison.counts
    if comparison.estimate is None:
        return f"{target}: no regression case could be paired with baseline {comparison.base.run_id}"
    cases = f"{counts['broken']:,} broken, {counts['fixed']:,} fixed, {comparison.unpaired:,} unpaired"
    return f"{target} against baseline {comparison.base.name}: {comparison.verdict}, {comparison.estimate}; {cases}"
