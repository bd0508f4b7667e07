"""The analyst's loop: the model calls tools and reads their results until it answers, refuses or runs out of steps."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import structlog
from anyio import to_thread

from runner.core import jsonio
from runner.core.errors import EvalError, FatalTargetError, Fault
from runner.core.reply import Ask, CallStats, Reply, Step
from runner.core.suite import Turn
from runner.core.text import clip, count
from runner.llm import Call, Completion, ContextOverflow, Message, Model, Prompt, ToolResult
from runner.targets.model import ModelConfig
from runner.targets.model.catalog import SchemaCatalog, not_in_schema
from runner.targets.model.conversation import first_turns, model_for, system_text, to_reply
from runner.targets.model.prompt_texts import PromptTexts
from runner.targets.model.tools import FINAL_TOOLS, FinalAnswer, ToolRunner, tool_definitions
from runner.warehouse import SqlError, Warehouse

log = structlog.get_logger()

_SHORTENED = "… [shortened to fit the context window]"
_KEPT_CHARS = 500  # what remains of a shortened result


async def open_analyst(settings: ModelConfig, model: Model, warehouse: Warehouse, texts: PromptTexts) -> "Analyst":
    try:
        catalog = await _catalog(warehouse, texts)
    except Fault as fault:
        raise FatalTargetError(str(fault), fault.kind) from None
    facts = [f"The SQL dialect is {warehouse.dialect}. The tables are: {catalog.overview()}.", catalog.description]
    system = "\n\n".join(filter(None, [texts.system, *facts]))
    return Analyst(settings, model, warehouse, catalog, Prompt((), system, tool_definitions(texts.tools)))


async def _catalog(warehouse: Warehouse, texts: PromptTexts) -> SchemaCatalog:
    """Connect to the warehouse even if there is a semantic model, so that an outage shows before tokens are spent."""
    if texts.semantic_model:
        with suppress(SqlError):  # a database that will not list its columns is at least reachable
            # Only a warning, since a database need not list all that can be queried.
            if unknown := not_in_schema(texts.semantic_model, await warehouse.schema()):
                names = clip(", ".join(unknown), 400)
                log.warning("the semantic model names what the warehouse lacks", warehouse=warehouse.name, names=names)
        return await to_thread.run_sync(SchemaCatalog, texts.semantic_model)
    schema = await warehouse.schema()
    if not schema:
        raise EvalError(f'warehouse "{warehouse.name}" shows no tables; check its url, or set semanticModel')
    return await to_thread.run_sync(SchemaCatalog.of, schema)


class Analyst:
    def __init__(
        self, settings: ModelConfig, model: Model, warehouse: Warehouse, catalog: SchemaCatalog, prompt: Prompt
    ) -> None:
        self._settings = settings
        self._model = model
        self._warehouse = warehouse
        self._catalog = catalog
        self._prompt = prompt

    async def ask(self, ask: Ask) -> Reply:
        # Without asOf only the date is given: a prompt that changed every second could not be cached.
        today = f"{self._prompt.system}\n\nToday is {datetime.now(UTC):%A %Y-%m-%d} (UTC)."
        system = system_text(self._prompt.system if ask.as_of else today, ask)
        prompt = replace(self._prompt, system=system, turns=first_turns(ask))
        tool_runner = ToolRunner(self._settings, self._warehouse, self._catalog, ask.as_of)
        model = model_for(ask, self._model, self._settings)
        return await AgentLoop(self._settings, model, prompt, tool_runner).run(ask.call_stats)


class AgentLoop:
    """One question, from the first turn to the last."""

    def __init__(self, settings: ModelConfig, model: Model, prompt: Prompt, tool_runner: ToolRunner) -> None:
        self._settings = settings
        self._model = model
        self._prompt = prompt
        self._tool_runner = tool_runner
        self._turns = list(prompt.turns)
        self._steps: list[Step] = []

    async def run(self, call_stats: CallStats) -> Reply:
        last = await self._next_turn(call_stats)
        first_token_ms, warnings = last.first_token_ms, last.warnings
        while (reply := await self._act_on(last)) is None:
            last = await self._next_turn(call_stats)
            warnings = tuple(dict.fromkeys(warnings + last.warnings))
        return replace(reply, usage=call_stats.usage, first_token_ms=first_token_ms, warnings=warnings)

    async def _next_turn(self, call_stats: CallStats) -> Completion:
        """We chose how much of each result the model sees, so on a context overflow shorten them and try again."""
        while True:
            try:
                return await self._model.complete(replace(self._prompt, turns=self._turns), call_stats)
            except ContextOverflow:
                if not _shorten(self._turns):
                    raise

    async def _act_on(self, last: Completion) -> Reply | None:
        """Run a turn's calls. Return the reply, if this turn was the last."""
        if last.stop == "bad-call":
            return self._note_rejection(last)
        if not last.calls:
            return self._reply(
                last, FinalAnswer(last.text, table=self._tool_runner.shown) if last.stop == "done" else None
            )
        self._turns.append(last)
        has_failed = False
        for call in sorted(last.calls, key=lambda call: call.name in FINAL_TOOLS):
            if call.name not in FINAL_TOOLS and self._has_no_steps_left:
                return self._out_of_steps(last)
            done = await self._tool_runner.use(call)
            if isinstance(done, Step):
                has_failed |= done.error is not None
                if self._has_no_steps_left:
                    return self._out_of_steps(last)
                self._record(call, done)
            elif has_failed:
                self._turns.append(ToolResult(call, "Not sent to the user, because another call failed.", True))
            else:
                return self._reply(last, done)
        return None

    @property
    def _has_no_steps_left(self) -> bool:
        return len(self._steps) >= self._settings.max_steps

    def _record(self, call: Call, step: Step) -> None:
        self._steps.append(step)
        if step.error is not None:
            self._turns.append(ToolResult(call, f"Error: {step.error}", is_error=True))
        else:
            text = step.output if isinstance(step.output, str) else jsonio.dumps(step.output).decode()
            self._turns.append(ToolResult(call, text))

    def _note_rejection(self, last: Completion) -> Reply | None:
        """A rejected call leaves no turn to reply to, so tell the model in a user message and let it try again."""
        if self._has_no_steps_left:
            return self._out_of_steps(last)
        self._steps.append(Step("invalid_call", error=last.text))
        self._turns.append(Turn(role="user", content=f"Your tool call was not valid. Try again.\n{last.text}"))
        return None

    def _out_of_steps(self, last: Completion) -> Reply:
        failure = f"the analyst had not answered after {count(self._settings.max_steps, 'step')} (maxSteps)"
        return Reply(failure=failure, steps=tuple(self._steps), model=last.model or self._settings.model)

    def _reply(self, last: Completion, ending: FinalAnswer | None) -> Reply:
        """With no `ending`, the provider's stop reason says how it ended."""
        if ending:
            last = replace(last, text=ending.text, stop="refused" if ending.is_refusal else "done")
        reply = replace(to_reply(last, tuple(self._steps), self._settings), chart=self._tool_runner.chart)
        if ending and ending.table:
            return replace(reply, rows=ending.table.rows, rows_truncated=ending.table.truncated)
        return reply


def _shorten(turns: list[Message]) -> bool:
    """Shorten the older half of the long results, and return whether there were any. The trace keeps them whole."""
    results = ((place, turn) for place, turn in enumerate(turns) if isinstance(turn, ToolResult))
    long = [(place, result) for place, result in results if len(result.text) > _KEPT_CHARS + len(_SHORTENED)]
    for place, result in long[: (len(long) + 1) // 2]:
        turns[place] = replace(result, text=result.text[:_KEPT_CHARS] + _SHORTENED)
    return bool(long)
