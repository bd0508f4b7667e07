"""Audits suites against their warehouses. No agent is asked, and nothing is stored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import anyio
import structlog

from runner.api import logs
from runner.api.demo import with_demo
from runner.api.planning import SUITES, filtered, valid_catalog
from runner.core.errors import EvalError, Fault, ungrouped
from runner.core.run import CaseRecord
from runner.core.secrets import Secrets
from runner.core.suite import Case
from runner.core.text import count
from runner.diagnosis.audit.duplicates import DuplicateFinder
from runner.diagnosis.audit.findings import Audit, AuditedCase
from runner.diagnosis.audit.reference import NotAudited, ReferenceAudit
from runner.diagnosis.queries import OutOfQueries, QueryCache
from runner.engine.selection import Filters
from runner.engine.stop import StopSignal
from runner.loading.config import read_config
from runner.scoring.rows.rules import uses_sql
from runner.warehouse import Warehouses

WORKERS = 4

log = structlog.get_logger()


async def audit(
    paths: Sequence[Path],
    config: Path,
    filters: Filters,
    queries: QueryCache,
    stop: StopSignal,
    on_start: Callable[[Audit], None] = lambda audit: None,
) -> Audit:
    """After a stop, the audit holds what was found until then. Cases with `skip` are left out."""
    file = read_config(config)
    with valid_catalog(list(paths) or [SUITES], file, ()) as catalog:
        chosen = filtered(catalog, filters).where(lambda record: not record.skipped)
        suites, duplicates = {suite.name: suite for suite in catalog.suites}, DuplicateFinder()
        waiting: list[tuple[CaseRecord, AuditedCase]] = []
        entries, used = [], set[str | None]()
        for record in chosen:
            case = Case.model_validate_json(record.body)
            entries.append(entry := AuditedCase(record.suite, record.name, *catalog.place(record)))
            entry.weaknesses += filter(None, [duplicates.add(suites[record.suite], case)])
            if needed := {turn.warehouse or record.warehouse for turn in case.per_turn() if uses_sql(turn)}:
                waiting.append((record, entry))
                used |= needed
    if not entries:
        raise EvalError("no case is selected; check the paths and filters")
    settings = file.resolve(warehouses=[name for name in file.warehouses if name in used])
    found, limits = Audit(len(entries), len(waiting)), queries.limits
    bound = f", with at most {limits.each:,} read-only queries for each reference and {limits.total:,} in all"
    log.info(f"auditing {count(found.cases, 'case')}{bound if waiting else ''}")
    on_start(found)
    finished: set[int] = set()

    async def work(auditor: "_Auditor", pending: Iterator[tuple[CaseRecord, AuditedCase]]) -> None:
        with stop.worker_scope():
            while not stop.status and (each := next(pending, None)):
                await auditor.audit(Case.model_validate_json(each[0].body), each[1])
                finished.add(each[0].id)
                found.done += 1

    with logs.masking(settings.secrets), ungrouped():
        async with (
            with_demo(settings) as resolved,
            Warehouses(resolved.warehouses, resolved.folder) as warehouses,
            anyio.create_task_group() as workers,
        ):
            auditor, pending = _Auditor(warehouses, queries, settings.secrets, found), iter(waiting)
            for _ in range(WORKERS):
                workers.start_soon(work, auditor, pending)
    for record, entry in waiting:
        entry.unfinished += ["the audit was interrupted"] * (record.id not in finished)
    found.flagged = [entry for entry in entries if entry.weaknesses or entry.unfinished]
    log.info("audited", queries=queries.sent)
    return found


class _Auditor:
    def __init__(self, warehouses: Warehouses, queries: QueryCache, secrets: Secrets, found: Audit) -> None:
        self._warehouses = warehouses
        self._queries = queries
        self._secrets = secrets
        self._found = found
        self._outages: dict[str | None, str] = {}  # a warehouse that is down is not waited for again

    async def audit(self, whole: Case, entry: AuditedCase) -> None:
        for index, turn in enumerate(whole.per_turn()):
            for number, case in enumerate(turn.per_reference() if uses_sql(turn) else (), 1):
                where = [f"turns[{index}]"] * bool(whole.turns) + [f"reference {number}"] * (len(turn.references) > 1)
                others = [sql for sql in turn.references if sql != case.references[0]]
                why = self._outages.get(case.warehouse) or await self._reference(case, others, ", ".join(where), entry)
                if why and (why := self._secrets.mask(why)) not in entry.unfinished:
                    entry.unfinished.append(why)

    async def _reference(self, case: Case, others: list[str], where: str, entry: AuditedCase) -> str | None:
        """Return why it could not be finished, if it could not."""
        reference = ReferenceAudit(case, others, self._queries.bounded(self._warehouses[case.warehouse]))
        try:
            async for each in reference.weaknesses():
                message = self._secrets.mask(f"In {where}: {each.message}" if where else each.message)
                entry.weaknesses.append(replace(each, message=message, sql=each.sql and self._secrets.mask(each.sql)))
        except OutOfQueries as limit:
            return f"it reached {limit}"
        except NotAudited as reason:
            return str(reason)
        except Fault as fault:
            self._found.outage = True
            return self._outages.setdefault(case.warehouse, str(fault))
        except Exception as error:  # a reference may be any SQL, and one must not end the work on the others
            return f"evalrunner could not handle it ({error!r})"
        finally:
            self._found.mistakes += reference.tried
        return None
