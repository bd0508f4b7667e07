from types import SimpleNamespace

import pytest

from runner.core.config import Config, JudgeConfig
from runner.core.outcome import Result, Trace
from runner.core.reply import CallStats, Reply, Step
from runner.core.suite import Case
from runner.judge import open_judges
from runner.loading.rubric_registry import built_in_rubrics
from runner.net.limiter import Limiter
from tests.support.judges import ANSWER, SQL, judge_settings
from tests.support.providers import provider, seen
from tests.support.server import Server
from tests.support.stored import outcome

REPLY = Reply(answer=ANSWER, steps=(Step("run_sql", {"sql": SQL}, [{"region": "EMEA", "revenue": 1204.5}]),))


@pytest.fixture
def judge(anyio_backend):
    """Have a stand-in provider judge one reply. It gives `replies` in turn, and the last from then on."""

    async def ask(*replies, trace=REPLY, checked=None, settings=None, **case):
        case = Case(**{"name": "c", "question": "Revenue by region?", "expectation": ["Sums revenue"], **case})
        with Server(provider(*replies)) as server:
            settings = JudgeConfig.model_validate(judge_settings(server, **{"retries": 0, **(settings or {})}))
            config = Config(judges={"default": settings, "other": settings})
            limiters = {name: Limiter(settings.limits) for name in config.judges}
            async with open_judges(config, limiters, built_in_rubrics()) as judges:
                result = await judges.judge(case, Result(checked or outcome(), Trace(trace), True), CallStats())
        assert not result.awaits_judge
        return SimpleNamespace(
            outcome=result.outcome,
            standing=(result.outcome.status, result.outcome.cause, result.outcome.score),
            said="\n".join([*(each.message for each in result.outcome.mismatches), *result.outcome.warnings]),
            judgements=result.trace.judgements,
            prompts=[seen(request) for request in server.requests],
        )

    return ask
