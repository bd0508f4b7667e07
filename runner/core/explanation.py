"""Why one attempt failed. An explanation never changes a verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

# The first seven are parts of a query. The others say which check failed.
FailureCause = Literal[
    "columns", "distinct", "joins", "filter", "grouping", "order", "limit",
    "sql-error", "no-sql", "intent", "text", "tools", "judge", "other",
]  # fmt: skip
CAUSES: tuple[FailureCause, ...] = get_args(FailureCause)


@dataclass(frozen=True, slots=True, kw_only=True)
class Explanation:
    causes: tuple[FailureCause, ...]  # as `ordered_causes` gives them, so that equal sets are one group
    summary: str  # whole sentences, whose unspoken subject is the agent's query: "Lacks the filter status = 'paid'."
    shared: tuple[str, ...] = ()  # what other failures may have too; each completes "9 of these ..."
    repaired_sql: str | None = None  # the agent's SQL with the fewest changes; it was run, and passes the row check
    agent_sql: str | None = None  # laid out as `repaired_sql` is, so that a diff of the two shows only the repair
    complete: bool = True  # False if the search was cut short, as by the limit on queries or an outage

    @property
    def proven(self) -> bool:
        return self.repaired_sql is not None


def ordered_causes(causes: Iterable[FailureCause]) -> tuple[FailureCause, ...]:
    return tuple(sorted(set(causes), key=CAUSES.index))
