"""The rules that compare a run with its baseline. They look only at regression suites."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from runner.compare import pinning, sides
from runner.compare.comparison import ALPHA, Comparison, compare_paired
from runner.compare.pairing import CasePair, Pairing, walk
from runner.compare.sides import CaseResult, Side
from runner.core.errors import EvalError
from runner.core.gates import AGENT_FAILED, UNTRUSTED, BaselineRule, FailedGate, is_excused
from runner.core.run import Run
from runner.core.text import count
from runner.render import numbers
from runner.stats import paired
from runner.stats.intervals import CaseScore
from runner.store.database import Database

GATE = "baseline"


@dataclass
class UnpairedCases:
    """The candidate's cases that have a verdict and no sound pair, which a test of accuracy would otherwise miss.

    The baseline's attempts with no verdict count as passes here, or an outage in it would hide a fall.
    """

    base_rates: Counter[float] = field(default_factory=Counter)
    rates: list[tuple[float | None, float]] = field(default_factory=list)  # before, if there was a verdict, and now
    replaced: Counter[float] = field(default_factory=Counter)  # the paired differences that these stand in for

    def add(self, pair: CasePair) -> None:
        base = pair.base
        before = base.ceiling.rate if base and base.ceiling.scored else None
        if before is not None:
            self.base_rates[before] += 1
        if not (pair.candidate and pair.candidate.tally.scored):
            return
        now = pair.candidate.tally.rate
        if not (base and base.tally.scored) or pair.kind == "edited":
            self.rates.append((before, now))
        elif before != base.tally.rate:
            self.rates.append((before, now))
            self.replaced[now - base.tally.rate] += 1

    def differences(self) -> Counter[float]:
        """An edited case is set against its earlier form, and any other against the baseline's accuracy."""
        accuracy = paired.mean(self.base_rates) if self.base_rates else 0
        return Counter(now - (accuracy if before is None else before) for before, now in self.rates)


def gate_run(db: Database, run: Run, bases: Sequence[Side] | None = None) -> tuple[list[FailedGate], list[str]]:
    """Returns the failures of a run's baseline gate, and notes on how the run compares."""
    try:
        bases = bases or pinning.bases_of(db, run)
    except EvalError as error:
        return [FailedGate(GATE, str(error), UNTRUSTED)], []
    pairs = [(sides.base_for(each.target, bases), each) for each in sides.of_run(db, run)]
    return apply_rule(pairs, run.plan.baseline_rule, run.plan.margin)


def apply_rule(
    pairs: Sequence[tuple[Side, Side]], rule: BaselineRule, margin: float
) -> tuple[list[FailedGate], list[str]]:
    failed: list[FailedGate] = []
    family, left_out = [], []
    for base, candidate in pairs:
        pairing, unpaired, problems = _pair_regression_cases(base, candidate, rule)
        for (gate, status, reason), cases in problems.items():
            number, names = numbers.some(cases, shown=5)
            failed.append(
                FailedGate(gate, f"{count(number, 'case')} {reason}: {names}", status, target=candidate.target)
            )
        if pairing.counts and not _all_cases_excluded(candidate, pairing):
            family.append((base, candidate, pairing))
            left_out.append(unpaired)
    if not family:
        nothing = "there is no regression case to compare with the baseline"
        return ([FailedGate(GATE, nothing, UNTRUSTED)], []) if rule != "broken" else (failed, [nothing])
    comparisons = _correct_losses(compare_paired(family, margin))
    alpha = ALPHA / len(family)  # Holm's correction finds a loss exactly when some p-value is below this
    # Missing results are not the agent's fault, and an unfinished run already fails its own gate.
    for each, (*_, pairing), unpaired in zip(comparisons, family, left_out, strict=True):
        if each.candidate.finished:
            gates = [_unless_verdicts_were_lost(gate, each, pairing, rule, alpha) for gate in _statistical(each, rule)]
            failed += gates or _with_unpaired(each, pairing, unpaired, rule, alpha)
    return failed, [_note(each) for each in comparisons]


