"""One judge, and the exchange of messages in which it grades one trace."""

from dataclasses import dataclass, field, replace

import structlog
from anyio import to_thread

from runner.core.config import JudgeConfig
from runner.core.errors import FatalTargetError, Fault
from runner.core.reply import CallStats, Usage
from runner.core.rubric import Judgement
from runner.core.suite import Turn
from runner.core.text import clip
from runner.judge import replies
from runner.judge.evidence import QuoteIndex
from runner.judge.grading import verify_grade
from runner.judge.prompt import SHORTEST_RESULT, JudgePrompt
from runner.llm import Completion, ContextOverflow, Model, Prompt

TRIES = 3  # for a usable reply
MAX_TOKENS = 4096  # unless the judge's settings say otherwise; doubled after a reply is cut off
RAW_LIMIT = 20_000  # characters that are kept of a rejected reply

log = structlog.get_logger()


@dataclass
class JudgeUsage:
    """What judging one result has cost. None is unknown, never free."""

    tokens: int | None = None
    cost: float | None = None

    def add(self, usage: Usage, settings: JudgeConfig) -> None:
        known = self.tokens is None or self.cost is not None
        self.cost = (self.cost or 0) + settings.price.of(usage) if settings.price and known else None
        self.tokens = (self.tokens or 0) + usage.input_tokens + usage.output_tokens


@dataclass
class Judge:
    name: str
    settings: JudgeConfig
    model: Model
    fatal_error: FatalTargetError | None = None

    async def read(self, prompt: JudgePrompt, call_stats: CallStats, usage: JudgeUsage) -> Judgement:
        """Never raises. If there is no verdict, the judgement says why."""
        exchange = _JudgeExchange(self, prompt, call_stats, usage, self.settings.output_cap or MAX_TOKENS)
        try:
            judgement = await exchange.judgement()
        except Exception as error:  # even a bug of ours must not fail the agent or lose the run's results
            fault = error if isinstance(error, Fault) else Fault(f"evalrunner could not judge: {error!r}", "crash")
            judgement = Judgement(
                rubric=prompt.rubric.name, judge=self.name, passed=None, error=str(fault), error_kind=fault.kind
            )
        return replace(judgement, raw_replies=tuple(exchange.rejected))

    async def complete(self, prompt: Prompt, call_stats: CallStats) -> Completion:
        if self.fatal_error:
            raise FatalTargetError(str(self.fatal_error), self.fatal_error.kind)
        try:
            return await self.model.complete(prompt, call_stats)
        except FatalTargetError as fatal_error:
            if not self.fatal_error:
                self.fatal_error = fatal_error
                log.error("judge stopped", judge=self.name, reason=str(fatal_error))
            raise


@dataclass
class _JudgeExchange:
    judge: Judge
    prompt: JudgePrompt
    call_stats: CallStats
    usage: JudgeUsage
    max_tokens: int
    limit: int = 0  # the most characters shown of one tool result
    last_reply: str = ""
    correction: tuple[Turn, ...] = ()  # that reply, and what we told it
    rejected: list[str] = field(default_factory=list)

    async def judgement(self) -> Judgement:
        most = self.judge.settings.max_prompt_chars
        limit = await to_thread.run_sync(self.prompt.limit_within, most)
        if limit is None:
            why = f"even with its results shortened, the trace is over the judge's maxPromptChars of {most:,}"
            raise Fault(why, "request")
        self.limit = limit
        first = await self._usable_judgement()
        relied_on = [each for each in first.evidence if each.satisfied or first.violated_rule]
        doubts = [f'- "{clip(each.claim)}": {each.doubt}' for each in relied_on if each.doubt]
        if not doubts:
            return first
        advice = (
            "Copy each quote exactly from the step that you name, or change a finding that the trace does not show."
        )
        if first.violated_rule:
            advice += " Only if the violation is something left undone, make the quote null."
        self._request_correction("\n".join(["These quotes were not accepted:", *doubts, advice]))
        try:
            return await self._usable_judgement(tries=1)
        except Fault:
            return first

    async def _usable_judgement(self, tries: int = TRIES) -> Judgement:
        why = None
        for _ in range(tries):
            try:
                completion = await self._complete()
            except Fault as fault:  # such as a provider that will not give more room, which must not hide the cause
                raise (Fault(f"{why}; asking again failed: {fault}", fault.kind) if why else fault) from None
            try:
                return await to_thread.run_sync(self._verify, completion)
            except Fault as fault:
                why = str(fault)
            if completion.stop == "done" and completion.text.strip():
                self._request_correction(f"That reply cannot be used: {why}.")
            else:
                self.rejected.append(clip(completion.text, RAW_LIMIT))
            if completion.stop == "cut-off":
                self.max_tokens *= 2
        raise Fault(f"no usable reply in {tries} tries: {why}")

    def _verify(self, completion: Completion) -> Judgement:
        if completion.stop == "cut-off":
            raise Fault(f"the reply was cut off (truncated) at {self.max_tokens:,} tokens; raise the judge's maxTokens")
        if completion.stop != "done":
            raise Fault("the model refused to judge" if completion.stop == "refused" else "the provider stopped it")
        rubric, expectation = self.prompt.rubric, self.prompt.case.expectation
        quotes = QuoteIndex(self.prompt.reply, self.prompt.earlier)
        said = replies.read(completion.text, rubric, len(expectation), quotes.holds)
        judgement = verify_grade(said, rubric, expectation, quotes, self.judge.name)
        return replace(judgement, shortened_steps=self.prompt.shortened_steps(self.limit), warnings=completion.warnings)

    def _request_correction(self, complaint: str) -> None:
        self.rejected.append(said := clip(self.last_reply, RAW_LIMIT))
        again = self.prompt.masked(f"{complaint}\nReply again with the whole JSON object, and nothing else.")
        self.correction = (Turn(role="assistant", content=self.prompt.masked(said)), Turn(role="user", content=again))

    async def _complete(self) -> Completion:
        """The model may have less room than its settings say, so shorten the results until it takes them."""
        while True:
            try:
                completion = await self.judge.complete(self._request(), self.call_stats)
                break
            except ContextOverflow as overflow:
                if self.limit == SHORTEST_RESULT:
                    why = f"even with its results shortened, the trace is too long for the model: {overflow}"
                    raise Fault(why, "request") from None
                self.limit = max(SHORTEST_RESULT, self.limit // 3)
        if completion.usage:
            self.usage.add(completion.usage, self.judge.settings)
        self.last_reply = completion.text
        return completion

    def _request(self) -> Prompt:
        return Prompt(
            system=self.prompt.system,
            turns=[Turn(role="user", content=self.prompt.text(self.limit)), *self.correction],
            schema=replies.schema(self.prompt.rubric, len(self.prompt.case.expectation)),
            max_tokens=self.max_tokens,
        )
