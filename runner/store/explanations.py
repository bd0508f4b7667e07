"""The explanations of a run's failures, and the groups that they form."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from runner.core import jsonio
from runner.core.explanation import Explanation, FailureCause
from runner.core.outcome import Outcome
from runner.core.run import Run
from runner.core.secrets import Secrets
from runner.store.database import Database

_VALUES = "causes, summary, shared, repaired_sql, agent_sql, complete"
COLUMNS = f"run, target, case_id, repeat, {_VALUES}"


class ExplainedFailure(NamedTuple):
    suite: str
    case: str
    case_id: int
    target: str
    repeat: int
    explanation: Explanation
    is_gap: bool = False  # its suite is a quality gap


@dataclass(slots=True)
class CauseGroup:
    """The failures that have the same causes."""

    causes: tuple[FailureCause, ...]
    failures: int = 0
    proven: int = 0
    gaps: int = 0  # those in quality-gap suites
    _counts: Counter[str] = field(default_factory=Counter)
    _examples: dict[str | None, ExplainedFailure] = field(default_factory=dict)

    @property
    def shared(self) -> list[tuple[str, int]]:
        """What two or more of them have in common, with how many do, most common first."""
        return [(text, number) for text, number in self._counts.most_common() if number > 1]

    @property
    def example(self) -> ExplainedFailure:
        """One with what most of them share. One that is no known gap is preferred, then a proven or a short one."""
        return self._examples[next((text for text, _ in self.shared), None)]

    def add(self, failure: ExplainedFailure) -> None:
        self.failures += 1
        self.proven += failure.explanation.proven
        self.gaps += failure.is_gap
        self._counts.update(failure.explanation.shared)
        for key in (None, *failure.explanation.shared):
            self._examples[key] = min(self._examples.get(key, failure), failure, key=_rank_as_example)


def put(db: Database, run: Run, outcome: Outcome, explanation: Explanation, secrets: Secrets) -> None:
    """Replace any earlier explanation of this result, unless that one is complete and this one is not."""
    causes, shared = (jsonio.dumps(secrets.mask(each)).decode() for each in (explanation.causes, explanation.shared))
    texts = secrets.mask([explanation.summary, explanation.repaired_sql, explanation.agent_sql])
    db.execute(
        f"""INSERT INTO explanations ({COLUMNS}) VALUES (?,?,?,?,?,?,?,?,?,?) ON CONFLICT DO UPDATE
        SET ({_VALUES}) = ({", ".join(f"excluded.{name}" for name in _VALUES.split(", "))})
        WHERE excluded.complete OR NOT complete""",
        (*_key(run, outcome), causes, texts[0], shared, *texts[1:], explanation.complete),
    )


def get(db: Database, run: Run, outcome: Outcome) -> Explanation | None:
    query = f"SELECT {_VALUES} FROM explanations WHERE run = ? AND target = ? AND case_id = ? AND repeat = ?"
    row = db.execute(query, _key(run, outcome)).fetchone()
    return _decode(*row) if row else None


def of(db: Database, run: Run, *, target: str | None = None) -> Iterator[ExplainedFailure]:
    """By case, target and repeat, read as they are taken."""
    found = db.execute(
        f"""SELECT suite, name, case_id, target, repeat, {_VALUES}
        FROM explanations JOIN cases ON (cases.run, id) = (explanations.run, case_id)
        WHERE explanations.run = ? AND target = coalesce(?, target) ORDER BY case_id, target, repeat""",
        (run.key, target),
    )
    gaps = {suite.name for suite in run.plan.suites if suite.kind == "quality-gap"}
    return (ExplainedFailure._make((*row[:5], _decode(*row[5:]), row[0] in gaps)) for row in found)


def count_incomplete(db: Database, run: Run) -> int:
    return int(db.execute("SELECT count(*) FROM explanations WHERE run = ? AND NOT complete", (run.key,)).fetchone()[0])


def groups(db: Database, run: Run, *, target: str | None = None) -> list[CauseGroup]:
    """The run's groups, largest first. There are none until the run has been explained."""
    return ranked(of(db, run, target=target))


def ranked(failures: Iterable[ExplainedFailure]) -> list[CauseGroup]:
    found: dict[tuple[FailureCause, ...], CauseGroup] = {}
    for failure in failures:
        causes = failure.explanation.causes
        found.setdefault(causes, CauseGroup(causes)).add(failure)
    return sorted(found.values(), key=lambda group: (-group.failures, len(group.causes), group.causes))


def _rank_as_example(failure: ExplainedFailure) -> tuple[bool, bool, int]:
    return failure.is_gap, not failure.explanation.proven, len(failure.explanation.summary)


def _decode(causes: str, summary: str, shared: str, repaired: str | None, own: str | None, whole: int) -> Explanation:
    return Explanation(
        causes=tuple(jsonio.loads(causes)),
        summary=summary,
        shared=tuple(jsonio.loads(shared)),
        repaired_sql=repaired,
        agent_sql=own,
        complete=bool(whole),
    )


def _key(run: Run, outcome: Outcome) -> tuple[Any, ...]:
    return run.key, outcome.target, outcome.case_id, outcome.repeat
