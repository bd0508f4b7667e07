"""Runs the agent's own SQL for `runSql`, and decides whose fault it is when that gives no rows."""

from dataclasses import replace

from runner.core.errors import Fault
from runner.core.reply import Reply
from runner.core.suite import Case
from runner.core.text import clip
from runner.scoring.references import Reference
from runner.warehouse import SqlError, Table, Warehouse, Warehouses
from runner.warehouse.warehouse import READ_ONLY_DIALECTS


async def with_rows(warehouses: Warehouses, case: Case, reply: Reply, reference: Reference | None) -> Reply:
    """Return the reply with its SQL's rows, or with `sql_error` if the agent is to blame. Otherwise raise `Fault`."""
    # Today's reference is compared with today's rows.
    if lacks_result(reply) or (reply.ran_sql and reference and reference.source):
        reply = replace(reply, rows=None, rows_truncated=False, sql_error=None, ran_sql=False)
    if reply.rows is not None or reply.ran_sql or reply.failure:
        return reply
    if not reply.sql or reply.actual_intent == "REFUSED":
        return replace(reply, ran_sql=True, sql_error=_no_sql(reply)) if case.expects_rows else reply

    warehouse = warehouses[case.warehouse]
    try:
        table = await _run(warehouse, case, reply.sql, reference)
    except SqlError as error:
        await _require_healthy(warehouse, reference)
        return replace(reply, ran_sql=True, sql_error=str(error))
    if table.truncated and case.expects_rows:
        limit = f"the warehouse's maxRows of {warehouse.config.max_rows:,}"
        if len(case.expected_rows or ()) > warehouse.config.max_rows:
            raise Fault(f"the case expects more rows than {limit}", "request")
        await _require_healthy(warehouse, reference)
        return replace(reply, ran_sql=True, sql_error=f"the query gives more rows than {limit}")
    return replace(reply, ran_sql=True, rows=table.rows, rows_truncated=table.truncated)


def lacks_result(reply: Reply) -> bool:
    """Whether its SQL was to be run, and a fault that is not the agent's left it with neither rows nor an error."""
    return reply.ran_sql and reply.rows is None and reply.sql_error is None


async def _run(warehouse: Warehouse, case: Case, sql: str, reference: Reference | None) -> Table:
    """A query that times out gets a second try, because the warehouse may only have been busy."""
    try:
        return await warehouse.query(sql, case.as_of)
    except SqlError as error:
        if error.kind != "timeout":
            raise
    await _require_healthy(warehouse, reference)
    return await warehouse.query(sql, case.as_of)


async def _require_healthy(warehouse: Warehouse, reference: Reference | None) -> None:
    """The agent is blamed only if the warehouse can run the reference right now, or with no reference, anything."""
    if reference is None:
        await warehouse.ping()
        # A cloud warehouse lists only its default schema, which may well be empty.
        if warehouse.dialect in READ_ONLY_DIALECTS and not await warehouse.schema():
            raise Fault(f'warehouse "{warehouse.name}" has no tables', "request")
        return
    for each in reference.alternatives or (reference,):
        latest = await each.source.again() if each.source else each
        if latest.fault:
            raise Fault(f"reference query failed to execute: {latest.fault}", latest.fault.kind)


def _no_sql(reply: Reply) -> str:
    if reply.actual_intent == "REFUSED":
        return f'expected a query, but the agent refused: "{clip(reply.refusal or reply.answer or "")}"'
    return "the reply has no SQL" + (f'; its answer is "{clip(reply.answer)}"' if reply.answer else "")
