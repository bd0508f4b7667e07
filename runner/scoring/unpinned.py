"""Warns of a clock that `asOf` could not pin, since the rows then depend on the day of the run."""

from contextlib import suppress

from runner.core.errors import Fault
from runner.core.reply import Reply
from runner.core.suite import Case
from runner.scoring.references import Reference
from runner.warehouse import Warehouses


async def unpinned_clocks(warehouses: Warehouses, case: Case, sql: str) -> str | None:
    """The end of a sentence about this SQL; None if there is nothing to say, or if the warehouse cannot say."""
    if case.as_of:
        with suppress(Fault):
            reads = await warehouses[case.warehouse].clock_reads(sql)
            if listed := ", ".join([read.text for read in reads if not read.pinned][:5]):
                return f"may read the real clock, because asOf cannot pin {listed}; use CURRENT_DATE or :as_of"
    return None


async def clock_warnings(
    warehouses: Warehouses, case: Case, reply: Reply, reference: Reference | None
) -> tuple[str, ...]:
    """For the SQL that was run to score this reply: the references, the reply's own, and the analyst's."""
    queries = [("the reply's SQL", reply.sql)] if reply.ran_sql and reply.sql else []
    if reference and reference.source and case.references:
        queries += (("the reference", sql) for sql in case.references)
        inputs = (step.input for step in reply.steps if step.tool == "run_sql" and isinstance(step.input, dict))
        queries += (("the agent's SQL", each["sql"]) for each in inputs if isinstance(each.get("sql"), str))
    found = [f"{who} {why}" for who, sql in queries if (why := await unpinned_clocks(warehouses, case, sql))]
    return tuple(dict.fromkeys(found))
