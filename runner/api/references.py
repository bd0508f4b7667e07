"""Runs every reference query, so that a broken one is found before any money is spent."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import cast

import anyio

from runner.api import logs
from runner.api.demo import with_demo
from runner.core.columns import stray_names
from runner.core.config import Config
from runner.core.errors import EvalError, FatalTargetError, Fault
from runner.core.reply import QueryRunner
from runner.core.run import CaseRecord
from runner.core.suite import Case
from runner.loading.config import ConfigFile
from runner.loading.nodes import Diagnostics
from runner.loading.suites import Catalog
from runner.loading.target_types import find_type
from runner.net.limiter import Limiter
from runner.scoring.checks.tables import unknown_names
from runner.scoring.scorer import Reference, Scorer
from runner.scoring.unpinned import unpinned_clocks
from runner.targets import TargetContext, open_target
from runner.warehouse import Warehouses

WORKERS = 8  # each warehouse and target has its own limit besides


async def check_references(file: ConfigFile, catalog: Catalog, targets: Sequence[str], diagnostics: Diagnostics) -> int:
    """Return how many were run. A `referenceQuery` goes to the first of `targets` that can run one."""
    needs = {(record.warehouse, bool(case.reference_query)) for record, case, _ in _with_references(catalog, targets)}
    able = [name for name in targets if (found := find_type(file.type_of(name))) and found.RUNS_QUERIES]
    config = file.resolve(
        targets=able[:1] if any(has_query for _, has_query in needs) else (),
        warehouses=sorted({warehouse for warehouse, _ in needs if warehouse}),
    )
    cubes = {suite.name: suite.cube for suite in catalog.suites}
    waiting, ran = _with_references(catalog, targets), 0

    async def work(warehouses: Warehouses, scorer: Scorer, runner: QueryRunner | None) -> None:
        nonlocal ran
        for record, case, where in waiting:
            reference = Reference()
            if case.reference_sql or case.reference_query:
                reference = await scorer.reference(case, cubes[record.suite], runner)
            for doubt in await _unknown_names(case, reference, warehouses):
                label, line = catalog.place(record)
                diagnostics.about(label).warn("DOUBTFUL_VALUE", line, config.secrets.mask(doubt + where))
            for number, each in enumerate(reference.alternatives or (reference,), 1):
                ran += each.rows is not None or each.fault is not None
                name = f"reference {number}" if reference.alternatives else "reference"
                _report(each, name + where, catalog.place(record), config, diagnostics)
                if each.rows is None or not case.references:
                    continue
                if why := await unpinned_clocks(warehouses, case, case.references[number - 1]):
                    label, line = catalog.place(record)
                    diagnostics.about(label).warn("UNPINNED_CLOCK", line, f"this case's {name}{where} {why}")

    async with _open(config) as (warehouses, scorer, runner), anyio.create_task_group() as workers:
        for _ in range(WORKERS):
            workers.start_soon(work, warehouses, scorer, runner)
    return ran


async def _unknown_names(case: Case, reference: Reference, warehouses: Warehouses) -> list[str]:
    doubts = [str(stray) for stray in stray_names(case, reference.rows or ())]
    if case.checks_sql:
        with suppress(Fault):  # these checks can do without a warehouse
            doubts += unknown_names(case, await warehouses[case.warehouse].schema()).values()
    return doubts


def _with_references(catalog: Catalog, targets: Sequence[str]) -> Iterator[tuple[CaseRecord, Case, str]]:
    """Each question that has a reference or names a table, with the words that name its turn."""
    for record in catalog:
        whole = Case.model_validate_json(record.body)
        for index, case in enumerate(whole.per_turn()):
            if (
                (case.references or case.reference_query or case.checks_sql)
                and record.is_for(*targets)
                and not case.skip
            ):
                yield record, case, f" in turns[{index}]" if whole.turns else ""


@asynccontextmanager
async def _open(config: Config) -> AsyncIterator[tuple[Warehouses, Scorer, QueryRunner | None]]:
    async with AsyncExitStack() as stack:
        stack.enter_context(logs.masking(config.secrets))
        config = await stack.enter_async_context(with_demo(config))
        warehouses = await stack.enter_async_context(Warehouses(config.warehouses, config.folder))
        runner = None
        for name, settings in config.targets.items():
            context = TargetContext(
                name, Limiter(config.limits_of(settings)), config.secrets, warehouses, config.folder
            )
            try:
                runner = cast(QueryRunner, await stack.enter_async_context(open_target(settings, context)))
            except FatalTargetError as error:
                raise EvalError(config.secrets.mask(f'target "{name}" cannot run references: {error}')) from None
        yield warehouses, Scorer(warehouses, config.folder), runner


def _report(reference: Reference, name: str, place: tuple[str, int], config: Config, diagnostics: Diagnostics) -> None:
    file, line = place
    if reference.fault:
        message = config.secrets.mask(f"this case's {name} failed: {reference.fault}")
        diagnostics.about(file).error("BROKEN_REFERENCE", line, message)
    elif reference.rows == []:
        message = f"this case's {name} gives no rows, so only a reply with no rows would match it"
        diagnostics.about(file).warn("EMPTY_REFERENCE", line, message)
