"""How far a judge agrees with people."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from runner.calibration.verdict_files import ParsedVerdict, VerdictPair
from runner.core.errors import EvalError
from runner.core.rubric import overall
from runner.core.run import Run
from runner.stats.intervals import Interval, wilson
from runner.store import labels, results
from runner.store.database import Database

Matrix = Mapping[tuple[int, int], int]  # how many items got each pair of ratings: the person's, then the judge's


class Proportion(NamedTuple):
    part: int
    whole: int

    @property
    def share(self) -> float | None:
        return self.part / self.whole if self.whole else None

    @property
    def interval(self) -> Interval | None:
        return wilson(self.part, self.whole) if self.whole else None


@dataclass(frozen=True)
class Calibration:
    """A false pass is one that the judge gave and the person did not."""

    true_passes: int
    false_fails: int
    false_passes: int
    true_fails: int
    kappa: float | None
    weighted_kappa: float | None  # where every verdict came with a score
    left_out: int  # for want of one of the two verdicts
    disagreements: list[VerdictPair]

    @property
    def agreement(self) -> Proportion:
        agreed = self.true_passes + self.true_fails
        return Proportion(agreed, agreed + self.false_passes + self.false_fails)

    @property
    def false_pass_rate(self) -> Proportion:
        return Proportion(self.false_passes, self.false_passes + self.true_fails)

    @property
    def false_fail_rate(self) -> Proportion:
        return Proportion(self.false_fails, self.false_fails + self.true_passes)


def calibrate(pairs: Iterable[VerdictPair]) -> Calibration:
    verdicts: Counter[tuple[int, int]] = Counter()
    scores: Counter[tuple[int, int]] = Counter()
    disagreements, left_out = [], 0
    for pair in pairs:
        if pair.person is None or pair.judge is None:
            left_out += 1
            continue
        verdicts[pair.person.passed, pair.judge.passed] += 1
        if pair.person.score is not None and pair.judge.score is not None:
            scores[pair.person.score, pair.judge.score] += 1
        if pair.person.passed != pair.judge.passed:
            disagreements.append(pair)
    return Calibration(
        true_passes=verdicts[True, True],
        false_fails=verdicts[True, False],
        false_passes=verdicts[False, True],
        true_fails=verdicts[False, False],
        kappa=kappa(verdicts),
        weighted_kappa=kappa(scores) if scores.total() == verdicts.total() else None,
        left_out=left_out,
        disagreements=sorted(disagreements, key=lambda pair: bool(pair.person and pair.person.passed)),
    )


def kappa(matrix: Matrix) -> float | None:
    """Cohen's, with quadratic weights, which for two ratings is the plain one. None where chance explains it all."""
    cells = matrix.items()
    observed = sum((person - judge) ** 2 * items for (person, judge), items in cells) * sum(matrix.values())
    by_chance = sum((person - judge) ** 2 * one * other for (person, _), one in cells for (_, judge), other in cells)
    return 1 - observed / by_chance if by_chance else None


def labelled(db: Database, run: Run, rubric: str | None = None, judge: str | None = None) -> Iterator[VerdictPair]:
    """Each label beside the judges' own verdict, which is not the status: that counts the other checks too."""
    rubrics, judges = set[str](), set[str]()
    for outcome, label in labels.of(db, run):
        judgements = results.result(db, run, outcome).trace.judgements
        rubrics.update(each.rubric for each in judgements)
        judges.update(each.judge for each in judgements)
        votes = [each for each in judgements if rubric in (None, each.rubric) and judge in (None, each.judge)]
        passed = overall(votes)
        yield VerdictPair(
            f"{outcome.suite}/{outcome.case} on {outcome.target}"
            + f", repeat {outcome.repeat}" * (run.plan.repeats > 1),
            ParsedVerdict(label.verdict == "PASS"),
            None if passed is None else ParsedVerdict(passed),
            label.note,
            next((each.rationale for each in votes if each.passed == passed), None),
        )
    for noun, name, known in (("rubric", rubric, rubrics), ("judge", judge, judges)):
        if name and known and name not in known:
            raise EvalError(
                f'the results that you reviewed in {run.id} have no {noun} "{name}", only {", ".join(sorted(known))}'
            )
