"""Finds the smallest change to the agent's own SQL that makes it pass.

parsing.py         reads both queries into a form in which their parts can be exchanged
alignment.py       lists their differences as edits, with joins.py, filters.py, columns.py and the like
across_shapes.py   lists more, for queries that do not line up
in_place.py        lists those that take one detail from the reference, however it is written
formulas.py        lists those for one term of a formula that is spread over CTEs
windows.py         lists those for a window, and missing_columns.py those for a column that CTEs do not pass on
pitfalls.py        lists those for SQL that does not mean what it seems to
common_mistakes.py guesses edits, where the reference has nothing to lend
search.py          runs candidates until it has the fewest edits that pass
summary.py         says what those edits are, with wording.py and sentences.py
"""

from anyio import to_thread

from runner.core.explanation import Explanation
from runner.core.reply import Reply
from runner.diagnosis.repair.candidates import Candidates
from runner.diagnosis.repair.search import Repair, RepairSearch
from runner.diagnosis.repair.summary import summarize
from runner.diagnosis.row_check import RowCheck
from runner.scoring.rows.rules import uses_sql


async def repair(reply: Reply, check: RowCheck) -> Explanation | None:
    """A proven explanation, or None. It may raise `OutOfQueries`, or `Fault` if the warehouse is down."""
    schema, dialect = await check.warehouse.warehouse.schema(), check.warehouse.dialect
    reference = check.case.references[0] if uses_sql(check.case) else None
    candidates = await to_thread.run_sync(Candidates.read, reply.sql or "", reference, dialect, schema)
    if candidates is None:
        return None
    unchanged = await candidates.make(())
    if await check.passes(unchanged.sql):  # writing it out again can fix its syntax, but explains no wrong row
        found = Repair((), unchanged) if reply.sql_error else None
    else:
        found = await RepairSearch(candidates, check).run()
    return await summarize(found, candidates, reply, check) if found else None
