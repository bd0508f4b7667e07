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
from runner.judge.voting import apply_votes
from runner.llm import open_model
from runner.net.limiter import Limiter


@dataclass(frozen=True)
class Judges:
    judges: Mapping[str, Judge]
    rubrics: Mapping[str, Rubric]
    secrets: Secrets

    async def judge(self, case: Case, result: Result, call_stats: CallStats) -> Result:
        """Add the judges' verdicts to the result of the deterministic checks. Never raises."""
        outcome, reply = result.outcome, result.trace.reply or Reply()
        usage = JudgeUsage(outcome.judge_tokens, outcome.judge_cost)  # a retry adds to the earlier cost
        rubrics = list(self._rubrics(case))
        prompts = [JudgePrompt(rubric, case, reply, outcome.finished_at, self.secrets) for rubric in rubrics]
        judgements = await self._votes(prompts, call_stats, usage)
        outcome = replace(apply_votes(outcome, rubrics, judgements), judge_tokens=usage.tokens, judge_cost=usage.cost)
        return Result(outcome, replace(result.trace, judgements=judgements))

    def _rubrics(self, case: Case) -> Iterator[Rubric]:
        """Votes are counted by the rubric's name, so two that share one are told apart."""
        names = set()
        for index, given in enumerate(dict.fromkeys(case.rubrics), 1):
            rubric = self.rubrics[given] if isinstance(given, str) else given
            yield rubric.model_copy(update={"name": f"{rubric.name} ({index})"}) if rubric.name in names else rubric
            names.add(rubric.name)

    async def _votes(
        self, prompts: list[JudgePrompt], call_stats: CallStats, usage: JudgeUsage
    ) -> tuple[Judgement, ...]:
        ballots = [
            (name, prompt) for prompt in prompts for name in prompt.rubric.judge for _ in range(prompt.rubric.votes)
        ]
        votes: dict[int, Judgement] = {}

        async def vote(index: int, name: str, prompt: JudgePrompt) -> None:
            votes[index] = await self.judges[name].read(prompt, call_stats, usage)

        async with anyio.create_task_group() as tasks:
            for index, (name, prompt) in enumerate(ballots):
                tasks.start_soon(vote, index, name, prompt)
        return tuple(votes[index] for index in range(len(ballots)))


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
