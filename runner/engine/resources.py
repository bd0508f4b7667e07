"""Opens and closes the targets, judges and warehouses of a run."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from runner.core.config import CallConfig, Config
from runner.core.errors import FatalTargetError
from runner.core.reply import Ask, Reply, Target
from runner.core.run import Plan
from runner.engine.attempt import Executor
from runner.engine.executor import TargetExecutor
from runner.engine.loop_lag import StallClock
from runner.engine.results import ResultBuilder
from runner.net.limiter import Limiter
from runner.scoring.scorer import Scorer
from runner.targets import TargetContext, open_target, uses_schema
from runner.warehouse import Warehouses

if TYPE_CHECKING:
    from runner.judge import Judges


@dataclass(frozen=True)
class WorkerPool:
    """The executor for one target, and how many workers call it at once."""

    executor: Executor
    workers: int


@dataclass(frozen=True)
class RunResources:
    config: Config
    result_builder: ResultBuilder
    pools: Mapping[str, WorkerPool]
    judges: "Judges | None"

    @property
    def judge_workers(self) -> int:
        return sum(self.config.limits_of(judge).concurrency for judge in self.config.judges.values())


@asynccontextmanager
async def open_resources(config: Config, plan: Plan, *, adaptive: bool = True) -> AsyncIterator[RunResources]:
    """`adaptive` lets the targets' own limiters back off when a server pushes back."""
    shared = {name: Limiter(limits) for name, limits in config.limits.items()}

    def limiter(settings: CallConfig, adaptive: bool = True) -> Limiter:
        return (
            shared[settings.limits] if isinstance(settings.limits, str) else Limiter(settings.limits, adaptive=adaptive)
        )

    async with AsyncExitStack() as stack:
        warehouses = await stack.enter_async_context(Warehouses(config.warehouses, config.folder))
        result_builder = ResultBuilder(Scorer(warehouses, config.folder), plan, config.secrets)
        stalls = stack.enter_context(closing(StallClock()))
        pools, judges = {}, None
        for name, settings in config.targets.items():
            context = TargetContext(name, limiter(settings, adaptive), config.secrets, warehouses, config.folder)
            try:
                target: Target = await stack.enter_async_context(open_target(settings, context))
            except FatalTargetError as error:
                target = _UnavailableTarget(error)
            schemas = warehouses if uses_schema(settings, plan.prompts.get(name, {})) else None
            pools[name] = WorkerPool(
                TargetExecutor(target, settings.price, result_builder, stalls, schemas),
                config.limits_of(settings).concurrency,
            )
        if config.judges:
            from runner.judge import open_judges

            limiters = {name: limiter(settings) for name, settings in config.judges.items()}
            judges = await stack.enter_async_context(open_judges(config, limiters, plan.rubrics))
        yield RunResources(config, result_builder, pools, judges)


@dataclass(frozen=True)
class _UnavailableTarget:
    error: FatalTargetError

    async def ask(self, ask: Ask) -> Reply:
        raise self.error