def _pair_regression_cases(
    base: Side, candidate: Side, rule: BaselineRule
) -> tuple[Pairing, UnpairedCases, dict[tuple[str, int, str], list[str]]]:
    """Also returns the names of the cases that fail a gate, grouped by gate, exit status and reason."""
    pairing, unpaired, problems = Pairing(), UnpairedCases(), dict[tuple[str, int, str], list[str]]()
    for pair in map(_without_skipped_base, walk(base, candidate)):
        before, after, name = pair.base, pair.candidate, f"{pair.suite}/{pair.case}"
        if ((latest := after or before) and latest.has_skip) or pair.suite in (candidate if after else base).gap_suites:
            continue
        pairing.add(pair)
        is_new = pair.kind == "added" and base.finished  # a stopped run's report.json omits the cases it never asked
        if rule != "broken" or not (is_new or pair.kind == "edited"):  # that rule judges these one by one
            unpaired.add(pair)
        if before and after and before.tally.scored and after.skipped and not after.tally.scored:  # it may be broken
            problems.setdefault(("noSkips", UNTRUSTED, "SKIPPED here but scored in the base"), []).append(name)
        elif rule == "broken" and after and (reason := regression(pair, candidate.confirm)):
            is_final = _fails(_at_best(after, candidate), candidate.confirm)
            problems.setdefault((GATE, AGENT_FAILED if is_final else UNTRUSTED, reason), []).append(name)
    return pairing, unpaired, problems


def _without_skipped_base(pair: CasePair) -> CasePair:
    """A case that had `skip` in the baseline counts as new, since no outage took its verdict."""
    return pair._replace(kind="added", base=None) if pair.base and pair.base.has_skip and pair.candidate else pair


def regression(pair: CasePair, confirm: int) -> str | None:
    """Why the rule `broken` holds this case against the candidate, if it does."""
    return _why_it_counts(pair) if pair.candidate and _fails(pair.candidate, confirm) else None


def _fails(case: CaseResult, confirm: int) -> bool:
    votes = CaseScore(case.tally.passed + case.confirming.passed, case.tally.scored + case.confirming.scored)
    excused = is_excused(case.tally.passed, case.repeats, case.confirming.passed, confirm)
    return (case.tally.mostly_fails or votes.mostly_fails) and not excused


def _at_best(case: CaseResult, side: Side) -> CaseResult:
    """A case, if every attempt passes that lost its verdict, or that a stopped run has still to make."""
    extra = 0 if side.finished else max(side.confirm - case.extra_attempts, 0)
    return replace(
        case,
        tally=CaseScore(case.best_tally.passed + case.unmade, case.best_tally.scored + case.unmade),
        repeats=max(side.repeats, case.repeats),
        confirming=CaseScore(case.confirming.passed + extra, case.confirming.scored + extra),
    )


def _why_it_counts(failing: CasePair) -> str | None:
    """Only a case that already failed most of its attempts in the baseline is let off."""
    if failing.base is None:
        return "new and failing"
    if failing.kind == "edited":
        return "edited and failing"
    if not failing.base.tally.scored:
        return "failing, with no verdict in the baseline"
    if _fails(failing.base, failing.base.extra_attempts):
        if failing.candidate and _is_unproven(failing.base, failing.candidate):
            return "failing, with too few verdicts in the baseline"
        return None
    return "failing, and only flaky in the baseline" if failing.base.tally.mostly_fails else "broken"


def _is_unproven(base: CaseResult, candidate: CaseResult) -> bool:
    """Whether attempts with no verdict could have saved the case in the baseline, but could not now."""
    at_best = CaseScore(base.ceiling.passed + base.unmade, base.ceiling.scored + base.unmade)
    return base.tally.mostly_fails and not at_best.mostly_fails and candidate.ceiling.mostly_fails


def _all_cases_excluded(candidate: Side, pairing: Pairing) -> bool:
    """Whether the run has regression cases, but `targets` or `skip` kept them all from this target."""
    suites = {suite.name for suite in candidate.run.plan.suites} if candidate.run else set(candidate.reported.by_suite)
    return pairing.counts.keys() == {"removed"} and bool(suites - candidate.gap_suites)


