"""One plausible mistake, and the ways in which it is told."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.core.explanation import FailureCause
from runner.diagnosis.repair.nodes import Node

Change = tuple[Node, Node | None]  # a node of the reference, and what takes its place; None removes it


@dataclass(frozen=True, slots=True)
class Probe:
    """A query that has no rows if this is the reason why a mistake went unnoticed."""

    sql: str
    reason: str  # completes "It passes too, since ..."


@dataclass(frozen=True, slots=True, kw_only=True)
class Mistake:
    cause: FailureCause
    changes: Sequence[Change]
    wrong: str  # completes "A query ...", as in "without age > 20"
    shared: str  # completes "9 of these ..."
    # The data on which the mistake would give other rows. It is None for one that an audit leaves out: either no data
    # would, or the reference's author did not clearly choose against it.
    exposed_by: str | None = None
    probe: Probe | None = None
    only_if: str | None = None  # a query that has no rows where the data could not be expected to expose the mistake

    def overlaps(self, other: "Mistake") -> bool:
        """Whether it changes a part of the query that the other changes too."""
        theirs = {id(each) for old, _ in other.changes for each in old.dfs()}
        return any(id(old) in theirs for old, _ in self.changes)
