"""All of a run's judges. Each rubric of a case goes to each of its judges, once for each vote."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace

import anyio

from runner.core.config import Config
from runner.core.conversation import AskedCase, asked_turns, combine
from runner.core.outcome import JUDGE_OFF, Mismatch, Result
from runner.core.reply import CallStats, Reply
from runner.core.rubric import Judgement, Rubric
from runner.core.secrets import Secrets
from runner.core.suite import Case
from runner.core.transcript import TraceStep
from runner.judge import earlier_turns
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
        if not case.turns:
            return await self._judge_question(case, result, call_stats)
        turns: list[AskedCase] = []
        for turn, each in asked_turns(case, result):
            if each.outcome.cause == "judge":  # `resume --degraded` has sent it back
                passed = replace(each.outcome, status="PASS", cause=None, reason=None, mismatches=())
                each = Result(passed, each.trace, awaits_judge=True)
            if each.awaits_judge and any(earlier.result.outcome.status == "FAIL" for earlier in turns):
                each = _not_judged(each)
            elif each.awaits_judge:
                # The agent's earlier replies are untrusted, so they go into the trace and not into the history.
                written = turn.model_copy(update={"history": case.history})
                each = await self._judge_question(written, each, call_stats, earlier_turns.as_step(turns))
            turns.append(AskedCase(turn, each))
        return combine(case, [each.result for each in turns])

    async def _judge_question(
        self, case: Case, result: Result, call_stats: CallStats, earlier: TraceStep | None = None
    ) -> Result:
        outcome, reply = result.outcome, result.trace.reply or Reply()
        usage = JudgeUsage(outcome.judge_tokens, outcome.judge_cost)  # a retry adds to the earlier cost
        rubrics = list(self._rubrics(case))
        prompts = [JudgePrompt(rubric, case, reply, outcome.finished_at, self.secrets, earlier) for rubric in rubrics]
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


def _not_judged(result: Result) -> Result:
    outcome = result.outcome
    if outcome.status == "PASS":
        why = Mismatch("rubric", "it was not judged, because an earlier turn failed")
        outcome = replace(outcome, status="SKIPPED", reason=JUDGE_OFF, mismatches=(why,))
    return Result(outcome, result.trace)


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
