"""All of a run's judges. Each rubric of a case goes to each of its judges, once for each vote."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace

import anyio

from runner.core.config import Config
from runner.core.outcome import Result
from runner.core.reply import CallStats, Reply
from runner.core.rubric import Judgement, Rubric
from runner.core.secrets import Secrets
from runner.core.suite import Case
from runner.judge.judge import Judge, JudgeUsage
from runner.judge.prompt import JudgePrompt
from runner.judge.voting import rule
from runner.llm import open_model
from runner.net.limiter import Limiter


@dataclass(frozen=True)
class Judges:
    judges: Mapping[str, Judge]
    rubrics: Mapping[str, Rubric]
    secrets: Secrets

    async def judge(self, case: Case, result: Result, call_stats: CallStats) -> Result:
        """From the result of the deterministic checks to the final one. Never raises."""
        outcome, reply = result.outcome, result.trace.reply or Reply()
        bill = JudgeUsage(outcome.judge_tokens, outcome.judge_cost)  # a judge that is tried again has been paid before
        rubrics = list(self._rubrics(case))
        briefs = [JudgePrompt(rubric, case, reply, outcome.finished_at, self.secrets) for rubric in rubrics]
        judgements = await self._votes(briefs, call_stats, bill)
        outcome = replace(rule(outcome, rubrics, judgements), judge_tokens=bill.tokens, judge_cost=bill.cost)
        return Result(outcome, replace(result.trace, judgements=judgements))

    def _rubrics(self, case: Case) -> Iterator[Rubric]:
        """Votes are counted by the rubric's name, so two that share one are told apart."""
        names = set()
        for place, given in enumerate(dict.fromkeys(case.rubrics), 1):
            rubric = self.rubrics[given] if isinstance(given, str) else given
            yield rubric.model_copy(update={"name": f"{rubric.name} ({place})"}) if rubric.name in names else rubric
            names.add(rubric.name)

    async def _votes(self, briefs: list[JudgePrompt], call_stats: CallStats, bill: JudgeUsage) -> tuple[Judgement, ...]:
        ballots = [(name, brief) for brief in briefs for name in brief.rubric.judge for _ in range(brief.rubric.votes)]
        votes: dict[int, Judgement] = {}

        async def vote(place: int, name: str, brief: JudgePrompt) -> None:
            votes[place] = await self.judges[name].read(brief, call_stats, bill)

        async with anyio.create_task_group() as tasks:
            for place, (name, brief) in enumerate(ballots):
                tasks.start_soon(vote, place, name, brief)
        return tuple(votes[place] for place in range(len(ballots)))


@asynccontextmanager
async def open_judges(
    config: Config, limiters: Mapping[str, Limiter], rubrics: Mapping[str, Rubric]
) -> AsyncIterator[Judges]:
    async with AsyncExitStack() as stack:
        judges = {}
        for name, settings in config.judges.items():
            opening = open_model(settings, limiters[name], folder=config.folder, secrets=config.secrets)
            judges[name] = Judge(name, settings, await stack.enter_async_context(opening))
        yield Judges(judges, rubrics, config.secrets)