def _correct_losses(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Applies Holm's correction to the losses alone. Otherwise one target's fall could clear another that is worse."""
    losses = [each.estimate if each.estimate and each.estimate.difference < 0 else None for each in comparisons]
    adjusted = paired.holm([loss.raw_p_value if loss else 1 for loss in losses])
    return [
        replace(each, estimate=replace(loss, p_value=p)) if loss else each
        for each, loss, p in zip(comparisons, losses, adjusted, strict=True)
    ]


def _statistical(comparison: Comparison, rule: BaselineRule) -> Iterator[FailedGate]:
    """A run that is significantly worse passes only where `margin` shows its loss to be one that the user accepts."""
    estimate, worst_case, target = comparison.estimate, comparison.worst_case, comparison.candidate.target
    within = f"within {comparison.margin * 100:g} points of the baseline"
    if estimate is None:
        if rule != "broken":  # that rule judges new and edited cases too
            message = "no regression case has a verdict both here and in the baseline"
            yield FailedGate(GATE, message, UNTRUSTED, target=target)
    elif rule == "margin" and (low := estimate.cautious_interval[0]) < -comparison.margin:
        unseen = f"; cases not yet seen could make it {numbers.points(low)}" if low < estimate.interval[0] else ""
        yield FailedGate(GATE, f"not shown to be {within}: {estimate}{unseen}", AGENT_FAILED, target=target)
    elif rule != "margin" and comparison.verdict == "worse":
        yield FailedGate(GATE, f"significantly worse than the baseline: {estimate}", AGENT_FAILED, target=target)
    elif rule == "margin" and worst_case and worst_case.cautious_interval[0] < -comparison.margin:
        faults = count(comparison.target_faults, "unanswered attempt")
        yield FailedGate(GATE, f"{within} only by leaving out {faults}", UNTRUSTED, target=target)


def _holds(differences: Counter[float], rule: BaselineRule, margin: float, alpha: float) -> bool:
    if rule == "margin":
        return paired.cautious_interval(differences)[0] >= -margin
    return paired.mean(differences) >= 0 or paired.p_value(differences)[1] >= alpha


def _unless_verdicts_were_lost(
    gate: FailedGate, comparison: Comparison, pairing: Pairing, rule: BaselineRule, alpha: float
) -> FailedGate:
    """The agent is blamed only if the rule would fail even with every lost verdict as a pass."""
    unasked = 0 if comparison.base.finished else pairing.counts["added"]  # a report.json lists no unmade attempts
    best_case = pairing.best_case + Counter[float]({0: unasked})
    if gate.exit_code == UNTRUSTED or best_case == pairing.differences:
        return gate
    if not _holds(best_case, rule, comparison.margin, alpha):
        return gate
    return FailedGate(GATE, f"{gate.message}; attempts with no verdict could explain it", UNTRUSTED, target=gate.target)


def _with_unpaired(
    comparison: Comparison, pairing: Pairing, unpaired: UnpairedCases, rule: BaselineRule, alpha: float
) -> Iterator[FailedGate]:
    """New cases may simply be harder, so they can put a pass in doubt, but cannot show that the agent got worse."""
    extra = unpaired.differences()
    if not extra or (paired.mean(extra) >= 0 and not unpaired.replaced):
        return
    if not _holds(pairing.differences - unpaired.replaced + extra, rule, comparison.margin, alpha):
        cases = count(extra.total(), "case")
        message = f"`{rule}` holds only by leaving out {cases} that cannot be paired; run the baseline on them too"
        yield FailedGate(GATE, message, UNTRUSTED, target=comparison.candidate.target)


def _note(comparison: Comparison) -> str:
    target, counts = comparison.candidate.target, comparison.counts
    if comparison.estimate is None:
        return f"{target}: no regression case could be paired with baseline {comparison.base.run_id}"
    cases = f"{counts['broken']:,} broken, {counts['fixed']:,} fixed, {comparison.unpaired:,} unpaired"
    return f"{target} against baseline {comparison.base.name}: {comparison.verdict}, {comparison.estimate}; {cases}"
